"""Landmarks in video: each frame starts from the last, and the detector runs when a face is lost."""

import math
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from typing import TYPE_CHECKING

import numpy as np

from facetool.align.smoothing import REACH, smoothed
from facetool.compute.backend import Array
from facetool.geometry import transforms
from facetool.geometry.boxes import around, centres, sizes
from facetool.io.schema import Face, Record, follows, rounded, time_of
from facetool.pipeline.alignment import add_face, face_at
from facetool.pipeline.batch import guarded
from facetool.pipeline.detection import with_tracks
from facetool.pipeline.item import Item

if TYPE_CHECKING:
    from facetool.pipeline.alignment import Aligner

LOST = 0.4
"""The quality under which a fit is not built upon."""
_NEWCOMER_SECONDS = 1.0  # between searches for people who have come in
_MOST_WAITING = 32  # frames that wait for those after them


def followed(
    aligner: "Aligner", items: Iterable[Item], wanted: Callable[[Item], bool], keep_pixels: bool
) -> Iterator[Item]:
    """The items, with landmarks in the frames that are wanted."""
    fitted: set[Item] = set()

    def fit_frames() -> Iterator[Item]:
        follower, last = _Follower(aligner), None
        for item in items:
            if "frame" in item.record and wanted(item):
                follower = follower if last and follows(item.record, last) else _Follower(aligner)
                with guarded(item):
                    follower.fit(item)
                    fitted.add(item)
                last = item.record
            if not keep_pixels:
                item.release()
            yield item

    def smoothing(item: Item) -> bool:
        was_fitted = item in fitted
        fitted.discard(item)
        return was_fitted and aligner.smooth

    return _steadied(with_tracks(fit_frames()), smoothing)


def shape_of(face: Face) -> Array:
    return transforms.as_complex(np.array(face["landmarks"]["points"]))


class _Follower:
    """The faces of one clip."""

    def __init__(self, aligner: "Aligner") -> None:
        self._aligner = aligner
        self._held: list[tuple[Face, Array, Array]] = []  # each as it was detected, its shape then, and its last one
        self._next_search = -math.inf

    def fit(self, item: Item) -> None:
        aligner, record = self._aligner, item.record
        if aligner.start.given is not None:
            faces = self._carried_on(item) or [self._hold(aligner.fit_given(item))]
            add_face(record, faces[0])
        elif "faces" in record:
            self._fit_detected(item, aligner.selector(record))
        else:
            self._fit_bare(item)
        aligner.credit(item)

    def _fit_detected(self, item: Item, faces: list[Face]) -> None:
        carried = self._carried_on(item) if faces else []
        for face in faces:
            face.pop("landmarks", None)
            if same := face_at(face, carried):
                face["landmarks"] = same["landmarks"]
        self._aligner.fit_faces([(item, face) for face in faces if "landmarks" not in face])
        self._held = []
        for face in faces:
            self._hold(face)

    def _fit_bare(self, item: Item) -> None:
        record, before = item.record, len(self._held)
        faces = self._carried_on(item)
        if not faces or len(faces) < before or time_of(record) >= self._next_search:
            self._aligner.face_detector().annotate(item)
            new = [face for face in record["faces"] if not face_at(face, faces)]
            self._aligner.fit_faces([(item, face) for face in new])
            faces += map(self._hold, new)
            self._next_search = time_of(record) + _NEWCOMER_SECONDS * (len(faces) == len(self._held))
        record["faces"] = sorted(faces, key=lambda face: -face["score"])

    def _hold(self, face: Face) -> Face:
        if face["landmarks"]["quality"] >= LOST:
            kept: Face = {key: face[key] for key in ("box", "score", "keypoints") if key in face}
            self._held.append((kept, shape_of(face), shape_of(face)))
        return face

    def _carried_on(self, item: Item) -> list[Face]:
        """The held faces that are still there, with their boxes and keypoints moved along."""
        held, self._held = self._held, []
        faces: list[Face] = []
        starts = np.array([last for _, _, last in held], np.complex64)
        for (detected, then, _), landmarks in zip(
            held, self._aligner.landmarks([item] * len(held), starts, "previous"), strict=True
        ):
            face = detected | {"landmarks": landmarks}
            matrix = transforms.fit_similarity(transforms.as_points(then), np.array(landmarks["points"]))
            box = np.array(face["box"])
            face["box"] = rounded(
                around(transforms.apply(matrix, centres(box[None]))[0], sizes(box) * transforms.scale_of(matrix))
            )
            if "keypoints" in face:
                face["keypoints"] = rounded(transforms.apply(matrix, np.array(face["keypoints"])))
            if landmarks["quality"] >= LOST and not face_at(face, faces):
                self._held.append((detected, then, shape_of(face)))
                faces.append(face)
        return faces


def _steadied(items: Iterable[Item], smoothing: Callable[[Item], bool]) -> Iterator[Item]:
    """Each item is held back until the frames within reach after it have come."""
    window: deque[tuple[Record, dict[int, Array]]] = deque(maxlen=2 * _MOST_WAITING + 1)
    waiting: deque[Item] = deque()

    def released() -> Item:
        item = waiting.popleft()
        near = [
            (time_of(record), shapes)
            for record, shapes in window
            if abs(time_of(record) - time_of(item.record)) <= REACH
        ]
        for face in item.record["faces"]:
            if seen := [(time, shapes[face["track"]]) for time, shapes in near if face.get("track") in shapes]:
                times, shapes = map(np.array, zip(*seen, strict=True))
                if (own := np.flatnonzero(times == time_of(item.record))).size:
                    face["landmarks"]["points"] = rounded(transforms.as_points(smoothed(times, shapes, own[0])))
        return item

    for item in items:
        record, smooth = item.record, smoothing(item)
        if not (smooth and window and follows(record, window[-1][0])):
            while waiting:
                yield released()
            window.clear()
        if not smooth:
            yield item
            continue
        good = [
            face for face in record["faces"] if "track" in face and face.get("landmarks", {}).get("quality", 0) >= LOST
        ]
        window.append((record, {face["track"]: shape_of(face) for face in good}))
        waiting.append(item)
        while time_of(record) - time_of(waiting[0].record) > REACH or len(waiting) > _MOST_WAITING:
            yield released()
    while waiting:
        yield released()
