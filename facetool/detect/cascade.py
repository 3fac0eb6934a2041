"""The cascade: P-Net proposes, R-Net refines, and O-Net gives the faces with their keypoints."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from facetool.compute.backend import Array, namespace_of
from facetool.detect.model import KEYPOINTS, LOGIT, MOVES
from facetool.detect.pyramid import Pyramid
from facetool.detect.settings import Settings
from facetool.detect.suppression import suppress
from facetool.geometry.boxes import iou, sizes, squared

_OVERLAP_IN_LEVEL, _OVERLAP, _SAME_FACE = 0.5, 0.7, 0.55
_MOST_VOTED = 64  # faces at a time, which bounds the memory of a crowd


class Nets(Protocol):
    """A back end's way to run the three nets. Only the images live on its device."""

    def load(self, image: Array) -> Array:
        """The (height, width, 3) uint8 image, as the other methods take it."""

    def scan(
        self, images: Sequence[Array], pyramids: Sequence[Pyramid], least_logit: float
    ) -> list[tuple[Array, Array]]:
        """For each image, the sorted (level, row, column) of the cells that pass P-Net, and its outputs there."""

    def classify(self, net: str, images: Sequence[Array], squares: Sequence[Array]) -> list[Array]:
        """For each image, the outputs of "rnet" or "onet" on its squares."""


@dataclass(frozen=True, eq=False)
class Faces:
    """The faces of one image, best first. [0, 0] is the centre of the top left pixel."""

    boxes: Array
    """(n, 4): x0, y0, x1, y1. A box may reach past the border."""
    scores: Array
    """(n,): the probability that O-Net gives to a face."""
    keypoints: Array
    """(n, 5, 2): the eye on the image's left, the other eye, nose, the left mouth corner, the other one."""

    def __len__(self) -> int:
        return len(self.scores)


def find_faces(images: Sequence[Array], nets: Nets, settings: Settings) -> list[Faces]:
    """The faces in each (height, width, 3) uint8 RGB image."""
    turns = 4 if settings.quarter_turns else 1
    views = [_turned(nets.load(image), turn) for image in images for turn in range(turns)]
    squares = refine(views, propose(views, nets, settings), nets, settings)
    answers, found = passing("onet", views, squares, nets, logit(settings.thresholds[2])), []
    for image in images:
        parts = [_turned_back(*next(answers), turn, image.shape) for turn in range(turns)]
        boxes, logits, keypoints = map(np.concatenate, zip(*parts, strict=True))
        kept = suppress(boxes, logits, _OVERLAP, of_smaller=True)
        found.append(Faces(boxes[kept] - 0.5, probability(logits[kept]), keypoints[kept] - 0.5))
    return found


def propose(images: Sequence[Array], nets: Nets, settings: Settings) -> list[Array]:
    """The squares that P-Net hands to R-Net."""
    pyramids = [Pyramid.of(image.shape[1], image.shape[0], settings.min_face, settings.factor) for image in images]
    scans, proposed = nets.scan(images, pyramids, logit(settings.thresholds[0])), []
    for image, pyramid, (cells, outputs) in zip(images, pyramids, scans, strict=True):
        boxes, logits = pyramid.boxes(cells), outputs[:, LOGIT]
        side_by_side = boxes + cells[:, :1] * ((2 * image.shape[1], 0) * 2)  # one pass then serves every level
        kept = suppress(side_by_side, logits, _OVERLAP_IN_LEVEL)
        kept = kept[suppress(boxes[kept], logits[kept], _OVERLAP)]
        proposed.append(squared(moved(boxes[kept], outputs[kept])))
    return proposed


def refine(images: Sequence[Array], squares: Sequence[Array], nets: Nets, settings: Settings) -> list[Array]:
    """The squares that R-Net hands to O-Net."""
    return [
        squared(moved(own, outputs)[suppress(own, outputs[:, LOGIT], _OVERLAP)])
        for own, outputs in passing("rnet", images, squares, nets, logit(settings.thresholds[1]))
    ]


def _turned(image: Array, turns: int) -> Array:
    xp = namespace_of(image)
    return xp.ascontiguousarray(xp.rot90(image, turns))


def _turned_back(squares: Array, outputs: Array, turns: int, shape: tuple[int, ...]) -> tuple[Array, Array, Array]:
    """Boxes, logits and keypoints in an image of this shape, from what O-Net saw after it was turned anticlockwise."""
    boxes, logits, keypoints = _voted(moved(squares, outputs), outputs[:, LOGIT], placed(squares, outputs))
    corners = boxes.reshape(-1, 2, 2)
    for turn in reversed(range(turns)):
        width = shape[1 - turn % 2]
        corners, keypoints = (np.stack([width - p[..., 1], p[..., 0]], axis=-1) for p in (corners, keypoints))
    return np.sort(corners, axis=1).reshape(-1, 4), logits, keypoints


def _voted(boxes: Array, logits: Array, keypoints: Array) -> tuple[Array, Array, Array]:
    """O-Net sees most faces through several squares. The mean of its answers is steadier than the best one."""
    kept = suppress(boxes, logits, _OVERLAP, of_smaller=True)
    answers = np.hstack([boxes, keypoints.reshape(-1, 10)])
    means = answers[kept]
    for first in range(0, len(kept), _MOST_VOTED):
        chosen = kept[first : first + _MOST_VOTED]
        votes = (iou(boxes[chosen], boxes) > _SAME_FACE) | (chosen[:, None] == range(len(boxes)))
        weights = votes * probability(logits)
        means[first : first + _MOST_VOTED] = weights @ answers / weights.sum(axis=1)[:, None]
    return means[:, :4], logits[kept], means[:, 4:].reshape(-1, 5, 2)


def passing(
    net: str, images: Sequence[Array], squares: Sequence[Array], nets: Nets, least_logit: float
) -> Iterator[tuple[Array, Array]]:
    """For each image, the squares that pass "rnet" or "onet", and its outputs on them."""
    squares = [own[(sizes(own)[:, 0] >= 1) & (np.abs(own) < 1e9).all(axis=1)] for own in squares]  # of a wild model
    for own, outputs in zip(squares, nets.classify(net, images, squares), strict=True):
        passed = (outputs[:, LOGIT] > least_logit) & np.isfinite(outputs).all(axis=1)
        yield own[passed], outputs[passed]


def moved(boxes: Array, outputs: Array) -> Array:
    """Bounding-box regression: the boxes with their edges moved as a net's outputs say."""
    return boxes + outputs[:, MOVES] * np.tile(sizes(boxes), 2)


def placed(squares: Array, outputs: Array) -> Array:
    """O-Net's keypoints in the image."""
    return squares[:, None, :2] + outputs[:, KEYPOINTS].reshape(-1, 5, 2) * sizes(squares)[:, None]


def logit(probability: float) -> float:
    return math.log(probability / (1 - probability))


def probability(logits: Array) -> Array:
    return 0.5 + 0.5 * np.tanh(logits.astype(np.float64) / 2)
