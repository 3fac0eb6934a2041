"""One side of a reenactment: a track, made now or earlier, together with the clip or photo that it is of."""

import itertools
import math
import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import cv2

from facetool.errors import InputError, naming
from facetool.io.images import read_image
from facetool.io.picture import Picture
from facetool.io.schema import new_record
from facetool.pipeline.frames import FrameFinder
from facetool.pipeline.item import Item
from facetool.pipeline.tracks import fingerprint
from facetool.reenact.track import Track

if TYPE_CHECKING:
    from facetool.io.sound import Sound
    from facetool.io.video import Clip


@dataclass(frozen=True, eq=False)
class Footage:
    track: Track
    name: str  # of the track, for messages
    path: Path
    flag: str  # that names a clip which has moved
    longest_side: float = math.inf  # to which a photo is shrunk

    def check(self) -> None:
        if not self.path.exists():
            raise InputError(f"{self.name} is the track of {self.path}, which is not there; name it with {self.flag}")
        with naming(self.path):
            found = fingerprint(self.path)
        if found != self.track.fingerprint:
            raise InputError(f"{self.name} is the track of another clip than {self.path}, or that has changed")

    @cached_property
    def clip(self) -> "Clip | None":
        """None for a photo."""
        item = next(self.items([0]))
        return item.frame.clip if item.frame else None

    @cached_property
    def shown(self) -> Track:
        """The track of the pictures as `items` gives them."""
        track = self.track
        scale = 1 if track.is_video else min(self.longest_side / max(track.width, track.height), 1)
        return track.scaled(scale) if scale < 1 else track

    @cached_property
    def _photo(self) -> Picture:
        with naming(self.path):
            photo = read_image(self.path)
        if photo.size != (self.track.width, self.track.height):
            raise InputError(f"{self.name} is not of the size of {self.path}")
        size = self.shown.width, self.shown.height
        return Picture(cv2.resize(photo.opaque(), size, interpolation=cv2.INTER_AREA), photo.profile)

    def sound(self) -> "Sound | None":
        from facetool.io.sound import read_sound

        return read_sound(self.clip, Fraction(self.track.times[0])) if self.clip else None

    def items(self, indices: Iterable[int] | None = None) -> Iterator[Item]:
        """For these frames of the track, in rising order."""
        self.check()
        track, finder = self.track, FrameFinder()
        for index in range(len(track.frames)) if indices is None else indices:
            when = {"frame": int(track.frames[index]), "time": float(track.times[index])} if track.is_video else {}
            record = new_record(os.fspath(self.path), self.path.name, **when, width=track.width, height=track.height)
            item = (
                finder.attach(Item(record, self.path))
                if track.is_video
                else Item(record, self.path, _picture=self._photo)
            )
            if item.failed:
                raise InputError(f"{self.path}: {record['error']}")
            yield item

    def endless(self, most_bytes: int = 200 << 20, most_seconds: float = 3) -> Iterator[tuple[int, float, Item]]:
        """A video's frames with their indices and times from 0. After its end, its last part plays back and forth."""
        times, tail = self.track.times - self.track.times[0], list[tuple[int, Item]]()
        room = most_bytes // (2 * self.track.width * self.track.height)
        first_kept = min(max(len(times) - room, int((times < times[-1] - most_seconds).sum())), len(times) - 2)
        for index, item in enumerate(self.items()):
            if index >= first_kept:
                tail.append((index, Item(dict(item.record), item.path, item.frame)))
            yield index, times[index], item
        time, interval = times[-1], self.track.interval
        for index, item in itertools.cycle(tail[-2:0:-1] + tail):
            time += interval
            yield index, time, Item(dict(item.record), item.path, item.frame)
