"""The matte stage: a trimap from whatever is given, the alpha, and the pictures that are asked for."""

import logging
import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from facetool.compute.backend import Array, to_host
from facetool.errors import InputError, UsageError, naming
from facetool.io.picture import Picture
from facetool.io.schema import stacked
from facetool.matte import BACKGROUND, compositing, constraints
from facetool.matte.closed_form import solve_alpha
from facetool.matte.settings import Settings
from facetool.pipeline.batch import describe, each
from facetool.pipeline.companions import Companions
from facetool.pipeline.detection import Detector, lacks_faces
from facetool.pipeline.item import Item
from facetool.pipeline.outputs import Destination, save
from facetool.pipeline.selection import Selector

if TYPE_CHECKING:
    from facetool.matte.portrait import Portrait
    from facetool.models.registry import Loaded

LEAST_CONFIDENCE = 0.91
_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Matter:
    settings: Settings = field(default_factory=Settings)
    given: Companions | None = None  # its noun is "trimap", "scribbles" or "mask"
    band: float | None = None
    model: str | os.PathLike[str] | None = None
    detector: Detector = field(default_factory=Detector)
    selector: Selector = field(default_factory=lambda: Selector("main"))

    @cached_property
    def loaded(self) -> "Loaded":
        from facetool.models import registry

        return registry.load("portrait", self.model)

    def portrait(self, image: Array, boxes: Array) -> "Portrait":
        from facetool.matte.portrait import portrait_trimap

        if not len(boxes):
            raise InputError("it shows no face to derive a trimap from; give one with --trimap")
        return portrait_trimap(image, boxes, self.loaded.model, self.detector.xp)

    def alpha(self, image: Array, trimap: Array) -> tuple[Array, dict[str, Any]]:
        """On the back end."""
        xp = self.detector.xp
        solution = solve_alpha(xp.asarray(image), xp.asarray(trimap), self.settings)
        facts = {"unknown": solution.unknowns, "solver": solution.solver, "iterations": solution.iterations}
        return solution.alpha, facts

    def foreground(self, image: Array, alpha: Array) -> Array:
        from facetool.matte.foreground import estimate_foreground

        xp = self.detector.xp
        return to_host(estimate_foreground(xp.asarray(image), xp.asarray(alpha)))

    def trimap(self, item: Item) -> tuple[Array, dict[str, Any]]:
        """The trimap, and what the record says of it."""
        record, picture = item.record, item.picture()
        if self.given:
            return trimap_from(self.given.noun, self.given.pixels_for(item), picture.pixels, self.band), {
                "from": self.given.noun
            }
        if "contours" in record:
            from facetool.pipeline.contouring import mask_of

            if not (mask := mask_of(record, picture.size)).any():
                raise InputError("its record's contours enclose nothing; give a trimap with --trimap")
            return constraints.from_mask(mask, self.band), {"from": "contours"}
        if lacks_faces(record):
            self.detector.annotate(item)
        if "frame" in record and not self.selector(record):  # the person has left the picture
            return np.full(picture.pixels.shape[:2], BACKGROUND, np.uint8), {"from": "face", "unsure": False}
        found = self.portrait(picture.opaque(), stacked(self.selector(record), "box", 4))
        facts = {"from": "face", "confidence": round(found.confidence, 3), "unsure": is_unsure(found)}
        if facts["unsure"]:
            _log.warning(
                "%s: the person's outline is unsure; look at it, or mend --save-trimap's trimap", describe(record)
            )
        return found.trimap, facts


def is_unsure(portrait: "Portrait") -> bool:
    return portrait.confidence < LEAST_CONFIDENCE or portrait.cut_short


def trimap_from(noun: str, given: Array, photo: Array, band: float | None) -> Array:
    if noun == "scribbles":
        return constraints.from_scribbles(given, photo)
    return (
        constraints.from_painting(given)
        if noun == "trimap"
        else constraints.from_mask(constraints.as_mask(given), band)
    )


def background_of(text: str) -> Array | str:
    """An RGB image, a colour, or "blur"."""
    from PIL import ImageColor

    from facetool.io.images import read_image

    if os.path.isfile(text):  # noqa: PTH113
        with naming(text):
            return read_image(Path(text)).opaque()
    try:
        return (
            text
            if text == "blur"
            else np.array(ImageColor.getrgb(f"rgb({text})" if text[:1].isdigit() else text)[:3])
            .clip(0, 255)
            .astype(np.uint8)
        )
    except ValueError as error:
        raise UsageError(
            f"--background is blur, an image, or a colour such as white or #336699, not {text!r}"
        ) from error


@dataclass(frozen=True, eq=False)
class Products:
    cutout: Destination | None = None
    alpha: Destination | None = None
    trimap: Destination | None = None
    background: Array | str | None = None
    alpha_bits: int = 8

    def make(self, matter: Matter, items: Iterable[Item]) -> Iterator[Item]:
        frames: dict[Item, Array] = {}
        film = self.cutout if self.cutout and self.cutout.is_video else None
        for destination in self.cutout, self.alpha, self.trimap:
            items = destination.assign(items) if destination and destination is not film else items

        def stage(item: Item) -> None:
            picture, (trimap, facts) = item.picture(), matter.trimap(item)
            item.record["matte"] = facts
            if self.background is not None:
                facts["background"] = "replaced"
            if self.trimap:
                save(self._path(item, "trimap"), Picture(trimap))
            if self.alpha or self.cutout:
                colours, is_opaque = item.pixels_on(matter.detector.xp), picture.pixels.shape[2] == 3
                alpha, solved = matter.alpha(colours, trimap)
                facts |= solved
                shown = to_host(alpha) if is_opaque else to_host(alpha) * (picture.pixels[..., 3] / np.float32(255))
            if self.alpha:
                self._save_alpha(self._path(item, "alpha"), shown)
            if self.cutout:
                colours = colours if is_opaque else np.ascontiguousarray(picture.pixels[..., :3])
                pixels = self._composed(picture, matter.foreground(colours, alpha), shown)
                if film:
                    frames[item], facts["cutout"] = pixels, str(film.path)
                else:
                    save(self._path(item, "cutout"), Picture(pixels, picture.profile))
            used = {"model": matter.loaded.name, "digest": matter.loaded.digest} if facts["from"] == "face" else {}
            item.credit("matte", **used)

        done = each(stage, items, keep_pixels=False)
        return film.film(done, frames.pop) if film else done

    def _path(self, item: Item, product: str) -> Path:
        (path,) = item.targets[getattr(self, product).path]
        item.record["matte"][product] = str(path)
        return path

    def _save_alpha(self, path: Path, alpha: Array) -> None:
        if path.suffix.lower() == ".npz":
            from facetool.io.alpha import write_alpha_npz

            write_alpha_npz(path, alpha)
        else:
            save(path, Picture(compositing.as_levels(alpha, np.uint16 if self.alpha_bits == 16 else np.uint8)))

    def _composed(self, picture: Picture, foreground: Array, alpha: Array) -> Array:
        if self.background is None:
            return compositing.cut_out(foreground, alpha)
        if isinstance(self.background, str):
            behind = compositing.blurred_background(picture.opaque(), alpha)
        else:
            behind = (
                compositing.covering(self.background, picture.size) if self.background.ndim == 3 else self.background
            )
        return compositing.over(foreground, alpha, behind)
