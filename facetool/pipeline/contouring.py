"""The snake stage: contours for each image, and the pictures of them that are asked for."""

import logging
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any, BinaryIO

import numpy as np

from facetool.compute.backend import Array
from facetool.files import atomic_write
from facetool.geometry.contours import area, filled
from facetool.io.picture import Picture
from facetool.io.schema import Record, follows, rounded
from facetool.io.signature import SIGNATURE
from facetool.pipeline.batch import describe, each, guarded
from facetool.pipeline.item import Item
from facetool.pipeline.outlines import Outlines
from facetool.pipeline.outputs import Destination, save
from facetool.pipeline.selection import Selector
from facetool.snake.level_set import level_set
from facetool.snake.parametric import snake
from facetool.snake.result import Contour
from facetool.snake.settings import Settings

_ANIMATION_SIDE, _MOST_FRAMES = 640, 60
_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Contourer:
    settings: Settings
    splitting: bool  # whether it is a level set
    starts: Outlines
    selector: Selector
    xp: Any
    mask: Destination | None = None
    svg: Destination | None = None
    animation: Destination | None = None

    def run(self, items: Iterable[Item]) -> Iterator[Item]:
        for destination in filter(None, (self.mask, self.svg, self.animation)):
            items = destination.assign(items)

        def stage(item: Item) -> None:
            item.picture()
            if "frame" not in item.record:
                self._annotate(item, [])
                item.release()

        last: Record = {}
        for item in each(stage, items):
            record = item.record
            if "frame" in record and item.is_open:
                held = last["contours"] if follows(record, last) else []
                with guarded(item):
                    self._annotate(
                        item,
                        []
                        if any(one["stopped"] == "collapsed" for one in held)
                        else [np.array(one["points"]) for one in held],
                    )
                    last = record
                item.release()
            yield item

    def _annotate(self, item: Item, last: list[Array]) -> None:
        starts, image = last or self.starts.curves(item, self.selector), item.pixels_on(self.xp)
        trace = [starts]
        watch = trace.append if self.animation else None
        if self.splitting:
            found = level_set(image, starts, self.settings, watch) if starts else []
        else:
            holes = [area(start) < 0 and len(starts) > 1 and self.starts.given is not None for start in starts]
            found = [
                snake(image, start, self.settings, watch) for start, hole in zip(starts, holes, strict=True) if not hole
            ]
        item.record["contours"] = list(map(_as_field, found))
        item.credit("snake", method="level-set" if self.splitting else "snake")
        for stopped in sorted({contour.stopped for contour in found if not contour.converged}):
            _log.warning("%s: a contour did not converge (%s)", describe(item.record), stopped)
        self._save(item, found, [*trace, [contour.points for contour in found]])

    def _save(self, item: Item, found: list[Contour], trace: list[list[Array]]) -> None:
        size = item.picture().size
        if self.mask:
            item.record["mask"] = str(path := item.targets[self.mask.path][0])
            save(path, Picture(mask_of(item.record, size) * np.uint8(255)))
        if self.svg:
            item.record["svg"] = str(path := item.targets[self.svg.path][0])
            with atomic_write(path) as file:
                file.write(_svg(found, size).encode())
        if self.animation:
            item.record["animation"] = str(path := item.targets[self.animation.path][0])
            with atomic_write(path) as file:
                _write_gif(file, item.picture().opaque(), trace, self.settings.closed)


def mask_of(record: Record, size: tuple[int, int]) -> Array:
    """What the record's closed contours enclose. Those that overlap join, and one marked as a hole is cut out."""
    depth = np.zeros(size[::-1], np.int16)
    for contour in record.get("contours", ()):
        if contour.get("closed", True) and contour.get("stopped") != "collapsed":
            depth += filled([np.array(contour["points"], float)], size) * np.int16(-1 if contour.get("hole") else 1)
    return depth > 0


def _as_field(contour: Contour) -> dict[str, object]:
    facts = {"iterations": contour.iterations, "converged": contour.converged, "stopped": contour.stopped}
    return {"points": rounded(contour.points), "closed": contour.closed, "hole": contour.hole, **facts}


def _svg(found: list[Contour], size: tuple[int, int]) -> str:
    path = " ".join("M" + " ".join(f"{x:.2f},{y:.2f}" for x, y in one.points) + "Z" * one.closed for one in found)
    return (
        '<svg xmlns="http://www.w3.org/2000/svg" width="{0}" height="{1}" viewBox="-0.5 -0.5 {0} {1}">\n'.format(*size)
        + f'<path fill="none" fill-rule="evenodd" stroke="#00c060" d="{path}"/>\n</svg>\n'
    )


def _write_gif(file: BinaryIO, image: Array, trace: list[list[Array]], closed: bool) -> None:
    import cv2

    from facetool.io.gif import GifWriter
    from facetool.pipeline.drawing import draw_curves

    scale = min(_ANIMATION_SIDE / max(image.shape), 4)
    size = np.maximum(np.rint(np.array(image.shape[1::-1]) * scale), 1).astype(int).tolist()
    backdrop, gif = cv2.resize(image, size, interpolation=cv2.INTER_AREA), GifWriter(file, SIGNATURE)
    indices = np.unique(np.linspace(0, len(trace) - 1, _MOST_FRAMES).astype(int))
    for number, index in enumerate(indices):  # the first and the last linger
        draw_curves(canvas := backdrop.copy(), [(curve + 0.5) * scale - 0.5 for curve in trace[index]], closed)
        gif.add(canvas, 0.4 + 0.08 * number + 1.4 * (index == indices[-1]))
    gif.finish()
