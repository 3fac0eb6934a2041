"""Image formation: a rigid pose, a perspective camera, and Lambertian shading under spherical harmonics."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from facetool.compute.backend import Array, namespace_of

HARMONICS = 9
AMBIENT = np.eye(HARMONICS, 1).repeat(3, axis=1)
"""The (9, 3) lighting that shows the albedo as it is."""
_CURVATURES = np.zeros((5, 3, 3))  # the second derivatives of the last five harmonics
_CURVATURES[[0, 0, 1, 1, 2, 2], [0, 1, 0, 2, 1, 2], [1, 0, 2, 0, 2, 1]] = 1
_CURVATURES[[3, 3, 4], [0, 1, 2], [0, 1, 2]] = 2, -2, 6


@dataclass(frozen=True)
class Camera:
    """For a batch of views, each number is a column."""

    focal: Any  # in pixels
    centre: tuple[Any, Any]

    @classmethod
    def of(cls, size: tuple[int, int], focal: float) -> "Camera":
        return cls(focal, ((size[0] - 1) / 2, (size[1] - 1) / 2))

    def within(self, corner: Array, scale: float) -> "Camera":
        """For a crop whose top left edge is at this corner, and which has `scale` pixels for each of ours."""
        x, y = (np.array(self.centre) - corner) * scale - 0.5
        return Camera(self.focal * scale, (float(x), float(y)))

    def project(self, points: Array) -> Array:
        """(..., 3): x and y in the image, and the inverse of the depth."""
        out = namespace_of(points).empty(points.shape, points.dtype)
        out[..., 2] = nearness = -1 / points[..., 2].clip(None, -1)
        out[..., 0] = self.centre[0] + self.focal * points[..., 0] * nearness
        out[..., 1] = self.centre[1] - self.focal * points[..., 1] * nearness
        return out

    def derivatives(self, projected: Array) -> Array:
        """The (..., 2, 3) of x and y in the image by the points in the camera's frame."""
        out, nearness = namespace_of(projected).zeros((*projected.shape[:-1], 2, 3), projected.dtype), projected[..., 2]
        out[..., 0, 0], out[..., 1, 1] = self.focal * nearness, -self.focal * nearness
        for axis in 0, 1:
            out[..., axis, 2] = (projected[..., axis] - self.centre[axis]) * nearness
        return out


def harmonics(units: Array) -> Array:
    """The first three bands at unit normals. Their constant factors are left to the lighting."""
    x, y, z = units[..., 0], units[..., 1], units[..., 2]
    return namespace_of(units).stack([x * 0 + 1, x, y, z, x * y, x * z, y * z, x * x - y * y, 3 * z * z - 1], axis=-1)


def shading_derivatives(units: Array, lighting: Array) -> Array:
    """The (..., channels, 3) gradient of the shading in space. It is linear in the normal."""
    xp, second = namespace_of(units), np.einsum("bij,...bc->...icj", _CURVATURES, lighting[..., 4:, :])
    slopes = units @ xp.asarray(second.reshape(*lighting.shape[:-2], 3, 9), np.float32)
    return slopes.reshape(*units.shape, 3) + xp.asarray(lighting[..., None, 1:4, :].mT, np.float32)


def unit(vectors: Array) -> tuple[Array, Array]:
    """The directions, and the (..., 1) lengths."""
    lengths = namespace_of(vectors).einsum("...j,...j->...", vectors, vectors)[..., None] ** 0.5 + 1e-6
    return vectors / lengths, lengths


def rotation_of(vector: Array) -> Array:
    """Rodrigues' formula: the turn about the vector by its length."""
    (x, y, z), angle = vector, float(np.linalg.norm(vector))
    cross = np.array([[0, -z, y], [z, 0, -x], [-y, x, 0]])
    return np.eye(3) + np.sinc(angle / np.pi) * cross + np.sinc(angle / 2 / np.pi) ** 2 / 2 * cross @ cross


def nearest_rotation(matrix: Array) -> Array:
    left, _, right = np.linalg.svd(matrix)
    return left * (1, 1, np.linalg.det(left @ right)) @ right


def angles_of(rotation: Array) -> Array:
    """Yaw (to the image's right), pitch (down) and roll (anticlockwise) in degrees, for Ry · Rx · Rz."""
    yaw, roll = np.arctan2(rotation[0, 2], rotation[2, 2]), np.arctan2(rotation[1, 0], rotation[1, 1])
    return np.degrees([yaw, np.arcsin(np.clip(-rotation[1, 2], -1, 1)), roll])
