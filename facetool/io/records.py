"""Reads and writes records: JSON Lines, one JSON array, or NPZ."""

import io
import itertools
import json
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, BinaryIO, NoReturn, TextIO

import numpy as np

from facetool.errors import FacetoolError, InputError, UsageError
from facetool.files import MOST_TEXT, atomic_write, reading
from facetool.io.npz import kind_of, read_npz, write_npz
from facetool.io.schema import SCHEMA, Face, Record, check_record, new_record, stacked

_NPZ_KIND, _NPZ_VERSION = "records", 1
_STACKED = {"box": ("boxes", (4,)), "score": ("scores", ()), "keypoints": ("keypoints", (5, 2))}


def read_records(path: Path | None) -> Iterator[Record]:
    """The records of a file or of standard input, with an error record in place of each bad one."""
    source = str(path or "standard input")
    try:
        for place, value in _from_npz(path) if path and path.suffix.lower() == ".npz" else _from_text(path):
            try:
                check_record(_raise_or_return(value))
            except InputError as error:
                yield new_record(source, Path(source).name, error=f"{place}: {error}")
            else:
                yield {"schema": SCHEMA, "source": "", "name": Path(value["source"]).name} | value
    except InputError as error:
        yield new_record(source, Path(source).name, error=str(error))


def write_records(records: Iterable[Record], path: Path | None, suffix: str = ".jsonl") -> None:
    """Write in the format that the suffix names, or JSON Lines; with no path, to standard output."""
    if path and suffix == ".npz":
        arrays = _to_arrays(list(records))
        with suppress(InputError):  # only now, since an earlier command of the pipe may have written it
            if (kind := kind_of(path)) != _NPZ_KIND:
                raise UsageError(f"{path} holds {kind}, not records; write them somewhere else")
        write_npz(path, _NPZ_KIND, _NPZ_VERSION, arrays)
        return
    with open_output(path) as file:
        if suffix == ".json":
            file.write(b"[")
            for index, record in enumerate(records):
                file.write((b",\n" if index else b"\n") + to_json(record))
            file.write(b"\n]\n")
        else:
            for record in records:
                file.write(to_json(record) + b"\n")
                file.flush()  # the next command of a pipe starts on it at once


@contextmanager
def open_output(path: Path | None) -> Iterator[BinaryIO]:
    """A file that is written atomically or, with no path, standard output."""
    if path:
        with atomic_write(path) as file:
            yield file
        return
    try:
        yield sys.stdout.buffer
        sys.stdout.buffer.flush()
    except BrokenPipeError:
        raise
    except OSError as error:
        raise FacetoolError(f"cannot write to standard output: {error.strerror}") from error


def to_json(value: Any) -> bytes:
    """UTF-8 JSON. The bytes of a file name that is not UTF-8 become escapes that read back."""
    return json.dumps(value, ensure_ascii=False).encode(errors="backslashreplace")


def parse_json(text: str | bytes, first_line: int = 1) -> Any:
    try:
        return json.loads(text, parse_constant=_refuse_constant)
    except json.JSONDecodeError as error:
        line = f" on line {first_line + error.lineno - 1}" if error.lineno > 1 else ""
        raise InputError(f"malformed JSON{line} at column {error.colno}: {error.msg}") from error
    except RecursionError as error:
        raise InputError("the JSON is nested too deeply") from error
    except ValueError as error:
        raise InputError(f"malformed JSON: {error}") from error


def _refuse_constant(name: str) -> NoReturn:
    raise ValueError(f"{name} is not a number")


def _raise_or_return(value: Any) -> Any:
    if isinstance(value, InputError):
        raise value
    return value


def _from_text(path: Path | None) -> Iterator[tuple[str, Any]]:
    """Each value with where it stands. One that cannot be parsed is given as its InputError."""
    with reading(), io.TextIOWrapper(path.open("rb") if path else sys.stdin.buffer, "utf-8-sig") as file:
        for line, text in _json_texts(file):
            try:
                value = parse_json(text.rstrip(), line)
            except InputError as error:
                value = error
            if isinstance(value, list):
                yield from ((f"record {number} of the array", item) for number, item in enumerate(value, 1))
            else:
                yield f"line {line}", value


def _json_texts(file: TextIO) -> Iterator[tuple[int, str]]:
    """Each JSON value's first line and text: a line, an object indented as by jq, or the file's one array."""
    lines = ((n, line) for n, line in enumerate(iter(lambda: file.readline(MOST_TEXT + 1), ""), 1) if line.strip())
    for index, (number, text) in enumerate(lines):
        if index == 0 and text.lstrip().startswith("[") and not text.rstrip().endswith("]"):
            text += file.read(MOST_TEXT)
        elif text.strip() == "{":
            for _, line in lines:
                text += line
                if line.startswith("}") or len(text) > MOST_TEXT:
                    break
        if len(text) > MOST_TEXT:
            raise InputError(f"line {number}: the JSON is over {MOST_TEXT >> 20} MiB; use JSON Lines")
        yield number, text


def _to_arrays(records: list[Record]) -> dict[str, Any]:
    faces = [face for record in records for face in record.get("faces", ())]
    points = [face.get("landmarks", {}) for face in faces]
    counts = {len(landmarks["points"]) for landmarks in points if landmarks}
    arrays = {name: stacked(faces, field, *shape) for field, (name, shape) in _STACKED.items()}
    if len(counts) == 1:  # mixed mark-ups stay in the JSON
        arrays["landmarks"] = stacked(points, "points", *counts, 2)

    def rest(face: Face) -> Face:
        if "landmarks" in face and "landmarks" in arrays:
            face = face | {"landmarks": face["landmarks"] | {"points": None}}
        return {key: value for key, value in face.items() if key not in _STACKED}

    others = [
        record | {"faces": list(map(rest, record["faces"]))} if "faces" in record else record for record in records
    ]
    offsets = np.cumsum([0, *(len(record.get("faces", ())) for record in records)])
    return {"offsets": offsets, **arrays, "records": np.frombuffer(to_json(others), np.uint8)}


def _from_npz(path: Path) -> Iterator[tuple[str, Any]]:
    arrays = read_npz(path, _NPZ_KIND, _NPZ_VERSION)
    try:
        records, offsets = parse_json(arrays["records"].tobytes()), itertools.pairwise(arrays["offsets"])
        for number, (record, rows) in enumerate(zip(records, offsets, strict=True), 1):
            for index, (rest, row) in enumerate(zip(record.get("faces", ()), range(*rows), strict=True)):
                values = {field: arrays[name][row] for field, (name, _) in _STACKED.items()}
                present = {field: value.tolist() for field, value in values.items() if not np.isnan(value).all()}
                if "landmarks" in rest and "landmarks" in arrays:
                    rest["landmarks"]["points"] = arrays["landmarks"][row].tolist()
                record["faces"][index] = present | rest
            yield f"record {number}", record
    except (LookupError, TypeError, ValueError, AttributeError) as error:
        raise InputError("its arrays do not match its records") from error
