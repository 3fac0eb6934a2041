"""Lists of paths, as `find` writes them: each ends in a NUL or, if the list has none, in a line break."""

import os
from io import BufferedReader
from pathlib import Path

from facetool.errors import InputError
from facetool.files import MOST_TEXT
from facetool.io.schema import Record, new_record

_MARK = b"\xef\xbb\xbf"


def is_file_list(stream: BufferedReader) -> bool:
    """Whether it starts with a path and not with records. Nothing is taken from the stream."""
    start = stream.peek(4096)
    first = (
        start.split(b"\0")[0]
        if b"\0" in start
        else start.removeprefix(_MARK).lstrip(b"\r\n").split(b"\n")[0].rstrip(b"\r")
    )
    is_text_of_records = start.lstrip(b"\xef\xbb\xbf\xff\xfe\0 \t\r\n").startswith(
        (b"{", b"[")
    ) and not os.path.lexists(first)
    return not is_text_of_records and (b"\0" in start or os.path.lexists(first))


def read_file_list(stream: BufferedReader) -> list[Record]:
    """A bare record for each file, named below the folder that holds all. Listed folders add nothing else."""
    if len(data := stream.read(MOST_TEXT + 1)) > MOST_TEXT:
        raise InputError(f"the list of files is over the limit of {MOST_TEXT >> 20} MiB")
    names = data.split(b"\0") if b"\0" in data else data.removeprefix(_MARK).splitlines()
    paths = {path: Path(os.path.abspath(path)) for path in (os.fsdecode(name) for name in names if name.strip())}  # noqa: PTH100
    files = {path: whole for path, whole in paths.items() if not os.path.isdir(whole)}  # noqa: PTH112
    top = os.path.commonpath([whole.parent if path in files else whole for path, whole in paths.items()] or [Path("/")])
    return [new_record(path, whole.relative_to(top).as_posix()) for path, whole in files.items()]
