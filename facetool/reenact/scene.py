"""What is seen in a frame, what is solved for, and how the model is drawn with it."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from facetool.compute.backend import Array, namespace_of
from facetool.geometry.resample import crops
from facetool.reenact.camera import Camera, harmonics, unit
from facetool.reenact.face_model import Surface
from facetool.reenact.linear import blended
from facetool.reenact.raster import Raster, rasterised

CROP = 176
"""The side in pixels of the crop that the fit sees."""
_CROP_REACH = 2.35  # radii of the landmarks, to each side


@dataclass(frozen=True, eq=False)
class Sighting:
    """A face in one frame. All but `corner` and `scale` is in the crop's pixels."""

    pixels: Array  # uint8 RGB
    corner: Array
    scale: float
    landmarks: Array
    confidence: float
    bounds: Array  # the frame's box

    @classmethod
    def of(cls, image: Array, landmarks: Array, confidence: float) -> "Sighting":
        radius = max(float(np.sqrt(landmarks.var(axis=0).sum())), 1)
        centre = landmarks.mean(axis=0) + 0.3 * (landmarks[27] - landmarks.mean(axis=0))
        corner, scale = centre - _CROP_REACH * radius, CROP / (2 * _CROP_REACH * radius)
        pixels = crops(image, np.array([[*corner, *corner + CROP / scale]]) + 0.5, CROP)[0]
        bounds = (np.array([(0, 0), image.shape[1::-1]]) - 0.5 - corner) * scale - 0.5
        return cls(pixels, corner, scale, (landmarks - corner) * scale - 0.5, confidence, bounds)

    @property
    def in_frame(self) -> Array:
        """The landmarks in the frame's pixels."""
        return (self.landmarks + 0.5) / self.scale + self.corner


@dataclass(frozen=True, eq=False)
class Person:
    """What a clip's frames share. The coefficients are those that the surface still takes."""

    identity: Array
    albedo: Array
    camera: Camera


@dataclass(frozen=True, eq=False)
class Moment:
    """What changes from frame to frame. For a batch of frames, each array has a first axis, as their points do."""

    rotation: Array
    translation: Array
    expression: Array
    lighting: Array  # (9, 3)

    @classmethod
    def batch(cls, moments: Sequence["Moment"]) -> "Moment":
        return cls(*map(np.array, zip(*(vars(moment).values() for moment in moments), strict=True)))

    def turned(self, vectors: Array) -> Array:
        return vectors @ namespace_of(vectors).asarray(self.rotation.mT, np.float32)

    def placed(self, points: Array) -> Array:
        """In the camera's frame."""
        return self.turned(points) + namespace_of(points).asarray(self.translation[..., None, :], np.float32)

    def shading(self, normals: Array) -> Array:
        return harmonics(unit(self.turned(normals))[0]) @ namespace_of(normals).asarray(self.lighting, np.float32)


def coefficients(person: Person, moment: Moment) -> Array:
    identity = np.zeros((*moment.expression.shape[:-1], 1)) + person.identity
    return np.concatenate([identity, moment.expression], axis=-1)


def rendered(
    surface: Surface, triangles: Array, person: Person, moment: Moment, size: tuple[int, int], *, clay: bool = False
) -> tuple[Raster, Array]:
    """The pixels that the face covers, and their colours."""
    shape = coefficients(person, moment)
    raster = rasterised(person.camera.project(moment.placed(surface.positions(shape))), triangles, size)
    normals, albedo = (
        blended(values, raster.vertices, raster.weights)
        for values in (surface.normals(shape), surface.albedo(person.albedo))
    )
    if clay:
        return raster, 0.2 + 0.75 * unit(moment.turned(normals))[0] @ np.array([[-0.3] * 3, [0.4] * 3, [0.87] * 3])
    return raster, albedo * moment.shading(normals)
