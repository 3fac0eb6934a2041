"""The reenact stage: the target's frames with the source's expressions, matched by time."""

import itertools
import logging
import math
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from fractions import Fraction
from typing import TYPE_CHECKING, NamedTuple

import cv2
import numpy as np

from facetool.compute.backend import Array
from facetool.compute.threads import ordered_map
from facetool.errors import InputError
from facetool.io.schema import rounded
from facetool.pipeline.casting import Cast
from facetool.pipeline.footage import Footage
from facetool.pipeline.item import Item
from facetool.pipeline.tracks import face_of
from facetool.reenact.settings import Settings
from facetool.reenact.synthesis.driver import Beat, Driver
from facetool.reenact.synthesis.puppet import Cue, Puppet
from facetool.reenact.synthesis.target import trust_in
from facetool.reenact.track import Track

if TYPE_CHECKING:
    from facetool.io.sound import Sound

_log = logging.getLogger(__name__)


class Shot(NamedTuple):
    """One frame of the result."""

    item: Item  # of the target's frame
    pixels: Array
    start: Fraction
    end: Fraction


@dataclass(frozen=True)
class Reenactment:
    footage: Footage
    interval: float  # the usual seconds between its frames
    sound: "Sound | None"
    shots: Iterator[Shot]


def reenact(cast: Cast, settings: Settings, longest_side: float = math.inf) -> Reenactment:
    """A photo is shrunk to `longest_side`."""
    footage, target = cast.open_target(longest_side)
    puppet = Puppet.of(
        target, lambda at: zip(at, map(_pixels_of, footage.items(at)), strict=True), settings.chosen_regions
    )
    source = cast.open_source(target, pictures=settings.side_by_side)
    assert source.interval
    is_moving = len(footage.track.times) > 1
    interval = footage.track.interval if is_moving else source.interval
    whole = settings.duration if settings.duration < math.inf else np.ptp(footage.track.times) + interval
    held = whole if source.is_still else source.interval  # the source's last look
    driver = Driver(source.beats, held, target, settings.strength)
    sound = None if settings.sound == "none" else source.sound() if settings.sound == "source" else footage.sound()
    frames = footage.endless() if is_moving else _repeated(footage, interval)

    def shot(plan: tuple[Item, Beat, Cue | None, Fraction, Fraction]) -> Shot:
        item, beat, cue, start, end = plan
        own = item.picture().opaque()
        item.release()
        pixels = puppet.render(own, cue) if cue else own
        if settings.side_by_side:
            pixels = _beside(beat.frame.picture().opaque() if beat.frame else own, pixels)
        item.credit("reenact", model=cast.loaded.name, digest=cast.loaded.digest)
        return Shot(item, pixels, start, end)

    plans = _planned(footage.track, puppet, driver, frames, settings.duration)
    return Reenactment(footage, interval, sound, ordered_map(shot, plans))


def _planned(
    track: Track, puppet: Puppet, driver: Driver, frames: Iterator[tuple[int, float, Item]], duration: float
) -> Iterator[tuple[Item, Beat, Cue | None, Fraction, Fraction]]:
    trust, states, last = trust_in(track), Counter[str](), None
    for number, ((index, time, item), (_, end, _)) in enumerate(itertools.pairwise(frames)):
        if time > duration - 1e-4 or (beat := driver.at(time)) is None:
            break
        presence = float(trust[index] * beat.trust) if beat.performer else 0
        cue = last = puppet.cue(index, beat.look, presence, last) if presence > 0.01 else None
        hidden = "no face" if not track.states[index] else "face hidden" if trust[index] < 0.5 else None
        state = f"{hidden} in the target" if hidden else "no face in the source" if presence < 0.5 else "reenacted"
        states[state] += 1
        item.record["faces"] = [face_of(track, index)] if track.states[index] else []
        item.record["reenact"] = {"frame": number, "time": round(float(time), 6), "state": state}
        if cue:
            weights = rounded(cue.look[: len(track.expression_names)], 3)
            item.record["reenact"]["mouth"] = int(track.frames[puppet.mouths.donors[cue.mouths.argmax()].index])
            item.record["reenact"]["expression"] = dict(zip(track.expression_names.tolist(), weights, strict=True))
        if number == len(track.times) > 1:
            _log.warning("the target is shorter than the source, so its end plays back and forth")
        yield item, beat, cue, Fraction(time), Fraction(min(end, max(duration, time + 1e-3)))
    if not states["reenacted"]:
        raise InputError("no frame has a face in both the source and the target")
    for state, count in states.items():
        if state != "reenacted":
            _log.warning('%d of %d frames are left as they were: "%s"', count, states.total(), state)


def _repeated(photo: Footage, interval: float) -> Iterator[tuple[int, float, Item]]:
    return ((0, number * interval, item) for number, item in enumerate(photo.items(itertools.repeat(0))))


def _pixels_of(item: Item) -> Callable[[], Array]:
    return lambda: item.picture().opaque()


def _beside(source: Array, result: Array) -> Array:
    width = max(round(source.shape[1] * len(result) / len(source)), 1)
    shrinks = len(source) > len(result)
    return np.hstack(
        [cv2.resize(source, (width, len(result)), interpolation=cv2.INTER_AREA if shrinks else cv2.INTER_CUBIC), result]
    )
