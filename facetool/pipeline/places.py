"""Keeps a command's outputs off its inputs, and earlier outputs from being taken as inputs."""

from collections.abc import Iterable
from pathlib import Path

from facetool.errors import UsageError
from facetool.files import identity
from facetool.io.signature import is_signed


class Places:
    def __init__(self, named: Iterable[str | Path]) -> None:
        self._named = set(map(identity, named))
        self._written: dict[Path, bool] = {}  # and whether each is a folder
        self._passed_over: set[object] = set()
        self._sources: set[object] = set()

    def also_reads(self, *paths: Path | None) -> None:
        """Keep these files and folders, such as trimaps, from being overwritten or found by a scan."""
        found = {identity(path) for path in paths if path} - {None}
        self._sources |= found
        self._passed_over |= found

    def leave_out(self, output: Path, *, is_folder: bool = False) -> None:
        """Keep what an earlier run wrote to this file or folder from being taken as input."""
        if output.resolve() in self._written:
            raise UsageError(f"{output} is named for two outputs; give each its own place")
        self._written[output.resolve()] = is_folder
        if (found := identity(output)) is None:
            return
        if found in self._named or found in self._sources:
            raise UsageError(f"{output} is an input; write the output somewhere else")
        self._passed_over.add(found)

    def includes(self, path: Path) -> bool:
        """Whether the file is one of the inputs."""
        return (found := identity(path)) is not None and (found in self._named or found in self._sources)

    def _is_written(self, path: Path) -> bool:
        """Whether an earlier run wrote it to an output."""
        return any(map(path.resolve().is_relative_to, self._written)) and is_signed(path)

    def _spare(self, passed_over: Iterable[Path]) -> None:
        """An output folder within an input folder may hold the user's own photos, which must not be overwritten."""
        self._sources.update(identity(path) for path in passed_over if not is_signed(path))
