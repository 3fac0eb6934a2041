"""The batch runner: stages on the thread pool, in order, with error records, progress and a summary."""

import logging
import sys
from collections import Counter
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import contextmanager
from typing import Any

from facetool.compute.threads import ordered_map
from facetool.errors import InputError
from facetool.io.schema import Record
from facetool.pipeline.item import Item

_log = logging.getLogger(__name__)


@contextmanager
def guarded(item: Item) -> Iterator[None]:
    """Turns what is wrong with one input into its record's error, so that the batch goes on."""
    try:
        yield
    except InputError as error:
        item.record["error"] = str(error)
    except MemoryError:
        item.record["error"] = "there is not enough memory for it; try a lower --jobs"


def each(stage: Callable[[Item], None], items: Iterable[Item], *, keep_pixels: bool = True) -> Iterator[Item]:
    """Run a stage on every item that has not failed, several at a time."""

    def run(item: Item) -> Item:
        if not item.failed:
            with guarded(item):
                stage(item)
        if not keep_pixels:
            item.release()
        return item

    return ordered_map(run, items)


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
        _log.info(", ".join(parts + [f"{self.failures} failed"] * bool(self.failures)))


def describe(record: Record) -> str:
    """The record's source on one line, with no character that a terminal would act on."""
    source = "".join(c if c.isprintable() else ascii(c)[1:-1] for c in record["source"])
    return f"{source}, frame {record['frame']}" if "frame" in record else source
