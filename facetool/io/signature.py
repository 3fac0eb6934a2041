"""The mark in a picture's metadata that tells an earlier run's output from one of the user's photos."""

from contextlib import suppress
from pathlib import Path

SIGNATURE = "written by facetool"
SYNTHETIC = f"{SIGNATURE}: synthetic media. The face's expressions are computed, and were not recorded."


def is_signed(path: Path) -> bool:
    with suppress(OSError), path.open("rb") as file:
        start = file.read(1 << 20)  # a colour profile may come first
        file.seek(max(file.seek(0, 2) - 4096, 0))
        return SIGNATURE.encode() in start + file.read()
    return False
