"""Opens what the user names as a reenactment's source and target, and tracks whichever has no track yet."""

import io
import logging
import os
import sys
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import cast

from facetool.compute.backend import Array
from facetool.errors import InputError, ModelError, UsageError, naming
from facetool.files import reading
from facetool.io import suffixes
from facetool.io.npz import kind_of
from facetool.io.records import read_records
from facetool.io.schema import Record
from facetool.models import registry
from facetool.pipeline import driving
from facetool.pipeline.alignment import Aligner
from facetool.pipeline.capturing import Capturer
from facetool.pipeline.footage import Footage
from facetool.pipeline.selection import Selector
from facetool.pipeline.tracks import model_of, read_track
from facetool.reenact.synthesis.target import Target
from facetool.reenact.track import Track

Given = str | os.PathLike[str] | Track | Mapping[str, Array]
STANDARD_INPUT, CAMERA = "-", "camera:"
_TABLES = ".csv", ".tsv", ".txt"
_TEXT_LIKE = b"YUV4", b"nut/", b"RIFF"  # how some videos begin
_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Side:
    role: str  # "source" or "target"
    given: Given
    selector: Selector = Selector("largest")  # noqa: RUF009
    video: Path | None = None  # a track's clip, if it has moved
    root: Path = Path()  # from which a track's clip is found

    @property
    def name(self) -> str:
        if not isinstance(self.given, str | os.PathLike):
            return f"the {self.role}"
        return "standard input" if self.given == STANDARD_INPUT else os.fspath(self.given)

    @property
    def path(self) -> Path | None:
        is_file = isinstance(self.given, str | os.PathLike) and not self.is_live
        return Path(self.name) if is_file else None

    @property
    def is_live(self) -> bool:
        return isinstance(self.given, str) and (self.given == STANDARD_INPUT or self.given.startswith(CAMERA))

    @cached_property
    def form(self) -> str:
        """One of "track", "weights", "records", "table", "stream" and "picture", which may move."""
        if isinstance(self.given, Track | Mapping):
            return "track" if isinstance(self.given, Track) else "weights"
        if not isinstance(self.given, str | os.PathLike):
            raise UsageError(f"the {self.role} is a file or a track, not {type(self.given).__name__}")
        if self.path is None:
            return _form_of_input() if self.given == STANDARD_INPUT and self.role == "source" else "stream"
        if not self.path.is_file():
            cause = "it must be a file; pipe a stream to --source -" if self.path.exists() else "there is no such file"
            raise InputError(f"{self.name}: {cause}")
        if (suffix := self.path.suffix.lower()) == ".npz":
            with naming(self.path):
                return "records" if kind_of(self.path) == "records" else "track"
        return "records" if suffix in suffixes.RECORDS else "table" if suffix in _TABLES else "picture"

    @cached_property
    def records(self) -> list[Record]:
        records = list(read_records(self.path))
        for record in records:
            if "error" in record:
                raise InputError(f"{record['source']}: {record['error']}")
        if not records:
            raise InputError(f"{self.name}: there are no records")
        return records

    @cached_property
    def stored(self) -> Footage | None:
        """If it is a track."""
        if self.form != "track":
            return None
        with naming(self.name):
            track = self.given if isinstance(self.given, Track) else read_track(Path(self.name))
        return Footage(track, self.name, self.video or self.root / track.source, f"--{self.role}-video")

    @property
    def clip(self) -> Path | None:
        """That of a track or of records."""
        if self.form == "records":
            return self.video or self.root / self.records[0]["source"]
        return self.stored.path if self.stored else None


def _piped() -> io.BufferedReader:
    return cast(io.BufferedReader, sys.stdin.buffer)


def _form_of_input() -> str:
    if not (start := _piped().peek(8)[:8].removeprefix(b"\xef\xbb\xbf")):
        raise InputError("standard input is empty")
    is_text = start.isascii() and b"".join(start.split()).decode().isprintable() and start[:4] not in _TEXT_LIKE
    return "records" if start.startswith((b"{", b"[")) else "table" if is_text else "stream"


@dataclass(frozen=True)
class Cast:
    """Stored tracks are read and checked at once, and the rest when it is asked for."""

    source: Side
    target: Side
    model: str | os.PathLike[str] | None = None
    aligner: Aligner = field(default_factory=Aligner)
    fps: float | None = None  # of rows that state no time, and of a photo that they drive

    def __post_init__(self) -> None:
        if self.fps is not None and not 1 <= self.fps <= 240:
            raise UsageError(f"--fps runs from 1 to 240, not {self.fps}")
        if self.target.form not in ("track", "picture"):
            raise UsageError("--target is a video, a photo or a track")
        for side in self.source, self.target:
            if side.video and side.form not in ("track", "records"):
                raise UsageError(f"--{side.role}-video names the clip of a track, but {side.name} is not a track")
            try:
                _ = side.stored and model_of(side.stored.track, self._model_choice, "--model")
            except ModelError as error:
                raise ModelError(f"{side.name}: {error}") from error
        if self.target.stored:
            self.target.stored.check()

    @property
    def files(self) -> list[Path]:
        """Those that are read."""
        source, target = self.source, self.target
        return list(filter(None, (source.path or Path("/dev/stdin"), source.clip, target.path, target.clip)))

    @cached_property
    def loaded(self) -> registry.Loaded:
        return registry.load("face", self._model_choice)

    @property
    def _model_choice(self) -> str | os.PathLike[str] | None:
        return self.model or next((side.stored.track.model for side in (self.target, self.source) if side.stored), None)

    def open_target(self, longest_side: float) -> tuple[Footage, Target]:
        footage = replace(self._footage(self.target), longest_side=longest_side)
        return footage, Target.of(self.loaded.model, footage.shown, self.aligner.detector.xp)

    def open_source(self, target: Target, *, pictures: bool) -> driving.Source:
        side, performer = self.source, target.performer
        interval = 1 / self.fps if self.fps else target.track.interval
        if isinstance(side.given, Mapping):
            source = driving.from_weights(side.given, performer, interval)
        elif side.form == "records" and side.clip:
            source = driving.from_records(side.records, side.name, side.clip, performer, pictures=pictures)
        elif side.form == "table":
            with naming(side.name), reading():
                file = side.path.open("rb") if side.path else _piped()
            source = driving.from_table(file, side.name, performer, interval, whole=bool(side.path))
        elif side.form == "stream":
            stream = _piped() if side.given == STANDARD_INPUT else side.name
            source = driving.from_stream(stream, side.name, self.aligner, self._capturer(side))
        else:
            source = driving.from_footage(self._footage(side), self.loaded.model, pictures=pictures)
        return replace(source, interval=source.interval or interval)

    def _capturer(self, side: Side) -> Capturer:
        return Capturer(self.loaded, side.selector, backend=self.aligner.detector.backend)

    def _footage(self, side: Side) -> Footage:
        if side.stored:
            return side.stored
        _log.info("tracking the %s", side.role)
        return Footage(self._capturer(side).track_file(Path(side.name), self.aligner), side.name, Path(side.name), "")
