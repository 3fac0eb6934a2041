"""Landmark files: iBUG's .pts, IMM's .asf and dlib's XML."""

import math
import re
from collections.abc import Iterator
from pathlib import Path
from xml.etree import ElementTree

import numpy as np

from facetool.compute.backend import Array
from facetool.errors import InputError
from facetool.files import MOST_TEXT, check_length, reading
from facetool.io.records import parse_json
from facetool.io.schema import are_points

_MOST_BYTES = 16 << 20  # of a file of one shape
_COMMENT = re.compile(r"#(?![A-Z][A-Z/0]+[!?,;\s])")  # but a spreadsheet's #N/A is a fault
_Line = tuple[int, str]


def read_points(path: Path, image_size: tuple[int, int] | None = None) -> Array:
    """The (points, 2) of a .pts or .asf file, a JSON list, or a table of x and y. .asf needs the image's size."""
    check_length(path, _MOST_BYTES)
    with reading():
        text = path.read_text("utf-8-sig", "replace")  # only the numbers matter
    stripped = enumerate((line.strip() for line in text.split("\n")), 1)
    lines = [(number, line) for number, line in stripped if line.strip(",; \t") and not _COMMENT.match(line)]
    if not lines:
        raise InputError("it holds no points")
    if path.suffix.lower() == ".json":
        return _json(text)
    if path.suffix.lower() == ".pts":
        return _pts(lines) - 1  # as in MATLAB, the first pixel is 1
    if path.suffix.lower() == ".asf":
        assert image_size is not None
        return _asf(lines) * image_size
    header = _words(lines[0][1].lower())
    if "x" in header and "y" in header and len(lines) > 1:
        return _rows(lines[1:], (header.index("x"), header.index("y")), len(header))
    return _rows(lines, (0, 1), 2)


def pts_text(points: Array) -> bytes:
    rows = "".join(f"{x + 1:.3f} {y + 1:.3f}\n" for x, y in points)
    return f"version: 1\nn_points: {len(points)}\n{{\n{rows}}}\n".encode()


def read_dlib_xml(path: Path) -> Iterator[tuple[str, Array]]:
    """Each shape with the path of its image, as written. Parts are in the order of their names, as in dlib."""
    check_length(path, MOST_TEXT)
    try:
        with reading():
            root = ElementTree.parse(path).getroot()
    except (ElementTree.ParseError, LookupError, ValueError) as error:
        raise InputError(f"malformed XML: {error}") from error
    for image in root.iter("image"):
        name = image.get("file", "").replace("\\", "/")
        for box in image.iter("box"):
            parts = sorted(box.iter("part"), key=lambda part: _natural(part.get("name", "")))
            if parts and box.get("ignore") != "1":
                try:
                    yield name, _rows([(0, f"{part.get('x')} {part.get('y')}") for part in parts], (0, 1), 2)
                except InputError as error:
                    raise InputError(f"a part of {name} lacks a number for x or y") from error


def _natural(name: str) -> str:
    return name.zfill(12) if name.isdecimal() else name


def _json(text: str) -> Array:
    value = parse_json(text)
    if not are_points(points := value.get("points") if isinstance(value, dict) else value):
        raise InputError('expected a list of [x, y], or an object with such "points"')
    return np.array(points, float)


def _pts(lines: list[_Line]) -> Array:
    header = next((line for line in lines[:2] if line[1].startswith("n_points")), None)
    if header is None:
        raise InputError(f'line {lines[0][0]}: expected a header with "n_points:"')
    rows = [line for line in lines if line[0] > header[0] and line[1] not in ("{", "}")]
    return _counted((header[0], header[1].partition(":")[2].strip()), rows, (0, 1), 2)


def _asf(lines: list[_Line]) -> Array:
    """The count, a line for each point with x and y third and fourth, and the image's name."""
    return _counted(
        lines[0], [line for line in lines[1:] if line is not lines[-1] or line[1][-1].isdigit()], (2, 3), None
    )


def _counted(count: _Line, rows: list[_Line], columns: tuple[int, int], width: int | None) -> Array:
    if count[1] != str(len(rows)) or not rows:
        raise InputError(f"line {count[0]}: it states {count[1][:20]} points, but holds {len(rows)}")
    return _rows([(number, " ".join(line.split())) for number, line in rows], columns, width)


def _rows(lines: list[_Line], columns: tuple[int, int], width: int | None) -> Array:
    """A line may have no more than `width` values, if that is given."""
    points = []
    for number, line in lines:
        words = _words(line)
        try:
            x, y = (float(words[column]) for column in columns)
        except (ValueError, IndexError):
            x = y = math.nan
        if not (abs(x) < 1e9 and abs(y) < 1e9) or any(words[width or len(words) :]):
            raise InputError(f"line {number}: expected finite numbers for x and y, not {line[:40]!r}")
        points.append((x, y))
    return np.array(points).reshape(-1, 2)


def _words(line: str) -> list[str]:
    """With semicolons, tabs or spaces between the numbers, a comma within one is a spreadsheet's decimal point."""
    separator = next((mark for mark in (";", "\t", ", ", '","') if mark in line), None if " " in line else ",")
    return [word.strip('" ').replace(",", ".") for word in line.split(separator)]
