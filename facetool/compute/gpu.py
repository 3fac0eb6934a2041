"""Runs kernels on the GPU, one thread for each job: `cupyx.jit` transpiles their bodies to CUDA.

A body for both back ends keeps to what that transpiler takes: numbers, tuples and indexed arrays, `range`,
`min` and `max` of two, `abs`, `math`, and the functions of `simd` below, whose vectors have a single lane here.
"""

import linecache
import math
import warnings
from collections.abc import Sequence
from functools import cache
from types import FunctionType, SimpleNamespace
from typing import Any

import cupy
import numpy as np
from cupyx import jit
from cupyx.jit import _cuda_types

from facetool.compute import callgraph

_BLOCK = 128
warnings.filterwarnings("ignore", "Decorator .*kernel may not|cupyx.jit.rawkernel is experimental")
_device = jit.rawkernel(mode="numpy", device=True)  # that mode has Numba's 64-bit numbers
_cuda_types.Tuple.__hash__ = lambda self: hash(str(self))  # without it, no helper can take a tuple


def launch(body: FunctionType, count: int, arguments: Sequence[Any]) -> None:
    entry(body)(((count + _BLOCK - 1) // _BLOCK,), (_BLOCK,), (count, *arguments))


@cache
def entry(body: FunctionType) -> Any:
    """The kernel `(count, *arguments)`. The transpiler reads source and takes no `*`, so this writes some."""
    names = ", ".join(f"argument{index}" for index in range(1, body.__code__.co_argcount))
    source = (
        f"def run{body.__name__}(count, {names}):\n"
        f"    job = np.int64(jit.blockIdx.x) * {_BLOCK} + np.int64(jit.threadIdx.x)\n"
        f"    if job < count:\n"
        f"        body(job, {names})\n"
    )
    file = f"<entry of {body.__module__}.{body.__name__}>"
    linecache.cache[file] = len(source), None, source.splitlines(keepends=True), file
    scope = {"np": np, "jit": jit, "body": _on_device(body)}
    exec(compile(source, file, "exec"), scope)
    return jit.rawkernel(mode="numpy")(scope[f"run{body.__name__}"])


@cache
def _on_device(function: FunctionType) -> Any:
    bound = callgraph.with_helpers(function, _on_device)
    bound.__globals__.update(_STAND_INS)
    return _device(bound)


def _floor(value: Any) -> Any:
    return np.int64(cupy.floor(value))


def _ceil(value: Any) -> Any:
    return np.int64(cupy.ceil(value))


def _min(a: Any, b: Any) -> Any:
    return cupy.minimum(a + 0, b + 0)  # a length is a C long, for which CUDA's min is ambiguous


def _max(a: Any, b: Any) -> Any:
    return cupy.maximum(a + 0, b + 0)


def _load_flat(memory: Any, offset: int, lanes: int) -> Any:
    if memory.ndim == 1:
        return np.float32(memory.begin()[offset])
    else:  # the transpiler drops the branch not taken, but not what follows a return
        return _load(memory[0], offset, lanes)


def _store_flat(memory: Any, offset: int, value: Any) -> None:
    if memory.ndim == 1:
        memory.begin()[offset] = value
    else:
        _store(memory[0], offset, value)


def _store_bytes(memory: Any, offset: int, value: Any) -> None:
    _store(memory, offset, np.uint8(value))


def _broadcast(value: Any, lanes: int) -> Any:
    return np.float32(value)


def _where_greater(a: Any, b: Any, then: Any, otherwise: Any) -> Any:
    return np.float32(then) if a > b else np.float32(otherwise)


_load, _store = _device(_load_flat), _device(_store_flat)
_MATH = {name: getattr(cupy, name) for name in ("sqrt", "exp", "log", "sin", "cos", "hypot")}
_STAND_INS = {
    "LANES": 1,
    "OCTET": 1,
    "TRIO": 1,
    "min": _device(_min),
    "max": _device(_max),
    "abs": cupy.absolute,
    "math": SimpleNamespace(floor=_device(_floor), ceil=_device(_ceil), pi=math.pi, **_MATH),
    "load": _load,
    "store": _store,
    "store_bytes": _device(_store_bytes),
    "broadcast": _device(_broadcast),
    "maximum": cupy.maximum,
    "where_greater": _device(_where_greater),
    "total": np.float32,
}
