"""`--cluster`: a Dask cluster in place of the thread pool. Order, naming and video stay with the command."""

import itertools
import logging
import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

from facetool import __version__
from facetool.compute.threads import ordered_map
from facetool.errors import FacetoolError
from facetool.io.schema import Record
from facetool.pipeline.item import Item

Stage = Callable[[Item], Item]
_CHUNK = 4  # images in a task
_WAIT = 20  # seconds for a scheduler to answer
_log = logging.getLogger(__name__)


class Cluster:
    def __init__(self, address: str) -> None:
        try:
            import distributed
        except ImportError as error:
            raise FacetoolError("--cluster needs Dask: install facetool's 'cluster' extra") from error
        logging.getLogger("distributed").setLevel(logging.CRITICAL)
        self._dask: Any = distributed
        try:
            self._client = self._dask.Client(address, timeout=_WAIT, set_as_default=False)
        except (OSError, ValueError) as error:
            raise FacetoolError(f"no Dask scheduler answers at {address} ({error})") from error
        if not self._client.nthreads():
            _log.warning("the cluster has no workers yet; waiting for one")

    def map(self, stage: Stage, items: Iterable[Item]) -> Iterator[Item]:
        """In order. The scheduler gives the tasks of a worker that dies to another."""
        import cloudpickle

        # As a task of its own, the stage and its models are set up once on a worker, and again if that is lost.
        shared = self._client.submit(_stage_of, cloudpickle.dumps(stage), __version__, pure=False)
        for are_frames, run in itertools.groupby(items, lambda item: "frame" in item.record):
            yield from (partial(ordered_map, stage) if are_frames else partial(self._spread, shared))(run)

    def _spread(self, stage: Any, items: Iterator[Item]) -> Iterator[Item]:
        pending, ahead = deque[tuple[list[Item], Any]](), 0
        for number in itertools.count():
            if not (chunk := list(itertools.islice(items, _CHUNK))):
                break
            if number % 64 == 0:  # workers come and go
                ahead = 4 * max(sum(self._client.nthreads().values()), 1)
            sent = [Item(item.record, item.path, targets=item.targets, done=item.done) for item in chunk]
            pending.append((chunk, self._client.submit(_work, stage, sent, Path.cwd(), pure=False)))
            while pending and (len(pending) > ahead or pending[0][1].done()):
                yield from self._received(*pending.popleft())
        while pending:
            yield from self._received(*pending.popleft())

    def _received(self, items: list[Item], future: Any) -> list[Item]:
        try:
            records, warnings = future.result()
        except self._dask.KilledWorker:
            records, warnings = [item.record | {"error": "its task killed several workers"} for item in items], []
        except CancelledError as error:
            raise FacetoolError("the cluster's scheduler has gone; --resume goes on from here") from error
        except (FacetoolError, MemoryError):
            raise
        except Exception as error:
            raise FacetoolError(f"the cluster failed; each worker needs facetool {__version__} ({error!r})") from error
        for warning in warnings:
            _log.warning("%s", warning)
        for item, record in zip(items, records, strict=True):
            item.record = record
        return items


def _stage_of(pickled: bytes, version: str) -> Any:
    import cloudpickle

    if version != __version__:
        raise FacetoolError(f"a worker has facetool {__version__}, but this is {version}")
    return cloudpickle.loads(pickled)


def _work(stage: Stage, items: list[Item], folder: Path) -> tuple[list[Record], list[str]]:
    """On a worker. A task that is run again must find its items as they were."""
    from copy import deepcopy

    with _FOLDER.entered(folder), _warnings() as warnings:
        return [stage(item).record for item in deepcopy(items)], warnings


@contextmanager
def _warnings() -> Iterator[list[str]]:
    found, thread, handler = list[str](), threading.get_ident(), logging.Handler(logging.WARNING)
    handler.addFilter(lambda record: record.thread == thread)
    handler.emit = lambda record: found.append(record.getMessage())  # type: ignore[method-assign]
    logging.getLogger("facetool").addHandler(handler)
    try:
        yield found
    finally:
        logging.getLogger("facetool").removeHandler(handler)


class _WorkingFolder:
    """Paths are read from the command's folder. A worker's threads share one, so commands elsewhere take turns."""

    def __init__(self) -> None:
        self._turn, self._users, self._home = threading.Condition(), 0, Path()

    @contextmanager
    def entered(self, folder: Path) -> Iterator[None]:
        with self._turn:
            self._turn.wait_for(lambda: not self._users or Path.cwd() == folder)
            if not self._users:
                self._home = Path.cwd()
                try:
                    os.chdir(folder)
                except OSError as error:
                    raise FacetoolError(f"a worker cannot see {folder}; they must share the disk") from error
            self._users += 1
        try:
            yield
        finally:
            with self._turn:
                self._users -= 1
                if not self._users:
                    os.chdir(self._home)
                    self._turn.notify_all()


_FOLDER = _WorkingFolder()
