"""Keeps arrays on disk until they are needed, so that memory stays flat."""

import os
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import numpy as np

from facetool.compute.backend import Array


@contextmanager
def array_spool() -> Iterator[Callable[[Array], Callable[[], Array]]]:
    """Gives what stores an array, and returns what reads it back on any thread."""
    with tempfile.TemporaryFile() as file:

        def store(array: Array) -> Callable[[], Array]:
            start, size, shape, dtype = file.tell(), array.nbytes, array.shape, array.dtype
            file.write(array.tobytes())
            file.flush()
            return lambda: np.frombuffer(os.pread(file.fileno(), size, start), dtype).reshape(shape)

        yield store
