"""What a record is: a JSON object for one image or video frame. Unknown fields are kept."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from facetool.compute.backend import Array
from facetool.errors import InputError

Record = dict[str, Any]
Face = dict[str, Any]
_DEEPEST = 64
SCHEMA = "facetool/1"
JSON_SCHEMA = Path(__file__).with_name("record.schema.json")
"""For other programs. Checking a record by it would take longer than detecting a face, so the rules are below too."""


def new_record(source: str, name: str, **fields: Any) -> Record:
    return {"schema": SCHEMA, "source": source, "name": name, **fields}


def follows(record: Record, last: Record) -> bool:
    """Whether it is a later frame of the same clip. `last` is a frame's record, or empty."""
    return record["source"] == last.get("source") and record["frame"] > last["frame"]


def time_of(record: Record) -> float:
    """A frame's time in seconds. One that states none is taken to come at 25 frames a second."""
    return record["time"] if "time" in record else record["frame"] / 25


def rounded(values: Array, decimals: int = 2) -> Any:
    """Nested lists of short numbers, for a record."""
    return (np.round(values.astype(np.float64), decimals) + 0.0).tolist()  # adding 0 turns -0.0 into 0.0


def stacked(faces: list[Face], field: str, *shape: int) -> Array:
    """One field of every face as an array, with NaN where a face lacks it."""
    missing = np.full(shape, np.nan)
    return np.array([face.get(field, missing) for face in faces], np.float64).reshape(len(faces), *shape)


def check_record(record: Any) -> None:
    """Raise an InputError unless every field that facetool reads has its stated form."""
    _check("record", record, "source", _RECORD_FIELDS)
    level = [record]
    for _ in range(_DEEPEST):
        level = [
            part for one in level for part in (one.values() if type(one) is dict else one) if type(part) in (dict, list)
        ]
        if not level:
            break
    else:
        raise InputError(f"it is nested over {_DEEPEST} levels deep")
    for face in record.get("faces", ()):
        check_face(face)


def check_face(face: Any) -> None:
    _check("face", face, "box", _FACE_FIELDS)


_Rule = tuple[str, Callable[[Any], bool]]


def _check(what: str, value: Any, required: str, rules: dict[str, _Rule]) -> None:
    if not isinstance(value, dict) or required not in value:
        raise InputError(f'a {what} must be a JSON object with "{required}"')
    for field, (form, holds) in rules.items():
        if field in value and not holds(value[field]):
            raise InputError(f'"{field}" must be {form}')


def _numbers(value: Any, *shape: int) -> bool:
    if not shape:
        return type(value) in (int, float) and abs(value) < 1e9
    return isinstance(value, list) and len(value) == shape[0] and all(_numbers(v, *shape[1:]) for v in value)


def are_points(value: Any) -> bool:
    return isinstance(value, list) and len(value) > 0 and _numbers(value, len(value), 2)


def _is_path(value: Any) -> bool:
    # The surrogates from DC80 on stand for the bytes of a name that is not UTF-8.
    return isinstance(value, str) and not any(
        c == "\0" or "\ud800" <= c < "\udc80" or "\udd00" <= c < "\ue000" for c in value
    )


_COUNT: _Rule = "a whole number from 0 up", lambda value: type(value) is int and 0 <= value < 2**53
_NUMBER: _Rule = "a number", _numbers
_NAMED_NUMBERS: _Rule = (
    "an object of numbers",
    lambda value: isinstance(value, dict) and all(map(_numbers, value.values())),
)
_RECORD_FIELDS: dict[str, _Rule] = {
    "schema": (f'"{SCHEMA}"; another one needs a newer facetool', lambda value: value == SCHEMA),
    "source": ("a path", _is_path),
    "name": ("a path", _is_path),
    "error": ("text", lambda value: isinstance(value, str)),
    "faces": ("a list", lambda value: isinstance(value, list)),
    "contours": (
        'a list of objects with "points", a list of [x, y]',
        lambda value: (
            isinstance(value, list) and all(isinstance(one, dict) and are_points(one.get("points")) for one in value)
        ),
    ),
    "capture": (
        'an object with "path" and "index"',
        lambda value: isinstance(value, dict) and _is_path(value.get("path")) and _COUNT[1](value.get("index")),
    ),
    "matte": (
        "an object of which each path is text",
        lambda value: isinstance(value, dict) and all(_is_path(value.get(key, "")) for key in ("alpha", "cutout")),
    ),
    "stages": ("an object", lambda value: isinstance(value, dict)),
    "width": _COUNT,
    "height": _COUNT,
    "frame": _COUNT,
    "time": _NUMBER,
    "weight": ("a number above 0", lambda value: _numbers(value) and value > 0),
}
_FACE_FIELDS: dict[str, _Rule] = {
    "box": ("[x0, y0, x1, y1] with x0 ≤ x1 and y0 ≤ y1", lambda v: _numbers(v, 4) and v[0] <= v[2] and v[1] <= v[3]),
    "keypoints": ("five [x, y] points", lambda value: _numbers(value, 5, 2)),
    "score": _NUMBER,
    "track": _COUNT,
    "landmarks": (
        'an object with "points", a list of [x, y], and with a number for any "quality"',
        lambda value: (
            isinstance(value, dict)
            and are_points(value.get("points"))
            and isinstance(value.get("scheme", ""), str)
            and _numbers(value.get("quality", 1))
        ),
    ),
    "pose": _NAMED_NUMBERS,
    "expression": _NAMED_NUMBERS,
    "crop": ("an object", lambda value: isinstance(value, dict)),
}
