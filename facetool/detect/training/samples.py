"""Training samples: crops of the cascade's own candidates and of shifted faces, each with its targets."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from facetool.compute.backend import Array
from facetool.compute.threads import ordered_map
from facetool.detect.cascade import Nets, logit, propose, refine
from facetool.detect.model import ARCHITECTURES, KEYPOINTS, LOGIT, MOVES
from facetool.detect.pyramid import Pyramid
from facetool.detect.settings import Settings
from facetool.detect.training.labels import LIKELY, SURE, Labels, Photo
from facetool.detect.training.views import View, views
from facetool.geometry import transforms
from facetool.geometry.boxes import around, centres, iou, sizes, squared
from facetool.geometry.keypoints import MIRRORED_KEYPOINTS
from facetool.geometry.resample import crops

_NEGATIVE, _PART, _POSITIVE = 0.3, 0.4, 0.65  # the paper's bounds on a crop's overlap with a face
_VIEWS = 6  # of a photo, each time that it is read
_MOST_FACES = 12  # of a view
_SMALLEST_FACE, _SMALLEST_WITH_KEYPOINTS = 13, 22  # pixels


class _Mix(NamedTuple):
    """What one view gives to a net."""

    per_face: int  # shifted squares
    shift: float  # their spread, as a share of the side
    on_faces: int  # the most candidates that lie on faces
    false: int  # the most that do not
    anywhere: int  # random squares


_MIXES = {"pnet": _Mix(24, 0.085, 10, 90, 40), "rnet": _Mix(6, 0.09, 12, 24, 1), "onet": _Mix(2, 0.06, 5, 10, 0)}
_LENIENT = Settings(thresholds=(0.5, 0.1, 0.5))  # more candidates than in use, so that near misses are learnt too


class Samples(NamedTuple):
    pixels: Array  # (n, side, side, 3) uint8
    targets: Array  # (n, 15), like O-Net's outputs with 0 or 1 for the logit; NaN switches a task off: the paper's β
    taught: Array  # (n,) the teacher's logit, or NaN

    def take(self, chosen: Array | slice) -> "Samples":
        return Samples(*(array[chosen] for array in self))

    def mirrored(self) -> "Samples":
        targets = self.targets.copy()
        targets[:, MOVES] = targets[:, MOVES][:, [2, 1, 0, 3]] * (-1, 1, -1, 1)
        points = targets[:, KEYPOINTS].reshape(-1, 5, 2)[:, MIRRORED_KEYPOINTS] * (-1, 1) + (1, 0)
        targets[:, KEYPOINTS] = points.reshape(-1, 10)
        return Samples(self.pixels[:, :, ::-1], targets, self.taught)


def joined(parts: Sequence[Samples]) -> Samples:
    return Samples(*map(np.concatenate, zip(*parts, strict=True)))


@dataclass(frozen=True)
class Sampler:
    """Draws samples for `net`. `student` runs the nets trained so far, and P-Net as it stands."""

    net: str
    student: Nets
    teacher: Nets | None
    altered: float = 1

    def draw(self, photos: Sequence[Photo], count: int, seed: tuple[int, ...]) -> Samples:
        """`count` samples or a few more. Photos with more faces are read more often."""
        weights = np.sqrt([0.25 + (photo.labels.certainty >= LIKELY).sum() for photo in photos])
        weights *= [photo.weight for photo in photos]
        random = np.random.default_rng(seed)

        def visits() -> Iterator[tuple[Photo, np.random.Generator]]:
            while True:
                for index in random.choice(len(photos), 256, p=weights / weights.sum()):
                    yield photos[index], random.spawn(1)[0]

        parts = []
        for samples in ordered_map(lambda visit: self._of_photo(*visit), visits()):
            parts.append(samples)
            if (count := count - len(samples.targets)) <= 0:
                break
        return joined(parts)

    def _of_photo(self, photo: Photo, random: np.random.Generator) -> Samples:
        image = photo.load()
        return joined(
            [self._of_view(image, view, random) for view in views(image, photo.labels, _VIEWS, self.altered, random)]
        )

    def _of_view(self, image: Array, view: View, random: np.random.Generator) -> Samples:
        mix, labels, extent = _MIXES[self.net], view.labels, np.array(view.pixels.shape[1::-1])
        faces = squared(labels.boxes) + 0.5
        shown = (labels.certainty >= LIKELY) & (sizes(faces)[:, 0] >= _SMALLEST_FACE)
        shown &= ((centres(faces) > 0) & (centres(faces) < extent)).all(axis=1)
        chosen = np.repeat(random.permutation(faces[shown])[:_MOST_FACES], mix.per_face, axis=0)
        side, shifts = sizes(chosen)[:, :1], random.normal(0, mix.shift, (len(chosen), 3))
        shifted = around(centres(chosen) + side * shifts[:, :2], side * np.exp(1.5 * shifts[:, 2:]))

        candidates = random.permutation(self._candidates(view.pixels))
        on_face = iou(candidates, faces).max(axis=1, initial=0) >= _NEGATIVE
        anywhere = around(random.uniform(0, extent, (mix.anywhere, 2)), np.exp(random.uniform(3, 5, (mix.anywhere, 1))))
        squares = np.vstack([shifted, candidates[on_face][: mix.on_faces], candidates[~on_face][: mix.false], anywhere])
        squares = squares[(sizes(squares)[:, 0] >= 4) & (np.abs(squares) < 1e5).all(axis=1)]

        taught = np.full(len(squares), np.nan, np.float32)
        if self.teacher and self.net != "pnet" and len(squares):
            # O-Net is the teacher's best judge, and it sees the place upright and undamaged.
            back = transforms.inverse(view.matrix)
            clean = around(
                transforms.apply(back, centres(squares) - 0.5) + 0.5, sizes(squares) * transforms.scale_of(back)
            )
            taught = self.teacher.classify("onet", [self.teacher.load(image)], [clean])[0][:, LOGIT]
            taught[((centres(squares) < 0) | (centres(squares) > extent)).any(axis=1)] = np.nan
        return Samples(crops(view.pixels, squares, ARCHITECTURES[self.net].side), targets_of(squares, labels), taught)

    def _candidates(self, pixels: Array) -> Array:
        image = self.student.load(pixels)
        if self.net == "pnet":  # its own mistakes
            pyramid = Pyramid.of(pixels.shape[1], pixels.shape[0], _LENIENT.min_face, _LENIENT.factor)
            return pyramid.boxes(self.student.scan([image], [pyramid], logit(0.15))[0][0])
        squares = propose([image], self.student, _LENIENT)
        return (squares if self.net == "rnet" else refine([image], squares, self.student, _LENIENT))[0]


def targets_of(squares: Array, labels: Labels) -> Array:
    """What a net should say of each square: a negative, a part face, or a positive with any keypoints."""
    targets = np.full((len(squares), KEYPOINTS.stop), np.nan, np.float32)
    overlaps = iou(squares, squared(labels.boxes) + 0.5)
    overlap = overlaps.max(axis=1, initial=0)
    targets[overlap < _NEGATIVE, LOGIT] = 0
    if len(labels.boxes):
        faces, side = labels[overlaps.argmax(axis=1)], sizes(squares)[:, :1]
        targets[(overlap >= _POSITIVE) & (faces.certainty >= SURE), LOGIT] = 1
        likely = (faces.certainty >= LIKELY)[:, None]
        moves = (faces.boxes + 0.5 - squares) / side
        points = (faces.keypoints + 0.5 - squares[:, None, :2]).reshape(-1, 10) / side
        targets[:, MOVES] = np.where(likely & (overlap >= _PART)[:, None], moves, np.nan)
        clear = (overlap >= (_PART + _POSITIVE) / 2)[:, None] & (side >= _SMALLEST_WITH_KEYPOINTS)
        targets[:, KEYPOINTS] = np.where(likely & clear, points, np.nan)
    return targets
