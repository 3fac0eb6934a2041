"""Looks a frame over in the chart: the colour around each vertex, and what has come in front of the face."""

from dataclasses import dataclass

import cv2
import numpy as np

from facetool.compute.backend import Array
from facetool.reenact.synthesis.painting import Patch
from facetool.reenact.synthesis.performance import ramp
from facetool.reenact.synthesis.target import Target, doubt_in

EXAMPLES = 24
"""At most how many frames, spread over the clip, show what the face looks like with nothing before it."""
_BOX, _CELL = np.array([(-112, 100), (112, -92)]), 3
_COMPARED, _APART = 7, 0.3  # the examples nearest in pose, but not within so many seconds, where it may be too
_STRANGE = 0.11, 0.33  # in log colour: in a frame that the tracker doubts, and in one that it does not
_MARGIN, _FADE = 11, 14  # around an occluder, which stays still, and then over which the movement comes back


@dataclass(frozen=True, eq=False)
class View:
    index: int
    levels: Array  # the chart in log colour
    colours: Array  # around each vertex


def view_of(target: Target, index: int, patch: Patch, points: Array) -> View:
    flat = target.flat(patch, points, _BOX, _CELL)
    covered = np.dstack([flat, flat.any(axis=2)]).astype(np.float32)
    sums = cv2.GaussianBlur(covered, (5, 5), 1)[_cells(target.mask.chart)]
    levels = cv2.GaussianBlur(cv2.log(flat + np.float32(20)), (3, 3), 0.8)
    return View(index, levels, sums[:, :3] / (sums[:, 3:] + 1e-6))


def _cells(chart: Array) -> tuple[Array, Array]:
    column, row = (abs(chart - _BOX[0]) / _CELL).astype(int).T
    return row, column


@dataclass(frozen=True, eq=False)
class Survey:
    target: Target
    examples: list[View]
    nearest: Array  # the vertex of each cell
    slack: Array  # by how much more than elsewhere each cell may differ
    doubts: Array

    @classmethod
    def of(cls, target: Target, examples: list[View]) -> "Survey":
        mask, empty = target.mask, np.ones(examples[0].levels.shape[:2], np.uint8)
        empty[cells := _cells(mask.chart)] = 0
        labels: Array = cv2.distanceTransformWithLabels(empty, cv2.DIST_L2, 5, labelType=cv2.DIST_LABEL_PIXEL)[1]
        vertices = np.zeros(labels.max() + 1, int)
        vertices[labels[cells]] = np.arange(len(mask.chart))
        nearest = vertices[labels]
        survey = cls(target, examples, nearest, np.zeros(0), doubt_in(target.track))
        # The eyes and the mouth change by themselves, and hair and background come and go along the border.
        slack = 2 * np.mean([survey._differences(view) for view in examples], axis=0) + 2.0 * (nearest < mask.plain)
        return cls(target, examples, nearest, cv2.dilate(slack, np.ones((3, 3))), survey.doubts)

    def hidden(self, view: View) -> Array:
        """For each vertex: 1 on and around an occluder, falling to 0 away from it."""
        doubt, mask = self.doubts[view.index], self.target.mask
        limit = _STRANGE[1] + doubt * (_STRANGE[0] - _STRANGE[1]) + self.slack
        excess = self._differences(view) / limit * ramp(self.target.facing(view.index), 0.25, 0.5)[self.nearest]
        if (peak := excess.max()) < 1:
            return np.zeros(len(view.colours))
        # What is fainter belongs to an occluder if it touches one.
        parts = cv2.connectedComponents((excess > 0.6).astype(np.uint8))[1]
        clear = ~np.isin(parts, parts[excess >= 1])
        distances = _CELL * cv2.distanceTransform(clear.astype(np.uint8), cv2.DIST_L2, 3)
        hidden = ramp(distances[_cells(mask.chart)], _MARGIN + _FADE, _MARGIN) * ramp(peak, 1, 1.25)
        # Fingers look like skin, and only their shadows are found. So near them, the whole mouth is left alone.
        touched = doubt * ramp(hidden[mask.around_mouth.opacity > 0.9].mean(), 0.03, 0.15)
        return np.maximum(hidden, touched * mask.regions["mouth"])

    def _differences(self, view: View) -> Array:
        """In each cell, from the example that is second most alike there: one may hold the occluder too."""
        track, indices = self.target.track, [example.index for example in self.examples]
        turns = np.linalg.norm(track.rotations[indices] - track.rotations[view.index], axis=(1, 2))
        near = np.argsort(turns + 9 * (abs(track.times[indices] - track.times[view.index]) < _APART))[:_COMPARED]
        changes = view.levels - np.array([self.examples[number].levels for number in near])
        middle = np.sort(changes[:, 16:52:3, 20:55:3].reshape(len(near), -1, 3), axis=1)
        changes -= middle[:, None, None, middle.shape[1] // 2]  # of the lighting
        lengths = np.einsum("nyxc,nyxc->yxn", changes, changes) ** 0.5
        blurred = cv2.GaussianBlur(lengths, (7, 7), 1.3).reshape(lengths.shape)
        return np.sort(blurred, axis=2)[..., min(1, len(near) - 1)]
