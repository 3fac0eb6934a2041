"""`--resume`: a hidden file beside the output notes each input as it is finished, so that a later run can skip it."""

import hashlib
import json
import logging
import os
from collections.abc import Generator, Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

from facetool.errors import FacetoolError, UsageError
from facetool.files import stamp
from facetool.io import suffixes
from facetool.io.records import read_records, to_json
from facetool.io.schema import Record
from facetool.pipeline.item import Item

_KEY = 32  # characters at the start of a line
_log = logging.getLogger(__name__)


class Journal:
    """An input is finished if it, the options and the files that were written for it are as they were then.

    A line holds a key, and then a record with its files or, for a clip that is whole, null.
    """

    def __init__(self, command: str, options: object, *, resume: bool) -> None:
        self._command, self._options, self._resume = command, _digest([command, options]), resume
        self._path: Path | None = None
        self._adopted: set[str] = set()  # the keys of what an earlier output held
        self._in_folder, self._family, self._keys = False, "", dict[Item, tuple[str, str]]()

    def restored(self, items: Iterable[Item], outputs: dict[Path, bool]) -> Iterator[Item]:
        """The items, of which the finished ones are marked `done` and have their records back.

        `outputs` says of each whether it is a folder.
        """
        self._place(outputs)
        if self._path is None:
            yield from items
            return
        with self._path.open("rb") if self._resume and self._path.exists() else open(os.devnull, "rb") as file:  # noqa: PTH123
            places = _places(file)
            earlier = self._earlier_output(list(outputs)) if self._resume else {}
            for item in items:
                source = item.record["source"], stamp(item.path)
                key, clip = self._keys[item] = _digest([item.record, source]), _digest(source)
                if key in places and ("frame" not in item.record or clip in places):  # a clip is skipped only whole
                    file.seek(places[key])
                    record, written = json.loads(file.readline())
                    if all(stamp(path) == then for path, then in written.items()):
                        item.record, item.done, item.written = record, True, frozenset(written)
                elif found := earlier.get(to_json(item.record)):
                    item.record, item.done = json.loads(found), True
                    self._adopted.add(key)
                yield item

    def noting(self, items: Iterable[Item]) -> Generator[Item, None, None]:
        """The finished items. Without `--resume`, the journal is removed once there is nothing to resume."""
        file, clip, ended, skipped = None, None, False, 0
        try:
            for item in items:
                key, source = self._keys.pop(item, ("", ""))
                if clip and clip != source:
                    file, clip = self._append(file, clip.encode() + b"null"), None
                if key and (item.is_open or key in self._adopted):
                    written = {str(path): stamp(path) for paths in item.targets.values() for path in paths}
                    file = self._append(file, key.encode() + to_json([item.record, written]))
                clip = source if key and "frame" in item.record and not item.failed else None
                skipped += item.done
                yield item
            if self._resume:
                _log.info("%d were already done", skipped)
            file, ended = self._append(file, clip.encode() + b"null") if clip else file, True
        finally:
            if file and self._path:
                file.close()
                if not self._resume and (ended or not self._in_folder):
                    self._path.unlink(missing_ok=True)

    def _place(self, outputs: dict[Path, bool]) -> None:
        if not outputs or any(path.suffix.lower() in suffixes.WRITTEN_VIDEOS for path in outputs):
            if self._resume:
                raise UsageError("--resume needs -o, with a file of records or a folder")
            return
        first, self._in_folder = next(iter(outputs.items()))
        self._family = f".facetool-{self._command}-{_digest(first.name)[:6]}"
        name = f"{self._family}-{self._options[:12]}.resume"
        self._path = first / name if self._in_folder else first.with_name(name)
        if first.exists() and not (first.is_dir() or first.is_file()):  # such as /dev/null
            self._path = None

    def _earlier_output(self, outputs: Sequence[Path]) -> dict[bytes, bytes]:
        """With no journal, a file of records is trusted as Make would trust it: for the images that are older."""
        if len(outputs) > 1 or outputs[0].suffix.lower() not in suffixes.RECORDS or not (written := stamp(outputs[0])):
            return {}
        if any(outputs[0].parent.glob(f"{self._family}-*")):
            return {}
        _log.warning("%s has no journal, so it is taken to have been made with these options", outputs[0])

        def is_current(record: Record) -> bool:
            with suppress(OSError):  # unlike its time of change, this one moves when an older file takes its place
                return Path(record["source"]).stat().st_ctime_ns < written[0] and self._command in record.get(
                    "stages", ()
                )
            return False

        return {
            to_json({field: record[field] for field in ("schema", "source", "name")}): to_json(record)
            for record in read_records(outputs[0])
            if not {"error", "frame"} & record.keys() and is_current(record)
        }

    def _append(self, file: BinaryIO | None, line: bytes) -> BinaryIO | None:
        """A line starts with its break, which ends any that a kill has cut short."""
        assert self._path
        try:
            if file is None:
                self._path.parent.mkdir(parents=True, exist_ok=True)
                file = os.fdopen(os.open(self._path, os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o600), "ab", 0)
            file.write(b"\n" + line)
        except OSError as error:
            if self._resume:
                raise FacetoolError(f"cannot write {self._path}: {error.strerror}") from error
        return file


def _places(file: BinaryIO) -> dict[str, int]:
    """Where the record of each whole line starts."""
    places, start = {}, 0
    for line in file:
        with suppress(ValueError):
            json.loads(line[_KEY:])
            places[line[:_KEY].decode()] = start + _KEY
        start += len(line)
    return places


def _digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value, default=str).encode()).hexdigest()[:_KEY]
