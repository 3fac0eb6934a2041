"""The errors that users see. Each message names the cause and, where there is one, the fix."""

from collections.abc import Iterator
from contextlib import contextmanager


class FacetoolError(Exception):
    """A failure that its message explains, so that the command line shows no traceback."""


class InputError(FacetoolError):
    """One input is bad. A batch gives it an error record and goes on."""


class ModelError(FacetoolError):
    """A model is missing, damaged or of the wrong kind."""


class UsageError(FacetoolError, ValueError):
    """The options or arguments ask for something that cannot be done."""


def out_of_memory(error: MemoryError) -> str:
    if type(error).__module__.startswith("cupy"):
        return "the GPU is out of memory; stop other programs on it, try a lower --jobs, or use --backend cpu"
    return "there is not enough memory; try a lower --jobs"


@contextmanager
def naming(place: object) -> Iterator[None]:
    """Says in an InputError which file, or which part of one, it is about."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{place}: {error}") from error
