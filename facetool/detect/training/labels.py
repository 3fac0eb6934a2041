"""The faces of a training photo, and how a teacher finds them."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from facetool.compute.backend import Array
from facetool.detect.cascade import Nets, find_faces, moved, placed, probability
from facetool.detect.model import LOGIT
from facetool.detect.settings import Settings
from facetool.detect.suppression import suppress
from facetool.geometry import transforms
from facetool.geometry.boxes import around, carried, centres, sizes
from facetool.geometry.keypoints import MIRRORED_KEYPOINTS
from facetool.geometry.warp import warp_affine

SURE, LIKELY = 0.97, 0.9
"""A sure face teaches that it is one. A likely one teaches its box and keypoints. None is a negative."""

_LENIENT = (0.5, 0.3, 0.3)
_SEARCHES = ((0, 16), (-35, 32), (35, 32))  # the roll in degrees, and the smallest face
_LEAST_CERTAINTY = 0.5
_CHIP, _FACE = 96, 64  # pixels of an upright view of a face, and of the face in it
_SHIFTS = np.array([(2, 2, -2), (-2, 2, 2), (2, -2, 4), (-2, -2, 0)])  # x, y and growth of the squares tried
_TRIED = around(_CHIP / 2 + _SHIFTS[:, :2], _FACE + _SHIFTS[:, 2:])


@dataclass(frozen=True, eq=False)
class Labels:
    """Pixel centres are on whole numbers."""

    boxes: Array
    keypoints: Array  # NaN where they are not known
    certainty: Array  # from 0 to 1

    def __getitem__(self, chosen: Array) -> "Labels":
        return Labels(self.boxes[chosen], self.keypoints[chosen], self.certainty[chosen])

    def carried(self, matrix: Array) -> "Labels":
        return Labels(carried(matrix, self.boxes), transforms.apply(matrix, self.keypoints), self.certainty)


@dataclass(frozen=True, eq=False)
class Photo:
    load: Callable[[], Array]  # photos are read when they are used, so that a set need not fit in memory
    labels: Labels
    weight: float = 1  # how often it is read, beside others with as many faces


def label(image: Array, teacher: Nets, searches: tuple[tuple[int, int], ...] = _SEARCHES) -> Labels:
    """The teacher's considered opinion, which is better than its quick one: that is how a student passes it.

    It searches leniently, also with the photo rolled. Then it looks at each face upright, shifted and mirrored.
    """
    found = joined([_search(image, teacher, roll, min_face) for roll, min_face in searches])
    for _ in range(2):
        found = _distinct(found[found.certainty >= 0.1])
        found = joined([_reconsider(image, teacher, *face) for face in zip(found.boxes, found.keypoints, strict=True)])
    return _distinct(found[found.certainty >= _LEAST_CERTAINTY])


def _search(image: Array, teacher: Nets, roll: float, min_face: int) -> Labels:
    matrix = transforms.similarity(1, 0)
    if roll:
        turn, size = np.exp(1j * np.radians(roll)) / 2, np.array(image.shape[1::-1])
        canvas = np.ceil(np.abs(transforms.similarity(turn, 0)[:, :2]) @ size).astype(int)
        matrix = transforms.similarity(turn, complex(*canvas / 2) - turn * complex(*size / 2))
        image, min_face = warp_affine(image, matrix, tuple(canvas)), min_face // 2
    (faces,) = find_faces([image], teacher, Settings(min_face, thresholds=_LENIENT))
    return Labels(faces.boxes, faces.keypoints, faces.scores).carried(transforms.inverse(matrix))


def _reconsider(image: Array, teacher: Nets, box: Array, keypoints: Array) -> Labels:
    down = complex(*(keypoints[3:].mean(axis=0) - keypoints[:2].mean(axis=0)))
    factor = _FACE / max(sizes(box).max(), 1) * np.exp(1j * (np.pi / 2 - np.angle(down)))
    matrix = transforms.similarity(factor, (_CHIP - 1) / 2 * (1 + 1j) - factor * complex(*centres(box)))
    chip = warp_affine(image, matrix, (_CHIP, _CHIP))
    squares = np.vstack([_TRIED, _TRIED + np.array([_CHIP, 0, _CHIP, 0])])
    (outputs,) = teacher.classify("onet", [teacher.load(np.hstack([chip, chip[:, ::-1]]))], [squares])
    boxes, points, mirrored = moved(squares, outputs), placed(squares, outputs), slice(len(_TRIED), None)
    boxes[mirrored, ::2] = 2 * _CHIP - boxes[mirrored, 2::-2]
    points[mirrored] = points[mirrored, MIRRORED_KEYPOINTS] * (-1, 1) + (2 * _CHIP, 0)
    means = (
        values.mean(axis=0, keepdims=True) for values in (boxes - 0.5, points - 0.5, probability(outputs[:, LOGIT]))
    )
    return Labels(*means).carried(transforms.inverse(matrix))


def joined(parts: list[Labels]) -> Labels:
    nothing = Labels(np.empty((0, 4)), np.empty((0, 5, 2)), np.empty(0))
    return Labels(*(np.concatenate([getattr(part, field) for part in (nothing, *parts)]) for field in vars(nothing)))


def _distinct(labels: Labels) -> Labels:
    return labels[suppress(labels.boxes, labels.certainty, 0.6, of_smaller=True)]
