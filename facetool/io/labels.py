"""Reads labelled faces: WIDER FACE's text lists, JSON that maps images to faces, or records."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from facetool.errors import InputError, naming
from facetool.files import MOST_TEXT, check_length, reading
from facetool.io import suffixes
from facetool.io.records import parse_json, read_records
from facetool.io.schema import Face, Record, check_record, new_record

_WIDER_INVALID = 7  # the column that marks a face as one to pass over


def read_labels(path: Path) -> list[Record]:
    """A record for each labelled image. The first fault raises an InputError that names the file."""
    with naming(path):
        records = _read(path)
        if not records:
            raise InputError("it lists no images")
    for record in records:
        if "error" in record or "faces" not in record:
            cause = record.get("error", 'its record has no "faces"')
            place = path if record["source"] == str(path) else f"{path}: {record['source']}"
            raise InputError(f"{place}: {cause}")
    return records


def _read(path: Path) -> list[Record]:
    suffix = path.suffix.lower()
    if suffix not in (".json", ".txt"):
        return list(read_records(path))
    check_length(path, MOST_TEXT)
    with reading():
        text = path.read_text("utf-8-sig")
    if suffix == ".txt":
        return list(_wider_list(text))
    mapping = parse_json(text)
    if not isinstance(mapping, dict) or "source" in mapping:
        return list(read_records(path))
    return [_labelled(name, faces, name) for name, faces in mapping.items()]


def _labelled(name: str, faces: Any, place: str) -> Record:
    name = name.replace("\\", "/")
    record = new_record(name, name, faces=faces)
    with naming(place):
        check_record(record)
    return record


def _wider_list(text: str) -> Iterator[Record]:
    """An image's path, the number of its faces, and a line for each: x, y, width, height and attributes."""
    lines = [(number, line.strip()) for number, line in enumerate(text.split("\n"), 1) if line.strip()][::-1]
    while lines:
        number, name = lines.pop()
        if Path(name).suffix.lower() not in suffixes.IMAGES:
            raise InputError(f"line {number}: expected the path of an image, not {name[:40]!r}")
        if not lines or not (lines[-1][1].isdecimal() and len(lines[-1][1]) < 9):
            raise InputError(f"line {lines[-1][0] if lines else number}: expected the number of faces in {name}")
        count = int(lines.pop()[1])
        if count > len(lines):
            raise InputError(f"line {number}: {name} has {count} faces, but the file ends after {len(lines)}")
        if count == 0 and lines and set(lines[-1][1].split()) == {"0"}:  # WIDER pads with a line of zeros
            lines.pop()
        yield _labelled(name, [_wider_face(*lines.pop()) for _ in range(count)], f"line {number}")


def _wider_face(number: int, line: str) -> Face:
    try:
        values = [float(word) for word in line.split()]
    except ValueError:
        values = []
    if len(values) not in (4, 10, 14) or not all(abs(value) < 1e8 for value in values):
        raise InputError(
            f"line {number}: expected x, y, width and height, alone or with WIDER's 6 attributes or with "
            f"5 keypoints, not {line[:40]!r}"
        )
    x, y, width, height = values[:4]
    face: Face = {"box": [x, y, x + max(width, 0), y + max(height, 0)]}
    if len(values) == 14:
        face["keypoints"] = [values[index : index + 2] for index in range(4, 14, 2)]
    if min(width, height) <= 0 or (len(values) == 10 and values[_WIDER_INVALID]):
        face["ignore"] = True
    return face
