"""The back-end switch. Dense code takes its array namespace, `xp`, from the arrays passed in."""

import sys
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from facetool.errors import FacetoolError, UsageError

Array = NDArray[Any]
"""A NumPy array, or a CuPy one wherever the function takes its namespace from it."""


def namespace(backend: str) -> Any:
    """NumPy for "cpu" and CuPy for "gpu". A missing GPU is an error, never a silent switch."""
    if backend == "cpu":
        return np
    if backend != "gpu":
        raise UsageError(f"the back end is 'cpu' or 'gpu', not {backend!r}")
    try:
        import cupy
    except ImportError as error:
        raise FacetoolError(
            "the gpu back end needs CuPy: install facetool's 'gpu' extra, or use --backend cpu"
        ) from error
    _check(cupy)
    return cupy


@cache
def _check(cupy: Any) -> None:
    try:
        cupy.cuda.runtime.getDeviceCount()
    except RuntimeError as error:
        raise FacetoolError(
            f"the gpu back end found no usable GPU ({error}): check the NVIDIA driver, or use --backend cpu"
        ) from error
    try:
        cupy.ones((2, 2)) @ cupy.ones((2, 2))
    except (ImportError, OSError, RuntimeError) as error:
        raise FacetoolError(
            f"CuPy lacks a CUDA library ({error}): install the CUDA 13 toolkit or 'cupy-cuda13x[ctk]', "
            "or use --backend cpu"
        ) from error


def on_gpu(value: object) -> bool:
    cupy = sys.modules.get("cupy")
    return cupy is not None and isinstance(value, cupy.ndarray)


def namespace_of(array: Array) -> Any:
    return sys.modules["cupy"] if on_gpu(array) else np


def to_host(array: Any) -> Array:
    return np.asarray(array.get() if on_gpu(array) else array)
