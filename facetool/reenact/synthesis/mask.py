"""The coarse mesh that carries the target's pixels. Its edges follow the lips and the lids, where the skin parts."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from facetool.compute.backend import Array
from facetool.reenact.camera import unit
from facetool.reenact.face_model import JAW, FaceModel
from facetool.reenact.linear import Linear, blended
from facetool.reenact.synthesis.chart import LIDS, Chart, Opening, centre
from facetool.reenact.synthesis.performance import UPPER_LIDS, Performer, ramp

_LID_DRAG = 0.2  # the share of a blink by which the skin from the crease on moves


class Region(NamedTuple):
    """Where another frame's skin is blended in."""

    opacity: Array  # at each vertex
    near: Array  # whether a vertex is in a triangle of it
    surroundings: Array  # (near, near): the weights of the plain skin that tells the lighting at each

    def light(self, colours: Array) -> Array:
        """The mean of these colours of the vertices around each one. It is 1 away from the region."""
        light = np.ones_like(colours)
        light[self.near] = self.surroundings @ colours[self.near].astype(np.float32)
        return light


@dataclass(frozen=True, eq=False)
class Mask:
    shape: Linear  # by the look
    normals: Array  # at rest
    chart: Array
    triangles: Array
    mouth: Opening
    eyes: tuple[Opening, Opening]
    landmarks: Array  # in the chart
    plain: int  # the vertices from this one on lie on no contour

    @classmethod
    def of(cls, performer: Performer) -> "Mask":
        model, chart = performer.model, Chart.of(performer.model)
        own = model.mean + model.identity @ performer.identity.astype(np.float32)
        means = chart.splines @ performer.landmarks.mean + chart.shifts, blended(own, chart.vertices, chart.weights)
        modes = np.tensordot(chart.splines, performer.landmarks.modes, 1), _skin_modes(model, chart)
        shape = Linear(*(np.concatenate(parts).astype(np.float32) for parts in (means, modes)))
        # The normals are those of an egg. The true ones are too busy to tell which side of the face is seen.
        normals = unit((shape.mean - centre(model.mean[model.landmarks])) / (1, 2, 1))[0]
        mouth, left, right = chart.openings
        return cls(
            shape, normals, chart.points, chart.triangles, mouth, (left, right), chart.landmarks, len(chart.splines)
        )

    @cached_property
    def around_mouth(self) -> Region:
        """With the folds beside the mouth, and short of the nostrils and the jaw's outline."""
        opacity = self._oval(self.landmarks[66] + (0, 2), (38, 26), 1.6)
        return self._region(
            opacity * ramp(np.linalg.norm((self.chart - self.landmarks[30]) / (17, 11), axis=1), 0.9, 1.6)
        )

    @cached_property
    def around_eyes(self) -> Region:
        return self._region(self._eyes(1.6))

    @cached_property
    def chin(self) -> int:
        return int(np.linalg.norm(self.chart - self.landmarks[8] - (0, 10), axis=1).argmin())

    @cached_property
    def lower_lip(self) -> Array:
        return np.linalg.norm(self.chart - self.landmarks[[57, 66]].mean(axis=0), axis=1) < 7

    def _eyes(self, reach: float) -> Array:
        middles = (self.landmarks[lids[0]].mean(axis=0) for lids in LIDS)
        return np.maximum(*(self._oval(middle, (21, 10), reach) for middle in middles))

    def _region(self, opacity: Array) -> Region:
        near = np.zeros(len(opacity), bool)
        near[self.triangles[(opacity[self.triangles] > 0).any(axis=1)]] = True
        squares = ((self.chart[near, None] - self.chart[near]) ** 2).sum(axis=2)
        weights = (1.02 - opacity[near]) * (np.flatnonzero(near) >= self.plain) / (squares + 15**2) ** 2
        return Region(opacity, near, (weights / weights.sum(axis=1, keepdims=True)).astype(np.float32))

    @cached_property
    def regions(self) -> dict[str, Array]:
        """Each region's share of each vertex. They add up to 1."""
        y, marks = self.chart[:, 1], self.landmarks[:, 1]
        eyes, mouth = self._eyes(1.4), ramp(y, marks[28], marks[30])
        return {"mouth": mouth * (1 - eyes), "eyes": eyes, "brows": (1 - mouth) * (1 - eyes)}

    def _oval(self, centre: Array, radii: tuple[float, float], reach: float) -> Array:
        """For each vertex: 1 within an ellipse of the chart, and 0 beyond `reach` times its size."""
        return ramp(np.linalg.norm((self.chart - centre) / radii, axis=1), reach, 1)


def _skin_modes(model: FaceModel, chart: Chart) -> Array:
    """The plain skin moves with the model's units, and with the offsets of the landmarks near it."""
    skin = chart.points[len(chart.splines) :]
    nearness = 1 / (((skin[:, None] - chart.landmarks[JAW:]) ** 2).sum(axis=2) + 4) ** 2
    followed = np.pad(nearness / (nearness.sum(axis=1, keepdims=True) + 12.0**-4), ((0, 0), (JAW, 0)))
    # A lid unfolds as it closes. The skin around it would drag the brow along, so it hardly follows.
    followed[:, UPPER_LIDS] *= _LID_DRAG
    rises = abs(model.expression[model.landmarks, 1])
    drag = np.where(rises[UPPER_LIDS].max(axis=0) > 3 * rises[:36].max(axis=0), _LID_DRAG, 1)
    drag = np.where(skin[:, 1:] > chart.landmarks[36:48, 1].mean(), drag, 1)[:, None]
    offsets = np.kron(followed, np.eye(3)).reshape(len(skin), 3, -1)
    return np.dstack([drag * blended(model.expression, chart.vertices, chart.weights), offsets])
