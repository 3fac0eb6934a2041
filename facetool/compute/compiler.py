"""Compiles a kernel, through Numba, into object code that needs neither Numba nor Python to run.

`cache` runs this module as a process of its own, so that the settings here never reach a user's Numba.
"""

import gc
import importlib
import itertools
import json
import os
import select
import sys
import traceback
from functools import cache
from types import FunctionType
from typing import Any

import llvmlite.binding as llvm
import numba
import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.cpython import slicing
from numba.extending import intrinsic

from facetool.compute import callgraph, lowering, target  # noqa: F401  (lowering teaches Numba `simd`)
from facetool.compute.cache import Signature
from facetool.compute.simd import atomic_add

# As on the GPU, an index is never counted from the end. Testing for that would double the work of many loops.
slicing.fix_index = lambda builder, index, size: index

# Without Numba's runtime, a kernel that allocates fails to compile.
_jit = numba.njit(
    _nrt=False, error_model="numpy", fastmath={"contract"}, no_cpython_wrapper=True, no_cfunc_wrapper=True
)

_IDLE_SECONDS = 10

# Numba's functions take where to put the result and the exception, and return a status.
_ENTRY = """
declare i32 @"{name}"(ptr, ptr, ptr)
define i32 @entry(ptr %words) {{
  %result = alloca ptr
  %exception = alloca ptr
  %status = call i32 @"{name}"(ptr %result, ptr %exception, ptr %words)
  ret i32 %status
}}
"""


def compile_kernel(body: FunctionType, signature: Signature) -> bytes:
    """Object code for `int entry(words)`, which takes jobs from a shared counter until none is left.

    `words` holds that counter, the number of jobs, how many to take at a time, and the arguments.
    """
    kinds = [_numba_type(*kind) for kind in signature]
    unpack = _unpacker(types.Tuple([types.int64[::1], types.int64, types.int64, types.Tuple(kinds)]))
    run = _compiled(body)

    @_jit  # type: ignore[untyped-decorator]
    def take_jobs(words: Any) -> None:
        next_job, count, claim, arguments = unpack(words)
        while True:
            first = atomic_add(next_job, claim)
            if first >= count:
                return
            for job in range(first, min(first + claim, count)):
                run(job, *arguments)

    take_jobs.compile((types.CPointer(types.int64),))
    (compiled,) = take_jobs.overloads.values()
    module = llvm.parse_assembly(compiled.library.get_llvm_str())
    module.link_in(llvm.parse_assembly(_ENTRY.format(name=compiled.fndesc.mangled_name)))
    return _object_code(module)


def _numba_type(dtype: np.dtype[Any], ndim: int | None) -> Any:
    return numba.from_dtype(dtype) if ndim is None else types.Array(numba.from_dtype(dtype), ndim, "C")


@cache
def _compiled(function: FunctionType) -> Any:
    return _jit(callgraph.with_helpers(function, _compiled))


def _unpacker(kinds: Any) -> Any:
    """An intrinsic that reads a tuple of type `kinds` from the words that `cpu.launch` packs."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        position = itertools.count()

        def read(kind: ir.Type) -> Any:
            word = cgutils.gep(builder, arguments[0], next(position))
            return builder.load(builder.bitcast(word, kind.as_pointer()))

        def value(kind: Any) -> Any:
            if isinstance(kind, types.BaseTuple):
                return context.make_tuple(builder, kind, [value(member) for member in kind])
            if not isinstance(kind, types.Array):
                return read(context.get_value_type(kind))
            array = context.make_array(kind)(context, builder)
            data = read(array.data.type)
            shape = [read(cgutils.intp_t) for _ in range(kind.ndim)]
            strides = [cgutils.intp_t(context.get_abi_sizeof(context.get_data_type(kind.dtype)))]
            for length in reversed(shape):
                strides.insert(0, builder.mul(strides[0], length))
            context.populate_array(
                array, data=data, shape=shape, strides=strides[1:], itemsize=strides[-1], meminfo=None
            )
            return array._getvalue()

        return value(kinds)

    return intrinsic(lambda context, words: (kinds(words), generate))


def _object_code(module: llvm.ModuleRef) -> bytes:
    for symbol in (*module.functions, *module.global_variables):
        if not symbol.is_declaration and symbol.name != "entry":
            symbol.linkage = "internal"
    llvm.set_option("facetool", "-unroll-runtime=false")  # it spills the registers that kernels fill
    machine = target.machine()
    passes = llvm.create_pass_builder(machine, llvm.create_pipeline_tuning_options(speed_level=3))
    passes.getModulePassManager().run(module, passes)
    # Such a symbol exists in this process only, and would crash the next one that loads the code.
    for symbol in (*module.functions, *module.global_variables):
        if symbol.is_declaration and symbol.name.lstrip("_").startswith(("numba", "NRT", "Py")):
            raise TypeError(f"a kernel cannot use Numba's runtime, but this one needs {symbol.name}")
    return bytes(machine.emit_object(module))


def serve() -> None:
    """Answers each line that names a kernel with its code or its error, until the input ends or falls silent."""
    gc.set_threshold(1_000_000)  # Numba makes millions of objects, and keeps most
    while select.select([sys.stdin], [], [], _IDLE_SECONDS)[0] and (line := sys.stdin.readline()):
        module, name, kinds = json.loads(line)
        try:
            signature = tuple((np.lib.format.descr_to_dtype(dtype), ndim) for dtype, ndim in kinds)
            answer = compile_kernel(getattr(importlib.import_module(module), name).body, signature).hex(), ""
        except Exception:
            answer = "", traceback.format_exc()
        print(json.dumps(answer), flush=True)
    os._exit(0)


if __name__ == "__main__":
    serve()
