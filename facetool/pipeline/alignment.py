"""The align-aam stage: landmarks for each selected face."""

import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from typing import Any

import numpy as np

from facetool.align.fitter import Fits, Fitter
from facetool.align.model import LandmarkModel
from facetool.align.settings import Settings
from facetool.align.shape import bounds
from facetool.compute.backend import Array, to_host
from facetool.compute.tree import moved_to
from facetool.errors import UsageError
from facetool.geometry.boxes import iou
from facetool.geometry.transforms import as_points
from facetool.io.schema import Face, Record, rounded, stacked
from facetool.models import registry
from facetool.pipeline.batch import together
from facetool.pipeline.detection import Detector, lacks_faces
from facetool.pipeline.item import Item
from facetool.pipeline.selection import Selector
from facetool.pipeline.starts import Start, on_faces

_MOST_AT_ONCE = 64, 2048  # faces on the CPU and on the GPU, which bounds the memory of a crowd


@dataclass(frozen=True)
class Aligner:
    model: str | os.PathLike[str] | None = None
    settings: Settings = field(default_factory=Settings)
    start: Start = field(default_factory=Start)
    detector: Detector = field(default_factory=Detector)
    selector: Selector = field(default_factory=Selector)
    smooth: bool = True

    @cached_property
    def loaded(self) -> registry.Loaded:
        return registry.load("landmarks", self.model)

    def fit(self, images: Sequence[Array], starts: Array, init: str) -> Fits:
        """The fits, on the host, each in its image on the back end. `init` tells how much regression they need."""
        if not len(starts):
            return Fits(starts, starts, np.empty(0, int), np.empty(0))
        xp = self.detector.xp
        fitter, size = _fitter(self.loaded.model, self.settings, xp), _MOST_AT_ONCE[xp is not np]
        regression = fitter.model.regression if self.start.kind == "regressed" else ()
        stages = regression[-1:] if init == "previous" else regression
        batches = (slice(first, first + size) for first in range(0, len(starts), size))
        parts = [vars(fitter.fit(images[batch], xp.asarray(starts[batch]), stages)).values() for batch in batches]
        return Fits(*(np.concatenate(list(map(to_host, arrays))) for arrays in zip(*parts, strict=True)))

    def landmarks(self, items: Sequence[Item], starts: Array, init: str) -> list[dict[str, Any]]:
        """The `landmarks` field for each start, in the item at its index."""
        if not len(starts):
            return []
        fits, model = self.fit([item.pixels_on(self.detector.xp) for item in items], starts, init), self.loaded.model
        shared = {"method": self.settings.method or model.design.method, "init": init}
        columns = (
            rounded(as_points(fits.shapes)),
            rounded(fits.quality, 3),
            rounded(as_points(fits.starts)),
            fits.iterations.tolist(),
        )
        return [
            {
                "scheme": model.scheme,
                "points": points,
                "quality": quality,
                **shared,
                "start": start,
                "iterations": iterations,
            }
            for points, quality, start, iterations in zip(*columns, strict=True)
        ]

    def fit_faces(self, found: Sequence[tuple[Item, Face]]) -> None:
        items, faces = [item for item, _ in found], [face for _, face in found]
        starts = on_faces(self.loaded.model, stacked(faces, "box", 4), stacked(faces, "keypoints", 5, 2))
        for face, landmarks in zip(faces, self.landmarks(items, starts, self.start.kind), strict=True):
            face["landmarks"] = landmarks

    def fit_given(self, item: Item) -> Face:
        """The object at the start that the user gave."""
        start = self.start.given_shape(self.loaded.model, item.record["name"], item.picture().size)
        (landmarks,) = self.landmarks([item], start, self.start.kind)
        return {"box": rounded(bounds(np.array(landmarks["points"]) @ (1, 1j))), "landmarks": landmarks}

    def face_detector(self) -> Detector:
        if not len(self.loaded.model.keypoints):
            raise UsageError("this model is not of faces, so say where its object is with --init box:x0,y0,x1,y1")
        return self.detector

    def credit(self, item: Item) -> None:
        item.credit("align-aam", model=self.loaded.name, digest=self.loaded.digest)

    def lacks_landmarks(self, record: Record) -> bool:
        return lacks_faces(record) or any("landmarks" not in face for face in self.selector(record))

    def run(self, items: Iterable[Item], *, refit: bool = True, keep_pixels: bool = True) -> Iterator[Item]:
        """The items with landmarks. Without `refit`, records that have them all are left as they are."""
        from facetool.pipeline.following import followed

        def wanted(item: Item) -> bool:
            return item.is_open and (refit or self.lacks_landmarks(item.record))

        def stage(*batch: Item) -> None:
            # Frames are fitted later and in order, but their pixels have been made ready by now.
            self._annotate([item for item in batch if "frame" not in item.record])
            for item in batch:
                if item.frame:
                    item.picture()
                elif not keep_pixels:
                    item.release()

        return followed(self, together(stage, items, wanted, self.detector.xp), wanted, keep_pixels)

    def _annotate(self, items: Sequence[Item]) -> None:
        if self.start.given is not None:
            for item in items:
                add_face(item.record, self.fit_given(item))
        elif items:
            if bare := [item for item in items if lacks_faces(item.record)]:
                self.face_detector().annotate(*bare)
            self.fit_faces([(item, face) for item in items for face in self.selector(item.record)])
        for item in items:
            self.credit(item)


def add_face(record: Record, face: Face) -> None:
    """Give its landmarks to the record's face at that place, or add it."""
    faces = record.setdefault("faces", [])
    if same := face_at(face, faces, least_overlap=0.3):  # a box around landmarks is smaller than a detector's
        same["landmarks"] = face["landmarks"]
    else:
        faces.append(face)


def face_at(face: Face, others: list[Face], least_overlap: float = 0.4) -> Face | None:
    """The other face that is at the same place."""
    overlaps = iou(stacked(others, "box", 4), np.array(face["box"]))
    return others[overlaps.argmax()] if overlaps.max(initial=0) > least_overlap else None


@lru_cache(maxsize=8)
def _fitter(model: LandmarkModel, settings: Settings, xp: Any) -> Fitter:
    return Fitter(moved_to(xp, model), settings)
