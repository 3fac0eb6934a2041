"""Finds in the pixels where the lips part. A track can be 3 mm out, which would leave teeth on a lip."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from facetool.compute.backend import Array, to_host
from facetool.reenact.synthesis.donors import Donor
from facetool.reenact.synthesis.painting import Patch, grid_triangles, paint
from facetool.reenact.synthesis.performance import LOWER_LIP, UPPER_LIP, ramp
from facetool.reenact.synthesis.target import Target

_ROWS = 4  # in a millimetre
_LIP = 6 * _ROWS  # the rows that are looked at beyond each edge
_SHIFTS = np.arange(-3 * _ROWS, 3 * _ROWS + 1)  # of an edge, downwards
_DEPTHS = np.linspace(0.1, 0.95, 18)  # down the opening
_DOUBT = 0.02  # the cost of moving an edge by a row, squared, beside that of a row on the wrong side of it
_SHARP = 1.5  # pixels in a millimetre, under which the picture counts for less
_OWN = 0.25  # a frame's share of the evidence. The rest is from frames with a like gap, whose errors are alike.


def parted(target: Target, donors: Sequence[Donor]) -> list[Donor]:
    """The donors with their lips' inner edges where they are seen, and with their bites."""
    profiles = [_profile(target, donor) + 10 for donor in donors]
    scores, gaps = np.array(list(map(_scores, profiles))), np.array(list(map(len, profiles))) - 2 * _LIP
    pooling = _OWN * np.eye(len(gaps)) + (1 - _OWN) * _likeness(gaps / _ROWS, gaps / _ROWS)
    scores, lights, enamels, moved = np.tensordot(pooling, scores, 1), [], [], []
    cost, widening = _DOUBT * (_SHIFTS[:, None] ** 2 + _SHIFTS**2), _SHIFTS - _SHIFTS[:, None]
    for donor, colours, score, gap in zip(donors, profiles, scores, gaps, strict=True):
        score = score * min(target.pixels_per_mm(donor.index) / _SHARP, 1) - cost
        best = np.where((widening >= -gap) & (widening <= 0.4 * gap), score, -np.inf).argmax()
        upper, lower = _SHIFTS[list(np.unravel_index(best, score.shape))]
        look, fading = donor.look.copy(), np.array([0.9, 1, 0.9]) / _ROWS
        y = target.performer.offsets(look)[:, 1]
        y[UPPER_LIP], y[LOWER_LIP] = y[UPPER_LIP] - fading * upper, y[LOWER_LIP] - fading * lower
        shape, light = target.mask.shape(look), np.log(colours.mean(axis=1))
        moved.append(replace(donor, look=look, shape=shape, points=target.projected(donor.index, shape)))
        rows, (pale, dark, _) = _LIP + upper + _DEPTHS * (gap + lower - upper) - 0.5, _kinds(colours)
        lights.append(np.interp(rows, np.arange(len(light)), light))
        enamels.append(np.interp(rows, np.arange(len(light)), pale * (1 - dark / 2)) * (gap + lower - upper) / _ROWS)
    # The bite is the darkest line across the opening, unless that is the upper lip's shadow.
    bites = _DEPTHS[(pooling @ lights + 0.6 * abs(_DEPTHS - 0.7)).argmin(axis=1)]
    teeth = (
        (np.array(enamels) * (bites[:, None] > _DEPTHS)).mean(axis=1),
        (np.array(enamels) * (bites[:, None] < _DEPTHS)).mean(axis=1),
    )
    return [
        replace(donor, bite=bite, teeth=(upper, lower))
        for donor, bite, upper, lower in zip(moved, bites, *teeth, strict=True)
    ]


class Correction:
    """Does to a wanted look what `parted` did to those with a like gap, or the lips would change their thickness."""

    def __init__(self, target: Target, donors: Sequence[Donor]) -> None:
        self._performer = target.performer
        tracked = target.looks[[donor.index for donor in donors]]
        self._gaps = self._performer.gaps(tracked)[0].mean(axis=1).clip(0)
        self._changes = np.array([donor.look for donor in donors]) - tracked

    def __call__(self, look: Array) -> Array:
        performer, (lips, lids) = self._performer, self._performer.gaps(look)
        weights = _likeness(np.array([max(lips.mean(), 0)]), self._gaps)[0]
        corrected, usual = look + weights @ self._changes, weights @ self._gaps
        # Lips that are to meet still do, and those that are to part do not stay shut.
        widening = (performer.gaps(corrected)[0] - lips) * min(max(lips.mean(), 0) / (usual + 0.01), 1)
        return performer.with_gaps(corrected, np.maximum(lips + widening, 0.85 * lips).clip(0), lids)


def _likeness(gaps: Array, others: Array) -> Array:
    """Of gaps in millimetres. Each row adds up to 1."""
    weights = 1 / (1 + ((np.sqrt(gaps[:, None]) - np.sqrt(others)) / 0.5) ** 2) ** 3
    return weights / weights.sum(axis=1, keepdims=True)


def _profile(target: Target, donor: Donor) -> Array:
    """The mean colours down the middle of the mouth, along the lips' curves."""
    upper, lower = (donor.shape[edge[len(edge) // 2 - 2 : len(edge) // 2 + 3]] for edge in target.mask.mouth)
    gap, rise = max(round(_ROWS * float((upper - lower)[:, 1].mean())), 0), np.array([0, _LIP / _ROWS, 0])
    sources = target.projected(donor.index, np.vstack([upper + rise, upper, lower, lower - rise]))
    points = np.dstack(np.meshgrid(np.linspace(0, 16, 5), np.cumsum([0, _LIP, gap, _LIP]))).reshape(-1, 2) - 0.5
    canvas = Patch(target.xp.zeros((2 * _LIP + gap, 16, 3), np.uint8), np.zeros(2))
    paint(canvas, points, donor.patch, sources, grid_triangles(4, 5))
    return to_host(canvas.pixels).mean(axis=1)


def _kinds(colours: Array) -> tuple[Array, Array, float]:
    """How far each row is like teeth, and like the dark; and how far the lips have a colour to tell that by."""
    redness, light = np.log(colours[:, 0] / colours[:, 1]), np.log(colours.mean(axis=1))
    vivid, bottom = colours[:, 0] - colours[:, 1], len(colours) - _LIP
    lips = [vivid[: _LIP - 2 * _ROWS].argmax(), bottom + _ROWS + vivid[bottom + _ROWS :].argmax()]
    palest = max(redness[lips].min(), 0)
    paler = ramp(palest - redness, 0.1 * palest + 0.02, 0.5 * palest + 0.08)
    darker, lighter = ramp(light[lips].min() - light, 0.15, 0.5), ramp(light - light[lips].max(), 0.1, 0.3)
    return np.maximum(paler, lighter), darker, float(ramp(redness[lips].max(), 0.05, 0.2))


def _scores(colours: Array) -> Array:
    """For each shift of the upper edge and of the lower: how unlike the lips the rows between them are."""
    pale, dark, sureness = _kinds(colours)
    sums = np.r_[0, (2 * np.maximum(pale, dark) - 0.55).cumsum()]
    return sureness * (sums[len(colours) - _LIP + _SHIFTS] - sums[_LIP + _SHIFTS, None])
