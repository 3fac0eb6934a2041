"""Files: atomic writes, which appear whole or not at all, and reads that fail with a plain message."""

import os
import unicodedata
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from facetool.errors import FacetoolError, InputError

MOST_TEXT = 256 << 20
"""The bytes of a text that is parsed whole."""


@contextmanager
def atomic_write(path: Path) -> Iterator[BinaryIO]:
    """Open a file that takes the place of `path` once the block ends without an exception.

    Missing folders are made. A device or a pipe, such as /dev/null, is written in place.
    """
    try:
        if path.exists() and not path.is_file():
            with path.open("wb") as file:
                yield file
        else:
            with _draft_of(path.resolve()) as file:
                yield file
    except BrokenPipeError:
        raise
    except OSError as error:
        raise FacetoolError(f"cannot write {path}: {error.strerror or error}") from error


@contextmanager
def _draft_of(path: Path) -> Iterator[BinaryIO]:
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".facetool-{os.urandom(8).hex()}.tmp")  # hidden, so that scans pass over it
    try:
        with draft.open("xb") as file:
            if path.exists():  # a private file stays private
                draft.chmod(path.stat().st_mode)
            yield file
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def identity(path: str | Path) -> tuple[int, int] | None:
    """What tells a file from every other under any of its names, or None if there is no such file."""
    try:
        status = os.stat(path)  # noqa: PTH116
    except OSError:
        return None
    return status.st_dev, status.st_ino


def stamp(path: str | Path) -> list[int] | None:
    """What changes when a file does: its time and its size, or None if there is no such file."""
    try:
        status = os.stat(path)  # noqa: PTH116
    except OSError:
        return None
    return [status.st_mtime_ns, status.st_size]


def stamps(path: str | Path) -> list[list[int] | None]:
    """Of a file, or of those in a folder."""
    inside = sorted(Path(path).rglob("[!.]*")) if os.path.isdir(path) else []  # noqa: PTH112
    return list(map(stamp, inside or [Path(path)]))


def check_length(path: Path, most: int) -> None:
    """Before a file is read whole."""
    with reading():
        if path.stat().st_size > most:
            raise InputError(f"it is over the limit of {most >> 20} MiB")


def folded(path: str | Path) -> str:
    """Many disks take names that differ only in case or in how accents are coded for the same."""
    return unicodedata.normalize("NFC", str(path)).casefold()


@contextmanager
def reading() -> Iterator[None]:
    """Turns a failure to read a file, or to read it as UTF-8, into an InputError."""
    try:
        yield
    except UnicodeDecodeError as error:
        raise InputError("it is not UTF-8 text; save it as UTF-8") from error
    except OSError as error:
        raise InputError(error.strerror or str(error)) from error
