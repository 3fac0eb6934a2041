"""Views: the surroundings of shapes at a set size, as feature images that are read in the model's frame."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from facetool.align.features import feature_images, sample
from facetool.align.shape import ShapeModel
from facetool.compute.backend import Array, namespace_of
from facetool.geometry.resample import resampled_squares

CELL = 2
"""The pixels of a view along one cell of its feature image."""
_SLACK, _BORDER = 1.08, 9  # room for a shape to differ from the mean and to move, and pixels for its patches
_LUMA = np.array([[0.299], [0.587], [0.114]], np.float32)
_FLAT = 0.1  # a patch with this share of the view's mean gradient is only half amplified


@dataclass(frozen=True, eq=False)
class Views:
    kind: str
    radius: float  # pixels in the model's unit
    factors: Array  # (views, 1): image = model's frame × factor + shift
    shifts: Array
    turns: Array
    grey: Array
    features: Array
    floor: Array  # (views, 1, 1): what keeps the noise of a flat patch from being amplified

    @classmethod
    def of(cls, images: Sequence[Array], shapes: Array, model: ShapeModel, radius: float, kind: str) -> "Views":
        """A view of each shape in its image. They are not turned: their features and samples are."""
        xp = namespace_of(shapes)
        factors, shifts = model.pose(shapes)
        side, scales = 2 * math.ceil(_SLACK * model.reach * radius + _BORDER), abs(factors)
        half = scales * np.complex64(side / 2 / radius * (1 + 1j))
        squares = xp.concatenate([shifts - half, shifts + half], axis=1).view(np.float32).astype(np.float64) + 0.5
        grey = resampled_squares(images, squares, side) @ xp.asarray(_LUMA)
        turns = factors / scales
        features = feature_images(kind, grey, turns)
        floor = _FLAT * features[:, ::2, ::2].mean(axis=(1, 2, 3))[:, None, None] + 1e-5
        return cls(kind, radius, factors, shifts, turns, grey, features, floor)

    def local(self, shapes: Array) -> Array:
        """Shapes of the images, in the model's frame."""
        return (shapes - self.shifts) / self.factors

    def placed(self, local: Array) -> Array:
        return local * self.factors + self.shifts

    def describe(self, points: Array) -> Array:
        """The features at (views, blocks, points), with the contrast of each block normalised."""
        values = sample(self.features, points, self.turns * (self.radius / CELL), (self.features.shape[1] - 1) / 2)
        if self.kind == "intensity":
            return _standardised(values)
        values *= 1 / (values.mean(axis=2, keepdims=True) + self.floor)
        return namespace_of(values).sqrt(values, out=values)

    def texture(self, points: Array) -> Array:
        """The grey levels at (views, points), freed of brightness and contrast."""
        values = sample(self.grey, points[:, None], self.turns * self.radius, (self.grey.shape[1] - 1) / 2)
        return _standardised(values)[:, 0]


def _standardised(values: Array) -> Array:
    values -= values.mean(axis=2, keepdims=True)
    return values / ((values * values).mean(axis=2, keepdims=True) + 1e-3) ** 0.5
