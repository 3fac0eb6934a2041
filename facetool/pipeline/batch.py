"""The batch runner: stages on the thread pool, in order, with error records, progress and a summary."""

import itertools
import logging
import sys
from collections import Counter
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from facetool.compute.threads import ordered_map
from facetool.errors import InputError, out_of_memory
from facetool.io.schema import Record
from facetool.pipeline.item import Item

_MOST_TOGETHER, _MOST_PIXELS = 512, 64_000_000
_spread: Callable[[Callable[[Item], Item], Iterable[Item]], Iterator[Item]] = ordered_map
_log = logging.getLogger(__name__)


def use_cluster(address: str) -> None:
    """Run the stages there from now on."""
    from facetool.pipeline.cluster import Cluster

    global _spread
    _spread = Cluster(address).map


@contextmanager
def guarded(item: Item) -> Iterator[None]:
    """Turns what is wrong with one input into its record's error, so that the batch goes on."""
    try:
        yield
    except InputError as error:
        item.record["error"] = str(error)
    except MemoryError as error:
        item.record["error"] = out_of_memory(error)


def each(stage: Callable[[Item], object], items: Iterable[Item], *, keep_pixels: bool = True) -> Iterator[Item]:
    """Run a stage on every item that is open, several at a time."""

    def run(item: Item) -> Item:
        if item.is_open:
            with guarded(item):
                stage(item)
        if not keep_pixels:
            item.release()
        return item

    return _spread(run, items)


def together(
    stage: Callable[..., None],
    items: Iterable[Item],
    wanted: Callable[[Item], bool],
    xp: Any,
    *,
    keep_pixels: bool = True,
) -> Iterator[Item]:
    """Run `stage(*items)` on those that are wanted. The GPU takes many at once, while the pool reads the next."""
    if xp is np:
        yield from each(lambda item: stage(item) if wanted(item) else None, items, keep_pixels=keep_pixels)
        return

    def load(item: Item) -> None:
        if wanted(item) and (item.frame or "frame" not in item.record):
            item.pixels_on(xp)

    loaded = each(load, items)
    while batch := list(_limited(loaded)):
        chosen = [item for item in batch if item.is_open and wanted(item)]
        try:
            stage(*chosen)
        except (InputError, MemoryError):  # each then meets its own fate
            for item in chosen:
                with guarded(item):
                    stage(item)
        for item in batch if not keep_pixels else ():
            item.release()
        yield from batch


def _limited(items: Iterator[Item]) -> Iterator[Item]:
    pixels = 0
    for item in itertools.islice(items, _MOST_TOGETHER):
        yield item
        if (pixels := pixels + item.record.get("width", 0) * item.record.get("height", 0)) > _MOST_PIXELS:
            return


def progress(items: Iterable[Any], total: int | None, unit: str) -> Iterator[Any]:
    """The items, with a progress bar if standard error is a terminal."""
    if not (sys.stderr.isatty() and _log.isEnabledFor(logging.INFO)) or total == 1:
        yield from items
        return
    from tqdm.contrib.logging import tqdm_logging_redirect

    loggers = [logging.getLogger("facetool")]
    with tqdm_logging_redirect(items, total=total, unit=f" {unit}", leave=False, delay=0.5, loggers=loggers) as bar:
        yield from bar


class Report:
    """Tells the user of each failure as it passes, and of the whole batch at its end."""

    def __init__(self, total: int | None) -> None:
        self._total = total
        self._counts: Counter[str] = Counter()
        self.failures = 0

    def watch(self, items: Iterable[Item]) -> Generator[Item, None, None]:
        for item in progress(items, self._total, "images"):
            record = item.record
            if item.failed:
                self.failures += 1
                _log.error("%s: %s", describe(record), record["error"])
            else:
                self._counts["frame" if "frame" in record or "reenact" in record else "image"] += 1
                for field in ("faces", "contours"):
                    if field in record:
                        self._counts[field[:-1]] += len(record[field])
            yield item

    def summarise(self) -> None:
        parts = [f"{count} {noun}{'s' * (count != 1)}" for noun, count in self._counts.items()]
        _log.info(", ".join(parts + [f"{self.failures} failed"] * bool(self.failures)) or "this shard is empty")


def describe(record: Record) -> str:
    """The record's source on one line, with no character that a terminal would act on."""
    source = "".join(c if c.isprintable() else ascii(c)[1:-1] for c in record["source"])
    return f"{source}, frame {record['frame']}" if "frame" in record else source
