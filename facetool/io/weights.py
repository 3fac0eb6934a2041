"""Reads a CSV table of expression weights: a column for each unit that moves, and perhaps one for the time."""

import csv
import itertools
import logging
import math
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from facetool.compute.backend import Array
from facetool.errors import InputError

_log = logging.getLogger(__name__)


class Row(NamedTuple):
    place: str
    time: float | None
    weights: Array | None  # None where the row has no face
    measured: bool  # by `track`, so that the face at rest has weights too


def read_weights(lines: Iterable[str], units: Sequence[str]) -> Iterator[Row]:
    """Cells are parted by commas, semicolons or tabs. In a column's name, only letters and digits count."""
    numbered = enumerate(lines, 1)
    start, first = next(((number, line) for number, line in numbered if line.strip(" ,;\t\r\n")), (0, ""))
    table = csv.reader(itertools.chain([first], (line for _, line in numbered)), delimiter=max(",;\t", key=first.count))
    try:
        header = [name.strip() for name in next(table, [])]
        names, known = list(map(_plain, header)), list(map(_plain, units))
        _check_header(header, names, [*known, "time"], units)
        columns = {known.index(name): column for column, name in enumerate(names) if name in known}
        for cells in table:
            place, cells = f"line {start - 1 + table.line_num}", [cell.strip() for cell in cells]
            if not any(cells):
                continue
            if len(cells) < len(header) or any(cells[len(header) :]):
                raise InputError(f"{place} has {len(cells)} cells, but there are {len(header)} columns")
            weights = np.zeros(len(units), np.float32) if any(cells[column] for column in columns.values()) else None
            if weights is not None:
                weights[list(columns)] = [_number(cells[column], header[column], place) for column in columns.values()]
            time = _number(cells[names.index("time")], "time", place) if "time" in names else None
            yield Row(place, time, weights, "state" in names)
    except csv.Error as error:
        raise InputError(f"line {start - 1 + table.line_num}: {error}") from error


def _plain(name: str) -> str:
    return "".join(filter(str.isalnum, name)).casefold()


def _check_header(header: list[str], names: list[str], known: list[str], units: Sequence[str]) -> None:
    if not set(names) & set(known[:-1]):
        raise InputError(f"its first line names no unit of the face model, such as {units[len(units) // 2]}")
    if twice := [name for name in known if names.count(name) > 1]:
        raise InputError(f"it has two columns named {twice[0]}")
    others = [name for name in header if name and _plain(name) not in known]
    if others and "state" not in names:
        _log.warning("these columns are not units of the face model, and are passed over: %s", ascii(others)[1:-1])


def _number(cell: str, column: str, place: str) -> float:
    try:
        value = float(cell.replace(",", "."))  # as spreadsheets that part cells by semicolons write it
    except ValueError:
        value = math.nan
    if not abs(value) < 1e9:
        raise InputError(f"{place}: {column} must be a number, not {cell[:40]!r}")
    return value
