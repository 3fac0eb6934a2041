"""What drives a reenactment: a track, a table of weights, records, or a stream."""

import io
import itertools
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO

import numpy as np

from facetool.compute.backend import Array, namespace
from facetool.errors import InputError, UsageError, naming
from facetool.files import reading
from facetool.io.schema import Record, new_record, time_of
from facetool.io.weights import Row, read_weights
from facetool.pipeline.alignment import Aligner
from facetool.pipeline.capturing import Capturer, Chooser
from facetool.pipeline.footage import Footage
from facetool.pipeline.frames import FrameFinder
from facetool.pipeline.item import Item
from facetool.reenact.face_model import FaceModel
from facetool.reenact.live import capture_live
from facetool.reenact.scene import Sighting
from facetool.reenact.synthesis.driver import Beat, beats_of, with_rest
from facetool.reenact.synthesis.performance import Performer

if TYPE_CHECKING:
    from facetool.io.sound import Sound

_LONGEST = 24 * 3600  # seconds


@dataclass(frozen=True)
class Source:
    beats: Iterator[Beat]  # each one's `frame` is its item, if there are pictures
    interval: float | None = None  # seconds between its frames, if it has any
    sound: Callable[[], "Sound | None"] = lambda: None
    is_still: bool = False


def from_footage(footage: Footage, model: FaceModel, *, pictures: bool) -> Source:
    beats = beats_of(model, footage.track)
    if pictures:
        beats = (beat._replace(frame=item) for beat, item in zip(beats, footage.items(), strict=True))
    return Source(beats, footage.track.interval, footage.sound, len(footage.track.times) == 1)


def from_table(file: BinaryIO, name: str, performer: Performer, interval: float, *, whole: bool) -> Source:
    def rows() -> Iterator[Row]:
        with reading(), io.TextIOWrapper(file, "utf-8-sig", newline="") as text:
            yield from read_weights(iter(lambda: text.readline(1 << 20), ""), performer.model.expression_names.tolist())

    return from_rows(rows(), name, performer, interval, whole=whole)


def from_weights(weights: Mapping[str, Array], performer: Performer, interval: float) -> Source:
    units = performer.model.expression_names.tolist()
    if unknown := set(weights) - {*units, "time"}:
        raise UsageError(f"{min(unknown)!r} is not a unit of the face model, such as {units[len(units) // 2]!r}")
    if len(lengths := set(map(len, weights.values()))) != 1:
        raise UsageError("the source's weights must be equally many for each unit")
    count = lengths.pop()
    table = np.array([weights.get(unit, np.zeros(count)) for unit in units]).T
    times = weights.get("time", [None] * count)
    rows = (Row(f"row {index}", times[index], table[index], False) for index in range(count))
    return from_rows(rows, "the source", performer, interval, whole=True)


def from_records(records: Sequence[Record], name: str, clip: Path, performer: Performer, *, pictures: bool) -> Source:
    """Those of `facetool track`, perhaps edited."""
    units, times = performer.model.expression_names.tolist(), [time_of(one) if "frame" in one else 0 for one in records]

    def row(number: int, record: Record) -> Row:
        expression = next((face["expression"] for face in record.get("faces", ()) if "expression" in face), None)
        weights = np.array([expression.get(unit, 0) for unit in units]) if expression else None
        return Row(f"record {number + 1}", times[number], weights, True)

    def item(record: Record) -> Item:
        found = finder.attach(Item(dict(record), clip)) if "frame" in record else Item(dict(record), clip)
        if found.failed:
            raise InputError(f"{clip}: {found.record['error']}; name the clip with --source-video")
        return found

    def sound() -> "Sound | None":
        from facetool.io.sound import read_sound

        frame = item(records[0]).frame
        return read_sound(frame.clip, frame.time) if frame else None

    interval, finder = (times[-1] - times[0]) / max(len(times) - 1, 1), FrameFinder()
    source = from_rows(itertools.starmap(row, enumerate(records)), name, performer, interval, whole=True)
    beats = source.beats
    if pictures:
        beats = (beat._replace(frame=item(record)) for beat, record in zip(beats, records, strict=True))
    return replace(source, beats=beats, interval=interval or None, sound=sound)


def from_rows(rows: Iterable[Row], name: str, performer: Performer, interval: float, *, whole: bool) -> Source:
    """Rows with no time are `interval` apart. Unless `whole`, each is read when it is needed."""
    low, high = performer.model.expression_limits
    slack, measured = (high - low) / 2, False

    def beats() -> Iterator[Beat]:
        nonlocal measured
        start, last = None, -np.inf
        with naming(name):
            for index, (place, time, weights, measured) in enumerate(rows):  # noqa: B007
                time = index * interval if time is None else time
                start = time if start is None else start
                if not last < time < start + _LONGEST:
                    raise InputError(f"{place}: the time is in seconds, must rise, and may span a day at most")
                last = time
                if weights is None:
                    yield Beat(time, None)
                    continue
                if (beyond := np.flatnonzero((weights < low - slack) | (weights > high + slack))).size:
                    unit, limits = (
                        performer.model.expression_names[beyond[0]],
                        f"{low[beyond[0]]:g} to {high[beyond[0]]:g}",
                    )
                    raise InputError(f"{place}: {unit} is {weights[beyond[0]]:g}, but it runs from {limits}")
                look = performer.plain(weights[None])[0]
                yield Beat(time, performer, look, 0 * look)
            if start is None:
                raise InputError("it has no rows of weights")

    if not whole:
        rest = beats()
        stream = itertools.chain([next(rest)], rest)
        return Source(with_rest(stream, whole=False) if measured else stream)
    found = list(beats())
    if not any(beat.performer for beat in found):
        raise InputError(f"{name}: it holds no expressions, as the records and tables of `facetool track` do")
    return Source(with_rest(found, whole=True) if measured else iter(found), is_still=len(found) == 1)


def from_stream(stream: io.BufferedReader | str, name: str, aligner: Aligner, capturer: Capturer) -> Source:
    from facetool.io.video_stream import read_stream

    with naming(name):
        frames, sound = read_stream(stream)
        first = next(frames)
    waiting: deque[Item] = deque()

    def sightings() -> Iterator[Sighting | None]:
        items = (
            Item(new_record(name, name, frame=frame.index, time=float(frame.time)), Path(name), frame)
            for frame in itertools.chain([first], frames)
        )
        chooser = Chooser(capturer.selector)
        for item in replace(aligner, smooth=False).run(items):
            if item.failed:
                raise InputError(item.record["error"])
            waiting.append(item)
            yield chooser.sighting(item)

    def beats() -> Iterator[Beat]:
        model, performer = capturer.loaded.model, None
        with naming(name):
            for fit in capture_live(model, sightings(), first.picture().size, namespace(capturer.backend)):
                beat = Beat((item := waiting.popleft()).record["time"], None, frame=item)
                if fit:
                    person, moment, sighting = fit
                    performer = performer or Performer.of(model, person.identity)
                    fitted = moment.rotation, moment.translation, moment.expression, sighting.in_frame
                    (look,) = performer.looks(person.camera, *(part[None] for part in fitted))
                    beat = beat._replace(performer=performer, look=look)
                yield beat

    return Source(with_rest(beats(), whole=False), float(1 / first.clip.format.rate), lambda: sound)
