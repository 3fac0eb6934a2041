"""The two terms that tie a frame to the model, as residuals with their analytic Jacobians.

A frame's columns are: a small turn (3), the shift (3), the log of the focal length, α, δ, β and the lighting (27).
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from facetool.compute.backend import Array, namespace_of, to_host
from facetool.geometry.sampling import sampled
from facetool.reenact.camera import HARMONICS, Camera, harmonics, shading_derivatives, unit
from facetool.reenact.face_model import JAW, SLIDES, Surface
from facetool.reenact.linear import Linear
from facetool.reenact.scene import Moment, Person, coefficients

FOCAL, SHAPE, LIGHTS = 6, 7, 3 * HARMONICS
_GAPS = (61, 67), (62, 66), (63, 65), (37, 41), (38, 40), (43, 47), (44, 46)  # between the lips, and between the lids
_GAP_WEIGHT, _BROW_WEIGHT, _JAW_WEIGHTS = 2.5, 0.7, (0.6, 0.12)  # the jaw's are across its outline and along it


class Linearised(NamedTuple):
    residuals: Array  # (points, rows)
    jacobian: Array  # (points, rows, columns)


def colour_term(
    points: Surface, image: Array, camera: Camera, person: Person, moment: Moment, *, moving: bool
) -> Linearised:
    """The rendered colour of each point of the surface, less the image's. Unless `moving`, geometry is held."""
    xp, shape = namespace_of(image), coefficients(person, moment)
    turned = moment.turned(points.positions(shape))
    projected = camera.project(turned + xp.asarray(moment.translation[..., None, :], np.float32))
    units, lengths = unit(moment.turned(points.normals(shape)))
    seen, bands, albedo = sampled(image, projected), harmonics(units), points.albedo(person.albedo)
    shading = bands @ xp.asarray(moment.lighting, np.float32)
    jacobian = xp.zeros((*turned.shape, SHAPE + shape.shape[-1] + len(person.albedo) + LIGHTS), np.float32)
    if moving:
        by_normal = albedo[..., None] * shading_derivatives(units, moment.lighting)
        _add_turn(jacobian, units, by_normal)
        by_normal -= xp.einsum("...ck,...k->...c", by_normal, units)[..., None] * units[..., None, :]
        points.normals.add_derivatives(_in_model(by_normal / lengths[..., None], moment), jacobian, SHAPE)
        _add_motion(jacobian, -seen[..., 1:], points.positions, turned, projected, camera, moment)
    if len(person.albedo):
        points.albedo.add_derivatives(
            shading[..., None] * xp.eye(3, dtype=np.float32), jacobian, SHAPE + shape.shape[-1]
        )
    for channel in range(3):
        jacobian[..., channel, channel - LIGHTS :: 3] = albedo[..., channel, None] * bands
    return Linearised(albedo * shading - seen[..., 0], jacobian)


@dataclass(frozen=True, eq=False)
class LandmarkTerm:
    """The landmarks' distances, as shares of the face's size. It is small, and stays on the host."""

    candidates: Linear  # in the order of `FaceModel.landmark_candidates`
    seen: Array
    rows: Array  # weighs the 2 × 68 distances, and adds the gaps of the lips and the lids
    outwards: Array  # at each jaw point

    @classmethod
    def of(cls, candidates: Linear, seen: Array, confidence: float) -> "LandmarkTerm":
        along = unit(np.gradient(seen[:JAW], axis=0))[0]
        outwards, blocks = along[:, ::-1] * (-1, 1), np.tile(np.eye(2), (68, 1, 1))
        blocks[:JAW], blocks[JAW:27] = (
            np.stack([outwards, along], axis=1) * np.array(_JAW_WEIGHTS)[:, None],
            _BROW_WEIGHT * np.eye(2),
        )
        rows = np.zeros((68 + len(_GAPS), 2, 68, 2), np.float32)
        rows[range(68), :, range(68)] = blocks
        for row, (upper, lower) in enumerate(_GAPS, 68):
            rows[row, :, upper], rows[row, :, lower] = _GAP_WEIGHT * np.eye(2), -_GAP_WEIGHT * np.eye(2)
        eye_span = 1.5 * np.sqrt(seen.var(axis=0).sum())  # as it would be from the front
        return cls(candidates, seen, rows.reshape(-1, 136) * np.float32((confidence / 68) ** 0.5 / eye_span), outwards)

    def chosen(self, projected: Array) -> Array:
        """The candidate of each landmark. On the jaw that is the one furthest out."""
        reaches = (projected[68 - JAW :, :2].reshape(JAW, SLIDES, 2) * self.outwards[:, None]).sum(axis=2)
        return np.concatenate([68 - JAW + SLIDES * np.arange(JAW) + reaches.argmax(axis=1), np.arange(68 - JAW)])

    def __call__(self, camera: Camera, person: Person, moment: Moment) -> Linearised:
        """Its columns end with δ."""
        turned = moment.turned(self.candidates(shape := coefficients(person, moment)))
        projected = camera.project(turned + moment.translation.astype(np.float32))
        chosen = self.chosen(projected)
        points = Linear(self.candidates.mean[chosen], self.candidates.modes[chosen])
        jacobian = np.zeros((68, 2, SHAPE + len(shape)), np.float32)
        _add_motion(
            jacobian,
            np.tile(np.eye(2, dtype=np.float32), (68, 1, 1)),
            points,
            turned[chosen],
            projected[chosen],
            camera,
            moment,
        )
        distances = (projected[chosen, :2] - self.seen).astype(np.float32)
        return Linearised((self.rows @ distances.ravel())[:, None], (self.rows @ jacobian.reshape(136, -1))[:, None])


def landmark_candidates(surface: Surface, vertices: Array) -> Linear:
    return Linear(to_host(surface.positions.mean[vertices]), to_host(surface.positions.modes[vertices]))


def _add_motion(
    jacobian: Array, by_pixel: Array, positions: Linear, turned: Array, projected: Array, camera: Camera, moment: Moment
) -> None:
    """From the residuals' (points, rows, 2) derivatives by the points' places in the image."""
    by_point = camera.derivatives(projected)
    by_point = by_pixel[..., :1] * by_point[..., :1, :] + by_pixel[..., 1:] * by_point[..., 1:, :]
    _add_turn(jacobian, turned, by_point)
    jacobian[..., 3:6] = by_point
    # A longer lens comes with a step back, so that the face keeps its size.
    jacobian[..., FOCAL] = by_point[..., 2] * -turned[..., 2:]
    positions.add_derivatives(_in_model(by_point, moment), jacobian, SHAPE)


def _add_turn(jacobian: Array, vectors: Array, by_vector: Array) -> None:
    for axis, (u, v) in enumerate(((1, 2), (2, 0), (0, 1))):
        jacobian[..., axis] += vectors[..., u, None] * by_vector[..., v] - vectors[..., v, None] * by_vector[..., u]


def _in_model(derivatives: Array, moment: Moment) -> Array:
    rotation = namespace_of(derivatives).asarray(moment.rotation, np.float32)
    return (derivatives.reshape(*rotation.shape[:-2], -1, 3) @ rotation).reshape(derivatives.shape)
