"""`--shard`: one of several runs' share of the inputs."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from facetool.errors import UsageError
from facetool.files import folded
from facetool.io import suffixes
from facetool.io.schema import Record

_ENDINGS = re.compile(rf"({'|'.join(map(re.escape, suffixes.MEDIA))}|-face\d+)+$")


@dataclass(frozen=True)
class Shard:
    index: int = 0
    count: int = 1

    @classmethod
    def parse(cls, text: str) -> "Shard":
        """Shard N is shard 0, so that they may be counted from either."""
        found = re.fullmatch(r"([0-9]{1,9})/([1-9][0-9]{0,8})", text)
        if not found or int(found[1]) > int(found[2]):
            raise UsageError(f"--shard is I/N, with I from 1 to N or from 0 to N - 1, not {text!r}")
        return cls((int(found[1]) - 1) % int(found[2]), int(found[2]))

    def of(self, entries: Iterable[tuple[Record, Path]]) -> Iterator[tuple[Record, Path]]:
        """Sources are dealt in turn. A clip stays whole, and names that could collide in an output stay together."""
        turns: dict[str, int] = {}
        for record, path in entries:
            family = _ENDINGS.sub("", folded(record["name"])) if self.count > 1 else ""
            if turns.setdefault(family, len(turns)) % self.count == self.index:
                yield record, path
