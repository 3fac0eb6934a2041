"""The compiled-code cache: a file for each kernel, named after everything that shapes its code."""

import hashlib
import importlib.util
import json
import logging
import os
import sys
from contextlib import suppress
from functools import cache
from pathlib import Path
from types import FunctionType
from typing import Any

import llvmlite
import numpy as np
import platformdirs

from facetool.compute import callgraph, target
from facetool.errors import FacetoolError
from facetool.files import atomic_write

Kind = tuple[np.dtype[Any], int | None]
"""An argument's dtype and its number of dimensions, which is None for a plain number."""
Signature = tuple[Kind, ...]

_DIGEST_SIZE = hashlib.sha256().digest_size


def folder() -> Path:
    return Path(os.environ.get("FACETOOL_CACHE") or platformdirs.user_cache_dir("facetool"))


def object_code(body: FunctionType, signature: Signature) -> bytes:
    """The kernel's machine code, compiled now if the cache has no intact copy."""
    path = folder() / f"{body.__name__}-{_key(body, signature)}.o"
    with suppress(OSError):
        stored = path.read_bytes()
        digest, code = stored[:_DIGEST_SIZE], stored[_DIGEST_SIZE:]
        if hashlib.sha256(code).digest() == digest:
            return code

    code = _compile(body, signature)
    with suppress(FacetoolError), atomic_write(path) as file:  # with no writable folder, every run compiles
        file.write(hashlib.sha256(code).digest() + code)
    return code


def _compile(body: FunctionType, signature: Signature) -> bytes:
    """One process compiles all of a run's kernels, since Numba takes longer to warm up than to compile most of them."""
    _announce_compiling()
    kinds = [(np.lib.format.dtype_to_descr(dtype), ndim) for dtype, ndim in signature]
    for _ in range(2):  # it leaves when it has been idle
        compiler = _compiler(os.getpid(), tuple(sys.path))
        with suppress(BrokenPipeError):
            compiler.stdin.write(json.dumps([body.__module__, body.__name__, kinds]).encode() + b"\n")
            compiler.stdin.flush()
        if answer := compiler.stdout.readline():
            code, failure = json.loads(answer)
            if failure:
                raise FacetoolError(f"cannot compile {body.__name__}:\n{failure}")
            return bytes.fromhex(code)
        complaint = compiler.communicate()[1].decode(errors="replace")
        _compiler.cache_clear()
    raise FacetoolError(f"the compiler ended at {body.__name__}:\n{complaint}")


@cache
def _compiler(parent: int, path: tuple[str, ...]) -> Any:
    from subprocess import PIPE, Popen

    environment = {name: value for name, value in os.environ.items() if not name.startswith("NUMBA_")}
    # The whole kernel is optimised once at the end, which is quicker than Numba's pass over each helper.
    environment |= {"NUMBA_OPT": "0", "PYTHONPATH": os.pathsep.join(path)}
    command = [sys.executable, "-P", "-W", "ignore", "-m", "facetool.compute.compiler"]
    return Popen(command, stdin=PIPE, stdout=PIPE, stderr=PIPE, env=environment)


@cache
def _announce_compiling() -> None:
    logging.getLogger(__name__).info("compiling for this CPU; later runs load the code from %s", folder())


def _key(body: FunctionType, signature: Signature) -> str:
    functions = list(dict.fromkeys(callgraph.reachable(body)))
    facts = [(function.__qualname__, callgraph.constants(function)) for function in functions]
    digest = hashlib.sha256(_toolchain() + repr((facts, signature)).encode())
    for source in dict.fromkeys(function.__code__.co_filename for function in functions):
        digest.update(Path(source).read_bytes())
    return digest.hexdigest()[:32]


@cache
def _toolchain() -> bytes:
    numba = importlib.util.find_spec("numba")  # finds it without importing it
    assert numba is not None and numba.origin is not None
    sources = [Path(numba.origin).with_name("_version.py"), *sorted(Path(__file__).parent.glob("*.py"))]
    facts = llvmlite.__version__, target.TRIPLE, target.CPU, target.FEATURES
    return hashlib.sha256(repr(facts).encode() + b"".join(map(Path.read_bytes, sources))).digest()
