"""The crop stage: a square picture of each selected face."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from facetool.compute.backend import Array
from facetool.detect.framing import crop_transform
from facetool.errors import InputError, UsageError
from facetool.geometry import transforms
from facetool.geometry.warp import warp_affine
from facetool.io.picture import Picture
from facetool.io.schema import Face, rounded
from facetool.pipeline.batch import each
from facetool.pipeline.item import Item
from facetool.pipeline.outputs import Destination, save
from facetool.pipeline.selection import Selector

if TYPE_CHECKING:
    from facetool.align.shape import ShapeModel


@dataclass(frozen=True)
class Cropper:
    size: int
    margin: float
    align: str = "keypoints"
    pad: str = "black"
    warp: str = "affine"
    shape_model: "ShapeModel | None" = None  # for the "shape" alignment

    def __post_init__(self) -> None:
        if not 1 <= self.size <= 8192:
            raise UsageError(f"the size must be from 1 to 8192 pixels, not {self.size}")
        if not -0.4 <= self.margin <= 10:
            raise UsageError(f"the margin must be from -0.4 to 10, not {self.margin}")

    def cut(self, pixels: Array, box: Array, keypoints: Array | None) -> tuple[Array, Array]:
        """The crop, and the transform from the image to it."""
        matrix = crop_transform(box, keypoints, self.size, self.margin)
        if not 1e-6 < transforms.scale_of(matrix) < 1e6:
            raise InputError(f"a face's {'box has' if keypoints is None else 'keypoints have'} no extent")
        return warp_affine(pixels, matrix, (self.size, self.size), repeat_edge=self.pad == "edge"), matrix

    def normalised(self, pixels: Array, points: Array) -> Array:
        """The crop in which the landmarks lie where those of the mean shape do."""
        from facetool.align.pictures import shape_normalised

        assert self.shape_model is not None
        shape = transforms.as_complex(points)
        if len(shape) != len(self.shape_model.mean):
            raise InputError(f"its landmarks have {len(shape)} points; name their model with --landmark-model")
        if not shape.std() > 0.1:
            raise InputError("a face's landmarks have no extent")
        options = self.warp, self.size, self.margin
        return shape_normalised(pixels, shape, self.shape_model, *options, repeat_edge=self.pad == "edge")

    def run(self, items: Iterable[Item], selector: Selector, destination: Destination) -> Iterator[Item]:
        def stage(item: Item) -> None:
            for face, path in zip(selector(item.record), item.targets[destination.path], strict=True):
                pixels, facts = self._of_face(item.picture().pixels, face)
                save(path, Picture(pixels, item.picture().profile))
                face["crop"] = {"path": str(path), "size": self.size, **facts}
            item.credit("crop")

        return each(stage, destination.assign(items, lambda record: len(selector(record))), keep_pixels=False)

    def _of_face(self, pixels: Array, face: Face) -> tuple[Array, dict[str, Any]]:
        if self.align == "shape":
            return self.normalised(pixels, np.array(face["landmarks"]["points"])), {"align": "shape", "warp": self.warp}
        align = self.align if "keypoints" in face else "box"
        crop, matrix = self.cut(
            pixels, np.array(face["box"]), np.array(face["keypoints"]) if align == "keypoints" else None
        )
        return crop, {"align": align, "transform": rounded(matrix, 8)}
