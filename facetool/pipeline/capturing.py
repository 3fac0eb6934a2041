"""The track stage. One pass over the clip finds the landmarks and keeps each face's crop on disk for the dense fit."""

import os
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from facetool.compute.backend import Array, namespace
from facetool.errors import InputError, UsageError
from facetool.io.schema import Face, Record
from facetool.io.spool import array_spool
from facetool.models.registry import Loaded
from facetool.pipeline.alignment import Aligner
from facetool.pipeline.batch import describe, progress
from facetool.pipeline.following import LOST
from facetool.pipeline.inputs import Inputs
from facetool.pipeline.item import Item
from facetool.pipeline.selection import Selector
from facetool.pipeline.tracks import fingerprint
from facetool.reenact.capture import capture
from facetool.reenact.scene import Sighting
from facetool.reenact.track import Track

_CUT = 0.6  # radii that the landmarks move between frames


@dataclass(frozen=True)
class Capturer:
    loaded: Loaded
    selector: Selector
    focal: float | None = None
    dense: bool = True
    backend: str = "cpu"

    def track_file(self, path: Path, aligner: Aligner) -> Track:
        """Of a video or a photo. Whatever is wrong with it is raised."""

        def whole(item: Item) -> Item:
            if item.failed:
                raise InputError(f"{path}: {item.record['error']}")
            return item

        return self.track(map(whole, progress(aligner.run(Inputs([os.fspath(path)]).items()), None, "frames")))

    def track(self, items: Iterable[Item]) -> Track:
        """Of the frames of one clip, or of one photo. They come with their landmarks and their pixels."""
        chooser, first = Chooser(self.selector), None
        seen: list[tuple[int, float, Sighting | None]] = []
        crops: dict[int, Callable[[], Array]] = {}
        with array_spool() as store:
            for item in items:
                record, first = item.record, first or item
                if item.failed:
                    raise InputError("no track was written")
                if seen and not (item.path == first.path and record.get("frame", -1) > seen[-1][0]):
                    raise UsageError("a track is of one video, in order, or of one photo")
                if sighting := chooser.sighting(item):
                    crops[len(seen)] = store(sighting.pixels)
                seen.append(
                    (record.get("frame", 0), record.get("time", 0), sighting and replace(sighting, pixels=np.empty(0)))
                )
                item.release()
            frames, times, sightings = zip(*seen, strict=True)
            if first is None or not any(sightings):
                raise InputError(
                    f"{first and first.record['source']}: it shows no face to track (--face {self.selector.text})"
                )

            def sighting_at(index: int) -> Sighting:
                return replace(sightings[index], pixels=crops[index]())

            landmarks = np.array([one.in_frame if one else np.zeros((68, 2)) for one in sightings], np.float32)
            quality, size = (
                np.array([one.confidence if one else 0 for one in sightings]),
                (first.record["width"], first.record["height"]),
            )
            solved = capture(
                self.loaded.model, sighting_at, landmarks, quality, np.array(times, float), _shots(landmarks), size,
                self.focal, dense=self.dense, xp=namespace(self.backend),
                watch=lambda runs, count: progress(runs, count, "runs of frames"),
            )  # fmt: skip
        clip = (
            first.record["source"],
            fingerprint(Path(first.path)),
            self.loaded.name,
            self.loaded.digest,
            "frame" in first.record,
        )
        return Track(*clip, *size, frames=np.array(frames), times=np.array(times, float), landmarks=landmarks, **solved)


def _shots(landmarks: Array) -> Array:
    """A new one begins where the face jumps or comes back."""
    moves = np.linalg.norm(np.diff(landmarks, axis=0), axis=2).mean(axis=1)
    return np.concatenate([[0], (moves > _CUT * np.sqrt(landmarks[1:].var(axis=1).sum(axis=1))).cumsum()])


class Chooser:
    """Stays with one person. When that track id ends, it does not turn to someone who was seen beside them."""

    def __init__(self, selector: Selector) -> None:
        self._selector, self._track, self._others = selector, None, set[int]()

    def sighting(self, item: Item) -> Sighting | None:
        if (face := self._face(item.record)) is None:
            return None
        landmarks = face["landmarks"]
        if len(landmarks["points"]) != 68:
            raise InputError(f"tracking needs the 68 landmarks of ibug68, not {len(landmarks['points'])}")
        if not np.ptp(landmarks["points"], axis=0).min() >= 4:
            raise InputError(f"{describe(item.record)}: its landmarks have no extent")
        return Sighting.of(item.picture().opaque(), np.array(landmarks["points"], float), landmarks.get("quality", 1))

    def _face(self, record: Record) -> Face | None:
        good = [face for face in record["faces"] if "landmarks" in face and face["landmarks"].get("quality", 1) >= LOST]
        same = [face for face in good if self._track is not None and face.get("track") == self._track]
        chosen = same or self._selector({"faces": [face for face in good if face.get("track") not in self._others]})
        if not chosen:
            return None
        self._track = chosen[0].get("track")
        self._others.update(face["track"] for face in good if "track" in face and face is not chosen[0])
        return chosen[0]
