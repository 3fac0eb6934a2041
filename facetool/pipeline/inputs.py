"""Turns what the user names (images, folders, videos, record files, standard input) into items."""

import itertools
import json
import math
import os
import sys
import tempfile
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from io import BufferedReader
from pathlib import Path
from typing import cast

from facetool.errors import InputError
from facetool.files import identity
from facetool.io import suffixes
from facetool.io.file_list import is_file_list, read_file_list
from facetool.io.npz import kind_of
from facetool.io.records import read_records, to_json
from facetool.io.schema import Record, new_record
from facetool.pipeline.frames import FrameFinder, Span, frame_items
from facetool.pipeline.item import Item
from facetool.pipeline.journal import Journal
from facetool.pipeline.places import Places
from facetool.pipeline.scan import scan
from facetool.pipeline.shards import Shard

_STANDARD_INPUT = "-"


class Inputs(Places):
    """The inputs of one command, read once and in order."""

    def __init__(self, paths: Sequence[str], root: Path | None = None, span: Span = Span()) -> None:  # noqa: B008
        super().__init__(paths)
        self.paths = list(paths) or [_STANDARD_INPUT]
        self.shard, self.journal = Shard(), cast(Journal | None, None)
        self.count: int | None = None  # of items, where that is known beforehand
        self.root, self._span = root or Path(), span
        self._pending: Iterator[tuple[Record, Path]] = iter(())

    def includes(self, path: Path) -> bool:
        """To tell, any records still to come are read ahead."""
        if identity(path) and not isinstance(self._pending, _Spool):
            self._pending = _Spool(self._pending)
        return super().includes(path)

    def items(self, needs_pixels: Callable[[Record], bool] = lambda record: True) -> Iterator[Item]:
        """An item for each image and frame. A video is decoded only for the records that need pixels."""
        self._pending = self._remembered(self._listed())
        first = deque(itertools.islice(self._pending, 1))
        if not first:
            where = ", ".join(self.paths) if self.paths != [_STANDARD_INPUT] else "standard input"
            raise InputError(f"there are no images, videos or records in {where}")
        self._pending = self.shard.of(itertools.chain(_drained(first), self._pending))
        self.count = self.count and math.ceil(self.count / self.shard.count)
        items = self._items(needs_pixels)
        return self.journal.restored(items, self._written) if self.journal else items

    def _items(self, needs_pixels: Callable[[Record], bool]) -> Iterator[Item]:
        finder, entries, items = FrameFinder(), 0, 0
        while entry := next(self._pending, None):  # `includes` may replace the iterator
            item, entries = Item(*entry), entries + 1
            if item.failed or ("frame" not in item.record and not _is_video(item.path)):
                found: Iterator[Item] = iter([item])
            elif "frame" not in item.record:
                found = frame_items(item, self._span)
            else:
                wanted = self._span.holds(item.record["frame"], item.record.get("time", 0))
                found = iter([finder.attach(item) if needs_pixels(item.record) else item] if wanted else [])
            for item in found:
                items += 1
                yield item
        if entries and not items:
            raise InputError("no frame lies between --start and --end")

    def _listed(self) -> Iterator[tuple[Record, Path]]:
        """Folders are listed before anything is written, and records are read as they are needed."""
        parts: list[list[tuple[Record, Path]] | Iterator[tuple[Record, Path]]] = []
        for path in self.paths:
            if (listed := _files_listed_in(path)) is not None:
                entries = ((record, Path(record["source"])) for record in listed)
                parts.append([entry for entry in entries if not self._is_written(entry[1])])
            elif path == _STANDARD_INPUT or _holds_records(path):
                parts.append(self._recorded(None if path == _STANDARD_INPUT else Path(path)))
            else:
                is_folder = os.path.isdir(path)  # noqa: PTH112
                records = scan(path, self._passed_over) if is_folder else [new_record(path, Path(path).name)]
                for output in self._written if is_folder else ():
                    if output.is_dir() and output.is_relative_to(Path(path).resolve()):
                        self._spare(Path(record["source"]) for record in scan(str(output)))
                parts.append([(record, Path(record["source"])) for record in records])
        lists = [part for part in parts if isinstance(part, list) and not any(_is_video(path) for _, path in part)]
        self.count = sum(map(len, lists)) if len(lists) == len(parts) else None
        return itertools.chain(*(_drained(deque(part)) if isinstance(part, list) else part for part in parts))

    def _recorded(self, file: Path | None) -> Iterator[tuple[Record, Path]]:
        for record in _records_in(file):
            path = self.root / record["source"]
            # The command that scanned the folder could not know that an output folder lies within it.
            scanned = list(path.parents)[: len(Path(record["name"]).parts) - 1] if self._passed_over else []
            if not any(identity(folder) in self._passed_over for folder in scanned):
                yield record, path
            else:
                self._spare([path])

    def _remembered(self, entries: Iterator[tuple[Record, Path]]) -> Iterator[tuple[Record, Path]]:
        for record, path in entries:
            self._sources.add(identity(path))
            yield record, path


class _Spool(Iterator[tuple[Record, Path]]):
    """Entries read to their end at once, and kept on disk so that memory stays flat."""

    def __init__(self, entries: Iterator[tuple[Record, Path]]) -> None:
        self._file = tempfile.SpooledTemporaryFile(16 << 20)  # noqa: SIM115
        for record, path in entries:
            self._file.write(to_json([record, str(path)]) + b"\n")
        self._file.seek(0)

    def __next__(self) -> tuple[Record, Path]:
        if self._file.closed or not (line := self._file.readline()):
            self._file.close()
            raise StopIteration
        record, path = json.loads(line)
        return record, Path(path)


def _drained(entries: deque[tuple[Record, Path]]) -> Iterator[tuple[Record, Path]]:
    """It lets go of each record, which the stages are about to fill."""
    while entries:
        yield entries.popleft()


def _files_listed_in(name: str) -> list[Record] | None:
    """If it is standard input or a .txt file, and lists paths."""
    if name == _STANDARD_INPUT:
        stream = cast(BufferedReader, sys.stdin.buffer)
        return read_file_list(stream) if is_file_list(stream) else None
    with suppress(OSError):
        if name.lower().endswith((".txt", ".lst")):
            with Path(name).open("rb") as file:
                return read_file_list(file) if is_file_list(file) else None
    return None


def _records_in(file: Path | None) -> Iterator[Record]:
    """A track is read as the records that its command gave."""
    with suppress(InputError):  # which `read_records` then reports
        if file and file.suffix.lower() == ".npz" and kind_of(file) == "track":
            from facetool.pipeline.tracks import read_track, records_of

            try:
                return records_of(read_track(file), file)
            except InputError as error:
                return iter([new_record(str(file), file.name, error=str(error))])
    return read_records(file)


def _is_video(path: Path) -> bool:
    return path.suffix.lower() in suffixes.VIDEOS


def _holds_records(name: str) -> bool:
    path = Path(name)
    with suppress(OSError):
        if path.suffix.lower() in suffixes.MEDIA or path.is_dir():
            return False
        if path.suffix.lower() in suffixes.RECORDS or (path.exists() and not path.is_file()):  # as in <(command)
            return True
        with path.open("rb") as file:
            return file.read(64).lstrip(b"\xef\xbb\xbf \t\r\n").startswith((b"{", b"["))
    return False
