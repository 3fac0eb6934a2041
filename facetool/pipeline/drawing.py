"""The draw stage: what a record holds, painted over its image or video."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from facetool.align.schemes import scheme_of
from facetool.compute.backend import Array
from facetool.io.picture import Picture
from facetool.io.schema import Face, Record
from facetool.pipeline.batch import each
from facetool.pipeline.item import Item
from facetool.pipeline.outputs import Destination, save
from facetool.pipeline.selection import Selector

_Colour = tuple[int, int, int, int]
_TRACK_COLOURS = ((0, 230, 118), (255, 196, 0), (64, 196, 255), (255, 110, 199), (179, 136, 255), (255, 138, 60))
_KEYPOINT_COLOURS = ((255, 64, 64), (64, 160, 255), (255, 235, 59), (255, 64, 64), (64, 160, 255))  # red: image left
_CONTOUR_COLOUR = 255, 40, 160, 255
_SHIFT = 4  # bits of a coordinate that lie after the point


@dataclass(frozen=True)
class Painter:
    selector: Selector
    root: Path  # of the tracks that records name
    face_model: str | None = None
    textured: bool = False

    def overlay(self, pixels: Array, record: Record) -> Array:
        canvas = pixels.copy()
        if "capture" in record:
            from facetool.pipeline.tracks import draw_capture

            draw_capture(canvas, record, self.root, self.face_model, textured=self.textured)
        else:
            for face in self.selector(record):
                _draw_face(canvas, face)
        for contour in record.get("contours", ()):
            draw_curves(canvas, [contour["points"]], bool(contour.get("closed", True)))
        return canvas

    def to_pictures(self, items: Iterable[Item], destination: Destination) -> Iterator[Item]:
        def stage(item: Item) -> None:
            picture, (path,) = item.picture(), item.targets[destination.path]
            save(path, Picture(self.overlay(picture.pixels, item.record), picture.profile))
            item.record["overlay"] = str(path)
            item.credit("draw")

        return each(stage, destination.assign(items), keep_pixels=False)

    def to_video(self, items: Iterable[Item], destination: Destination) -> Iterator[Item]:
        drawn: dict[Item, Array] = {}

        def stage(item: Item) -> None:
            drawn[item] = self.overlay(item.picture().pixels, item.record)
            item.record["overlay"] = str(destination.path)
            item.credit("draw")

        return destination.film(each(stage, items, keep_pixels=False), drawn.pop)


def draw_curves(canvas: Array, curves: list[Array], closed: bool) -> None:
    for curve in curves:
        _line(canvas, curve, closed, _CONTOUR_COLOUR, max(1, round(min(canvas.shape[:2]) / 350)))


def _draw_face(canvas: Array, face: Face) -> None:
    x0, y0, x1, y1 = face["box"]
    side = min(max(x1 - x0, y1 - y0), max(canvas.shape))
    width = max(1, round(max(side / 90, min(canvas.shape[:2]) / 700)))
    colour = (*_TRACK_COLOURS[(face.get("track", 1) - 1) % len(_TRACK_COLOURS)], 255)
    _line(canvas, [(x0, y0), (x1, y0), (x1, y1), (x0, y1)], True, colour, width)
    if "landmarks" in face:
        points = np.array(face["landmarks"]["points"])
        for curve in scheme_of(face["landmarks"].get("scheme", ""), len(points)).curves:
            _line(canvas, points[curve.points], curve.closed, colour, max(1, width // 2))
        for point in points:
            _dot(canvas, point, max(side / 170, 0.4), (255, 255, 255, 255))
    else:
        for point, dot in zip(face.get("keypoints", ()), _KEYPOINT_COLOURS, strict=False):
            _dot(canvas, point, max(side / 45, 0.8), (*dot, 255))
    words = [f"#{face['track']}"] if "track" in face else []
    words += [f"{face['score']:.2f}"] if "score" in face else []
    if side >= 32:  # smaller text could not be read, and would hide a crowd
        size = max(side / 220, 0.35)
        place = _fixed([max(x0, 0), max(y0 - 2 * width - 1, 26 * size)]) >> _SHIFT
        cv2.putText(canvas, " ".join(words), place.tolist(), cv2.FONT_HERSHEY_SIMPLEX, size, colour, width, cv2.LINE_AA)


def _line(canvas: Array, points: object, closed: bool, colour: _Colour, width: int) -> None:
    cv2.polylines(canvas, [_fixed(points)], closed, colour, width, cv2.LINE_AA, _SHIFT)


def _dot(canvas: Array, point: object, radius: float, colour: _Colour) -> None:
    cv2.circle(canvas, _fixed(point).tolist(), round(radius * 2**_SHIFT), colour, cv2.FILLED, cv2.LINE_AA, _SHIFT)


def _fixed(points: object) -> Array:
    return np.rint(np.clip(np.array(points, float), -1e5, 1e5) * 2**_SHIFT).astype(np.int32)
