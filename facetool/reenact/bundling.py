"""Identity, albedo and focal length, solved jointly over a few keyframes."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from facetool.compute.backend import Array, namespace_of, to_host
from facetool.geometry.sampling import sampled
from facetool.reenact.camera import Camera, unit
from facetool.reenact.face_model import Surface
from facetool.reenact.linear import Linear
from facetool.reenact.scene import Moment, Person, Sighting, coefficients
from facetool.reenact.solver import Level, Solver

KEYFRAMES = 6
_LANDMARK_STEPS = 5
_APPEARANCE, _LEVELS = Level(1, 4, 2, moving=False), (Level(1.5, 4, 3), Level(0.7, 3, 3), Level(0.5, 2, 4))
_PERSONAL_LEVEL = Level(0.5, 3, 3)
_MODEL_WEIGHT = 0.02  # of the model's albedo, beside a keyframe that faces the vertex
_DEPTH_SLACK = 4  # millimetres by which a visible vertex may lie behind its pixel


@dataclass(frozen=True, eq=False)
class Bundle:
    person: Person
    texture: Array  # the albedo of each vertex: the model's, refined by the keyframes


def keyframes(landmarks: Array, quality: Array) -> list[int]:
    """The most usual good frame, and then each time the one whose shape is furthest from those chosen."""
    good = np.flatnonzero(quality >= min(np.median(quality), 0.9) - 0.03)
    shapes = landmarks[good] @ (1, 1j)
    shapes = shapes - shapes.mean(axis=1, keepdims=True)
    shapes = (
        shapes
        / (shapes[:, 45:46] - shapes[:, 36:37])
        * abs(shapes[:, 45:46] - shapes[:, 36:37])
        / shapes.std(axis=1, keepdims=True)
    )
    chosen = [int(abs(shapes - shapes.mean(axis=0)).mean(axis=1).argmin())]
    distances = np.full(len(good), np.inf)
    while len(chosen) < min(KEYFRAMES, len(good)):
        distances = np.minimum(distances, abs(shapes - shapes[chosen[-1]]).mean(axis=1))
        distances[chosen] = -1
        chosen.append(int(distances.argmax()))
    return good[chosen].tolist()


def bundle(solver: Solver, sightings: Sequence[Sighting], camera: Camera, *, dense: bool = True) -> Bundle:
    """Without `dense`, the landmarks alone set the geometry, and the image only the albedo and the lighting."""
    model = solver.model
    person = Person(np.zeros(model.identity.shape[2]), np.zeros(model.albedo.shape[2]), camera)
    moments: Sequence[Moment] = [solver.first_guess(sighting, person) for sighting in sightings]
    person, moments, _ = solver.solve(sightings, person, moments, _LANDMARK_STEPS, [_APPEARANCE])
    for level in _LEVELS:
        solver = solver.about(person.identity)
        person, moments, _ = solver.solve(
            sightings, person, moments, 0, [replace(level, moving=dense and len(person.albedo) > 0)]
        )
    solver = solver.about(person.identity)
    modelled, shown = to_host(solver.surface.albedo(person.albedo)), replace(person, albedo=np.zeros(0))
    textured = replace(
        solver, surface=_textured(solver.surface, seen_albedo(solver, sightings, shown, moments, modelled))
    )
    shown, moments, _ = textured.solve(sightings, shown, moments, 0, [replace(_PERSONAL_LEVEL, moving=dense)])
    return Bundle(replace(shown, albedo=person.albedo), seen_albedo(solver, sightings, shown, moments, modelled))


def seen_albedo(
    solver: Solver, sightings: Sequence[Sighting], person: Person, moments: Sequence[Moment], unseen: Array
) -> Array:
    """Each vertex's colour over its shading, by robust least squares over the frames that see it."""
    colours, shadings, weights = map(
        np.array,
        zip(*(vertex_colours(solver, s, person, m) for s, m in zip(sightings, moments, strict=True)), strict=True),
    )
    trusted = weights
    for _ in range(3):
        albedo = ((trusted * shadings * colours).sum(axis=0) + _MODEL_WEIGHT * unseen) / (
            (trusted * shadings**2).sum(axis=0) + _MODEL_WEIGHT
        )
        trusted = weights / (1 + ((albedo * shadings - colours) ** 2).sum(axis=2, keepdims=True) / 0.05**2)
    return albedo.astype(np.float32)


def vertex_colours(solver: Solver, sighting: Sighting, person: Person, moment: Moment) -> tuple[Array, Array, Array]:
    """The image's colour at each vertex, the shading there, and how squarely the camera sees it."""
    raster, projected = solver.raster(sighting, person, moment)
    xp, normals = namespace_of(projected), solver.surface.normals(coefficients(person, moment))
    colours = sampled(xp.asarray(sighting.pixels * np.float32(1 / 255)), projected)[..., 0]
    column, row = xp.rint(projected[:, :2]).clip(0, len(raster.nearness) - 1).astype(int).T
    visible = raster.nearness[row, column] * (1 / projected[:, 2] - _DEPTH_SLACK) < 1
    first, last = xp.asarray(sighting.bounds.clip(0, len(raster.nearness) - 1))
    visible &= ((projected[:, :2] > first + 1) & (projected[:, :2] < last - 1)).all(axis=1)
    facing = (unit(moment.turned(normals))[0][:, 2] - 0.15).clip(0) * visible
    return to_host(colours), to_host(moment.shading(normals)), to_host(facing)[:, None] ** 2


def _textured(surface: Surface, texture: Array) -> Surface:
    return replace(surface, albedo=Linear.constant(namespace_of(surface.albedo.mean).asarray(texture)))
