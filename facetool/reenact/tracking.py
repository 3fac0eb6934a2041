"""Each frame's expression, pose and lighting, for a person who has been bundled."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from facetool.compute.backend import Array
from facetool.reenact.bundling import Bundle
from facetool.reenact.camera import nearest_rotation
from facetool.reenact.scene import Moment, Person, Sighting
from facetool.reenact.solver import Level, Solver, residual_norms

_FIRST_STEPS, _NEXT_STEPS = 5, 2
_LIGHTING, _LEVEL = Level(0.5, 4, 2, moving=False), Level(0.5, 3, 3)
_UNEXPLAINED = 0.15
_QUICK = 0.06  # of the landmarks' radius: after a point has moved further, the landmarks take a step first
_JUMP = 0.25  # of the landmarks' radius: after a larger move, a frame starts afresh
_SECONDS, _REACH = 0.05, 4  # the smoothing's width, and the frames that it takes to each side
_POSE_JUMP, _EXPRESSION_JUMP = 1.0, 0.7  # millimetres across the line of sight: more is motion, not noise


class Tracker:
    def __init__(self, solver: Solver, bundle: Bundle, *, dense: bool = True) -> None:
        self._solver = Solver(
            solver.model, solver.about(bundle.person.identity).surface.personal(bundle.person.identity, bundle.texture)
        )
        self._person, self._level = (
            Person(np.zeros(0), np.zeros(0), bundle.person.camera),
            replace(_LEVEL, moving=dense),
        )

    def follow(self, sightings: Iterable[Sighting]) -> Iterator[tuple[Moment, tuple[float, float]]]:
        """For each of some consecutive frames: its moment, E_col, and the share of the skin that is not explained."""
        solver, person, last, moment = self._solver, self._person, np.full((68, 2), np.inf), None
        for sighting in sightings:
            seen, steps, levels = sighting.in_frame, _NEXT_STEPS, [self._level]
            if moment is None or np.abs(seen - last).mean() > _JUMP * seen.std(axis=0).mean():
                moment, steps, levels = (
                    solver.first_guess(sighting, person),
                    _FIRST_STEPS,
                    [_LIGHTING, *levels, *levels],
                )
            elif self._level.moving:  # the last frame's dense fit is a better start than the landmarks would give
                shift = (seen - last).mean(axis=0) * (-1, 1) * moment.translation[2] / person.camera.focal
                moment = replace(moment, translation=moment.translation + np.append(shift, 0))
                steps = int(np.abs(seen - last - (seen - last).mean(axis=0)).max() > _QUICK * seen.std(axis=0).mean())
            fit = solver.solve([sighting], person, [moment], steps, levels)
            (moment,), norms, last = fit.moments, residual_norms(sighting, fit), seen
            yield moment, (float(norms.mean()), float((norms > _UNEXPLAINED).mean())) if len(norms) else (1.0, 1.0)

    def smoothed(self, times: Array, moments: Sequence[Moment], shots: Array) -> list[Moment]:
        """A bilateral mean over time within each shot, which adds no lag and keeps blinks."""
        marks = self._solver.candidates
        sizes = np.linalg.norm(marks.modes, axis=1).max(axis=0)  # how far each expression moves a landmark
        result = []
        for index, own in enumerate(moments):
            near = [
                n
                for n in range(max(index - _REACH, 0), min(index + _REACH + 1, len(moments)))
                if shots[n] == shots[index]
            ]
            rotations, translations, expressions, lightings = (
                np.array([getattr(moments[n], field) for n in near]) for field in vars(own)
            )
            nearness = np.exp(-(((times[near] - times[index]) / _SECONDS) ** 2) / 2)
            placed = marks.mean[::8] @ rotations.mT + translations[:, None]
            seen = placed[..., :2] / placed[..., 2:] * own.translation[2]
            moves = np.linalg.norm(seen - seen[near.index(index)], axis=2).mean(axis=1)
            weights = nearness * np.exp(-((moves / _POSE_JUMP) ** 2) / 2)
            each = nearness[:, None] * np.exp(-(((expressions - own.expression) * sizes / _EXPRESSION_JUMP) ** 2) / 2)
            rotation, translation, lighting = (
                np.average(part, 0, weights) for part in (rotations, translations, lightings)
            )
            result.append(Moment(nearest_rotation(rotation), translation, np.average(expressions, 0, each), lighting))
        return result
