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
from facetool.models import registry
from facetool.pipeline import driving
from facetool.pipeline.alignment import Aligner
from facetool.pipeline.capturing import Capturer
from facetool.pipeline.footage import Footage
from facetool.pipeline.selection import Selector
from facetool.pipeline.tracks import model_of, read_track
from facetool.reenact.synthesis.performance import Performer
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

    def stored(self, root: Path) -> Footage | None:
        """If it is a track."""
        track = self.given
        if self.path and self.path.suffix.lower() == ".npz":
            with naming(self.path):
                is_records = self.role == "source" and kind_of(self.path) == "records"
                track = track if is_records else read_track(self.path)
        if isinstance(track, Track):
            return Footage(track, self.name, self.video or root / track.source, f"--{self.role}-video")
        if self.video:
            raise UsageError(f"--{self.role}-video names the clip of a track, but {self.name} is not a track")
        return None


@dataclass(frozen=True)
class Cast:
    """Stored tracks are read and checked at once, and the rest when it is asked for."""

    source: Side
    target: Side
    model: str | os.PathLike[str] | None = None
    aligner: Aligner = field(default_factory=Aligner)
    root: Path = Path()
    fps: float | None = None  # of rows that state no time, and of a photo that they drive
    stored: dict[str, Footage] = field(default_factory=dict, init=False)

    def __post_init__(self) -> None:
        sides = self.source, self.target
        self.stored.update((side.role, footage) for side in sides if (footage := side.stored(self.root)))
        for side in sides:
            if side.path and not side.path.exists():
                raise InputError(f"{side.name}: there is no such file")
            if side.path and side.path.is_dir():
                raise UsageError(f"--{side.role} names one file, but {side.name} is a folder")
        if "target" in self.stored:
            self.stored["target"].check()
        elif not self.target.path or self.target.path.suffix.lower() in (*suffixes.RECORDS, *_TABLES):
            raise UsageError("--target is a video, a photo or a track")
        for footage in self.stored.values():
            try:
                model_of(footage.track, self._model_choice, "--model")
            except ModelError as error:
                raise ModelError(f"{footage.name}: {error}") from error

    @property
    def files(self) -> list[Path]:
        """Those that are read."""
        return [*filter(None, (self.source.path, self.target.path)), *(one.path for one in self.stored.values())]

    @cached_property
    def loaded(self) -> registry.Loaded:
        return registry.load("face", self._model_choice)

    @property
    def _model_choice(self) -> str | os.PathLike[str] | None:
        return self.model or next((footage.track.model for footage in self.stored.values()), None)

    def open_target(self, longest_side: float) -> tuple[Footage, Target]:
        footage = replace(self._footage(self.target), longest_side=longest_side)
        return footage, Target.of(self.loaded.model, footage.shown, self.aligner.detector.xp)

    def open_source(self, target: Target, *, pictures: bool) -> driving.Source:
        side, path = self.source, self.source.path
        by_rows = target.performer, 1 / self.fps if self.fps else target.track.interval
        suffix = path.suffix.lower() if path and "source" not in self.stored else ""
        if isinstance(side.given, Mapping):
            source = driving.from_weights(side.given, *by_rows)
        elif side.given == STANDARD_INPUT:
            source = self._piped(by_rows)
        elif side.is_live:
            source = driving.from_stream(side.name, side.name, self.aligner, self._capturer(side))
        elif path and suffix in _TABLES:
            with naming(path), reading():
                file = path.open("rb")
            source = driving.from_table(file, side.name, *by_rows, whole=True)
        elif suffix in suffixes.RECORDS:
            source = driving.from_records(read_records(path), side.name, self.root, *by_rows)
        else:
            source = driving.from_footage(self._footage(side), self.loaded.model, pictures=pictures)
        return replace(source, interval=source.interval or by_rows[1])

    def _piped(self, by_rows: tuple[Performer, float]) -> driving.Source:
        name, stream = self.source.name, cast(io.BufferedReader, sys.stdin.buffer)
        if not (start := stream.peek(8)[:8].removeprefix(b"\xef\xbb\xbf")):
            raise InputError(f"{name} is empty")
        if start.startswith((b"{", b"[")):
            return driving.from_records(read_records(None), name, self.root, *by_rows)
        if start.isascii() and start.replace(b"\t", b"").strip().decode().isprintable() and start[:4] not in _TEXT_LIKE:
            return driving.from_table(stream, name, *by_rows, whole=False)
        return driving.from_stream(stream, name, self.aligner, self._capturer(self.source))

    def _capturer(self, side: Side) -> Capturer:
        return Capturer(self.loaded, side.selector, backend=self.aligner.detector.backend)

    def _footage(self, side: Side) -> Footage:
        if side.role in self.stored:
            return self.stored[side.role]
        _log.info("tracking the %s", side.role)
        return Footage(self._capturer(side).track_file(Path(side.name), self.aligner), side.name, Path(side.name), "")
