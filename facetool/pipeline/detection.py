"""The detect stage: faces for every image, and track ids in video."""

import os
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import TYPE_CHECKING, Any

from facetool.compute.backend import Array, namespace
from facetool.detect.settings import Settings
from facetool.io.schema import Record, follows, rounded, stacked, time_of
from facetool.pipeline.batch import together
from facetool.pipeline.item import Item

if TYPE_CHECKING:
    from facetool.detect.cascade import Faces, Nets
    from facetool.models.registry import Loaded


def lacks_faces(record: Record) -> bool:
    return "faces" not in record


def is_bare(record: Record) -> bool:
    """Whether no stage has found anything to show or to export."""
    return lacks_faces(record) and "contours" not in record


@dataclass(frozen=True)
class Detector:
    """A model and its settings. The model is read when an image first needs it."""

    model: str | os.PathLike[str] | None = None
    settings: Settings = Settings()  # noqa: RUF009
    backend: str = "cpu"

    @cached_property
    def loaded(self) -> "Loaded":
        from facetool.models import registry

        return registry.load("mtcnn", self.model)

    @property
    def xp(self) -> Any:
        return namespace(self.backend)

    def nets(self) -> "Nets":
        return _nets(self.loaded, self.xp)

    def find(self, *images: Array) -> list["Faces"]:
        from facetool.detect.cascade import find_faces

        return find_faces(images, self.nets(), self.settings) if images else []

    def annotate(self, *items: Item) -> None:
        for item, faces in zip(items, self.find(*(item.pixels_on(self.xp) for item in items)), strict=True):
            columns = rounded(faces.boxes), rounded(faces.scores, 6), rounded(faces.keypoints)
            item.record["faces"] = [
                {"box": box, "score": score, "keypoints": keypoints}
                for box, score, keypoints in zip(*columns, strict=True)
            ]
            item.credit("detect", model=self.loaded.name, digest=self.loaded.digest)

    def complete(
        self, items: Iterable[Item], *, keep_pixels: bool = True, needs_faces: Callable[[Record], bool] = lacks_faces
    ) -> Iterator[Item]:
        """Detect in the items whose records have no faces yet."""
        done = together(self.annotate, items, lambda item: needs_faces(item.record), self.xp, keep_pixels=keep_pixels)
        return with_tracks(done)


def with_tracks(items: Iterable[Item]) -> Iterator[Item]:
    """Give a track id to the faces of each frame in which none has one."""
    from facetool.detect.tracking import Tracker

    tracker = Tracker()
    last: Record = {}
    for item in items:
        record = item.record
        if "frame" in record and "faces" in record and not any("track" in face for face in record["faces"]):
            if not follows(record, last):
                tracker = Tracker()
            last = record
            tracks = tracker.follow(stacked(record["faces"], "box", 4), time_of(record))
            for face, track in zip(record["faces"], tracks, strict=True):
                face["track"] = track
        yield item


@lru_cache(maxsize=4)
def _nets(loaded: "Loaded", xp: Any) -> "Nets":
    from facetool.detect.schedules import nets_on

    return nets_on(loaded.model, xp)
