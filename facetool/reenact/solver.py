"""Minimises E = w_col·E_col + w_lan·E_lan + w_reg·E_reg over one frame or several that share a person.

E_col's ℓ2,1 norm is reweighted before each Gauss-Newton step.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from facetool.compute.backend import Array, namespace_of, on_gpu, to_host
from facetool.compute.threads import ordered_map
from facetool.geometry.filters import gaussian
from facetool.geometry.sampling import sampled
from facetool.reenact.camera import AMBIENT, Camera, nearest_rotation
from facetool.reenact.energy import LIGHTS, SHAPE, LandmarkTerm, Linearised, colour_term, landmark_candidates
from facetool.reenact.face_model import JAW, SKIN, FaceModel, Surface
from facetool.reenact.linear import Linear
from facetool.reenact.mesh import normals
from facetool.reenact.raster import Raster, rasterised
from facetool.reenact.scene import CROP, Moment, Person, Sighting, coefficients
from facetool.reenact.step import step

COLOUR, LANDMARKS, LANDMARKS_ALONE = 3, 3, 15
_STRIDE = 1.45  # reweighting overstates the dense term's curvature, and its steps would fall short by about this
_LEAST_RESIDUAL, _OUTLIER = 0.01, 0.2  # the norm is rounded off below the first; beyond the second is an occluder
_LEAST_FACING = 0.15  # the cosine under which a pixel is too near the silhouette to trust


@dataclass(frozen=True)
class Level:
    """Of the dense term."""

    blur: float  # pixels of the crop
    stride: int  # between the pixels that are compared
    steps: int
    moving: bool = True  # if not, it solves for albedo and lighting alone


class Compared(NamedTuple):
    """What the dense term compares in some frames, which are the first axis. The GPU takes all frames at once."""

    frames: range
    points: Surface  # as many in each frame
    counted: Array  # (frames, points, 1): 0 for a point that only fills up the batch
    images: Array


class Fit(NamedTuple):
    person: Person
    moments: Sequence[Moment]
    compared: Sequence[Compared] = ()


@dataclass(frozen=True, eq=False)
class Solver:
    model: FaceModel
    surface: Surface  # the model's or one person's, on the back end
    usual_focal: float | None = None  # None holds the focal length

    @cached_property
    def candidates(self) -> Linear:
        return landmark_candidates(self.surface, self.model.landmark_candidates)

    @cached_property
    def triangles(self) -> Array:
        return namespace_of(self.surface.albedo.mean).asarray(self.model.triangles)

    @cached_property
    def is_skin(self) -> Array:
        return namespace_of(self.triangles).asarray(self.model.parts == SKIN)

    def about(self, identity: Array) -> "Solver":
        """With normals that are exact for this person's neutral face."""
        xp, model, approximate = namespace_of(self.triangles), self.model, self.surface.normals
        exact = xp.asarray(normals((model.mean + model.identity @ identity)[None], model.triangles)[0])
        mean = approximate.mean + exact - approximate(np.concatenate([identity, 0 * model.expression_spreads]))
        return replace(self, surface=replace(self.surface, normals=Linear(mean, approximate.modes)))

    def first_guess(self, sighting: Sighting, person: Person) -> Moment:
        """The neutral face, posed as an affine camera would have it."""
        neutral = np.zeros(len(self.model.expression_names))
        points = self.candidates(np.concatenate([person.identity, neutral]))[: 68 - JAW]
        camera, seen = camera_of(sighting, person), sighting.landmarks[JAW:]
        affine = np.linalg.lstsq(np.column_stack([points, np.ones(len(points))]), (seen - camera.centre) * (1, -1))[0].T
        scale = np.linalg.norm(affine[:, :3], axis=1).mean()
        rotation = nearest_rotation(np.vstack([affine[:, :3] / scale, np.zeros(3)]))
        middle = np.append((seen.mean(axis=0) - camera.centre) * (1, -1), -camera.focal) / scale
        return Moment(rotation, middle - rotation @ points.mean(axis=0), neutral, AMBIENT)

    def solve(
        self,
        sightings: Sequence[Sighting],
        person: Person,
        moments: Sequence[Moment],
        steps: int,
        levels: Sequence[Level] = (),
    ) -> Fit:
        """So many steps on the landmarks alone, and then each level's with the dense term."""
        marks = [LandmarkTerm.of(self.candidates, one.landmarks, one.confidence) for one in sightings]
        fit = Fit(person, moments)
        for _ in range(steps):
            fit = self._stepped(sightings, marks, fit, moving=True)
        for level in levels:
            fit = self._looked_at(sightings, fit, level)
            for _ in range(level.steps):
                fit = self._stepped(sightings, marks, fit, moving=level.moving)
        return fit

    def _looked_at(self, sightings: Sequence[Sighting], fit: Fit, level: Level) -> Fit:
        count = len(sightings)
        groups = [range(count)] if on_gpu(self.triangles) else [range(n, n + 1) for n in range(count)]
        return fit._replace(compared=_each(lambda frames: self._compared(frames, sightings, fit, level), groups))

    def _stepped(self, sightings: Sequence[Sighting], marks: Sequence[LandmarkTerm], fit: Fit, *, moving: bool) -> Fit:
        """Each frame's JᵀJ and JᵀF, and the step that they give."""
        person, cameras = fit.person, [camera_of(sighting, fit.person) for sighting in sightings]
        size = SHAPE + len(coefficients(person, fit.moments[0])) + len(person.albedo) + LIGHTS
        hessians, gradients = np.zeros((len(cameras), size, size)), np.zeros((len(cameras), size))

        def add(frames: range, term: Linearised, weight: float, stride: float = 1) -> None:
            columns = term.jacobian.shape[-1]
            jacobian, own = term.jacobian.reshape(len(frames), -1, columns), slice(frames.start, frames.stop)
            hessians[own, :columns, :columns] += weight / stride * to_host(jacobian.mT @ jacobian)
            gradients[own, :columns] += weight * to_host(term.residuals.reshape(len(frames), 1, -1) @ jacobian)[:, 0]

        def add_dense(seen: Compared) -> None:
            camera, moment = _batched(seen, cameras, fit.moments)
            residuals, jacobian = colour_term(seen.points, seen.images, camera, person, moment, moving=moving)
            norms = (residuals * residuals).sum(axis=2, keepdims=True) ** 0.5
            shares = seen.counted / seen.counted.sum(axis=1, keepdims=True).clip(1)
            roots = (shares / (2 * norms.clip(_LEAST_RESIDUAL) * (1 + (norms / _OUTLIER) ** 4))) ** 0.5
            jacobian *= roots[..., None]
            add(seen.frames, Linearised(residuals * roots, jacobian), COLOUR, _STRIDE if moving else 1)

        for n in range(len(cameras)) if moving else ():
            term = marks[n](cameras[n], person, fit.moments[n])
            add(range(n, n + 1), term, LANDMARKS if fit.compared else LANDMARKS_ALONE)
        _each(add_dense, fit.compared)
        equations = list(zip(hessians, gradients, strict=True))
        return Fit(*step(self.model, equations, person, fit.moments, self.usual_focal, moving), fit.compared)

    def raster(self, sighting: Sighting, person: Person, moment: Moment, stride: int = 1) -> tuple[Raster, Array]:
        """Of the crop at every `stride`th pixel, and where the vertices are in the crop."""
        projected = camera_of(sighting, person).project(
            moment.placed(self.surface.positions(coefficients(person, moment)))
        )
        shrunk = projected * namespace_of(projected).asarray([1 / stride, 1 / stride, 1], np.float32)
        return rasterised(shrunk, self.triangles, (CROP // stride,) * 2), projected

    def _compared(self, frames: range, sightings: Sequence[Sighting], fit: Fit, level: Level) -> Compared:
        xp, found = (
            namespace_of(self.triangles),
            [self._visible(sightings[n], fit.person, fit.moments[n], level) for n in frames],
        )
        shape = len(frames), max(1, *(len(vertices) for vertices, _ in found)), 3
        vertices, weights = xp.zeros(shape, np.int32), xp.zeros(shape, np.float32)
        for row, (own_vertices, own_weights) in enumerate(found):
            vertices[row, : len(own_vertices)], weights[row, : len(own_vertices)] = own_vertices, own_weights
        images = [gaussian(xp.asarray(sightings[n].pixels) * np.float32(1 / 255), level.blur) for n in frames]
        counted = weights.sum(axis=2, keepdims=True).round()
        return Compared(frames, self.surface.at(vertices, weights), counted, xp.stack(images))

    def _visible(self, sighting: Sighting, person: Person, moment: Moment, level: Level) -> tuple[Array, Array]:
        """The points of the skin that the pixels see, as vertices and their weights."""
        xp, (raster, _) = namespace_of(self.triangles), self.raster(sighting, person, moment, level.stride)
        (left, top), (right, bottom) = sighting.bounds / level.stride
        y, x = xp.divmod(raster.pixels, CROP // level.stride)
        kept = (
            self.is_skin[raster.vertices].all(axis=1)
            & (x > left + 1)
            & (x < right - 1)
            & (y > top + 1)
            & (y < bottom - 1)
        )
        kept &= moment.turned(self.surface.normals.mean[raster.vertices[:, 0]])[:, 2] > _LEAST_FACING
        return raster.vertices[kept], raster.weights[kept]


def _each(work: Callable[[Any], Any], parts: Sequence[Any]) -> list[Any]:
    return list((ordered_map if len(parts) > 1 else map)(work, parts))


def _batched(seen: Compared, cameras: Sequence[Camera], moments: Sequence[Moment]) -> tuple[Camera, Moment]:
    numbers = [(cameras[n].focal, *cameras[n].centre) for n in seen.frames]
    focal, x, y = namespace_of(seen.images).asarray(np.array(numbers, np.float32).T[..., None])
    return Camera(focal, (x, y)), Moment.batch([moments[n] for n in seen.frames])


def camera_of(sighting: Sighting, person: Person) -> Camera:
    return person.camera.within(sighting.corner, sighting.scale)


def residual_norms(sighting: Sighting, fit: Fit) -> Array:
    """On the host, at the points that were compared in a fit of this one frame."""
    person, (seen,) = fit.person, fit.compared
    camera, moment = _batched(seen, [camera_of(sighting, person)], fit.moments)
    points, shape = seen.points, coefficients(person, moment)
    colours = sampled(seen.images, camera.project(moment.placed(points.positions(shape))))[..., 0]
    residuals = points.albedo(person.albedo) * moment.shading(points.normals(shape)) - colours
    return to_host(((residuals * residuals).sum(axis=2) ** 0.5)[seen.counted[..., 0] > 0])
