"""A strict stand-in for CuPy that computes on the CPU.

Like CuPy it mixes with no host array, becomes none by itself, and has only the names and keywords that CuPy has.
Kernels run their own bodies, compiled with the GPU's single lane, and each launch is noted.
"""

import inspect
import operator
import sys
from functools import cache
from types import FunctionType, ModuleType, SimpleNamespace

import cupy as real
import numpy as np

from facetool.compute import callgraph, cpu
from facetool.compute.kernel import kernel

LAUNCHED = {}
"""For each kernel's body and the kinds of its arguments, some such arguments."""
_TAKE_HOST_DATA = {"array", "asarray"}
_GIVE_NUMBERS = {"item", "tolist", "tobytes"}
_ONE_LANE = {"LANES": 1, "OCTET": 1, "TRIO": 1}
_launch_on_cpu = cpu.launch


class OutOfMemoryError(MemoryError):
    __module__ = real.cuda.memory.OutOfMemoryError.__module__


class ndarray:
    __array_priority__ = 100
    __hash__ = None

    def __init__(self, values):
        self._values = np.asarray(values)

    def __getattr__(self, name):
        if name.startswith("_") or not hasattr(real.ndarray, name):
            raise AttributeError(f"CuPy's arrays have no {name}")
        found = getattr(self._values, name)
        if callable(found):
            return _strict(found, getattr(real.ndarray, name), name)
        return ndarray(found) if isinstance(found, np.ndarray) else found

    def get(self):
        return self._values.copy(order="C")

    def __array__(self, *arguments, **keywords):
        raise TypeError("a device array does not become a NumPy one by itself")

    def __array_ufunc__(self, ufunc, method, *arguments, **keywords):
        return getattr(getattr(cupy, ufunc.__name__), method)(*arguments, **keywords)

    def __array_function__(self, function, kinds, arguments, keywords):
        module = cupy.linalg if "linalg" in function.__module__ else cupy
        return getattr(module, function.__name__)(*arguments, **keywords)

    def __getitem__(self, index):
        return ndarray(self._values[_unwrapped(index, host=True)])

    def __setitem__(self, index, value):
        self._values[_unwrapped(index, host=True)] = _operand(value)

    def __iter__(self):
        return map(ndarray, self._values)

    def __len__(self):
        return len(self._values)


def _unwrapped(value, host=False):
    if isinstance(value, np.ndarray) and not host:
        raise TypeError("CuPy takes no NumPy array here")
    if isinstance(value, list | tuple):
        return (list if isinstance(value, list) else tuple)(_unwrapped(part, host) for part in value)
    return value._values if isinstance(value, ndarray) else value


def _operand(value):
    if isinstance(value, list | tuple | range):
        raise TypeError(f"CuPy takes no {type(value).__name__} as an operand")
    return _unwrapped(value)


def _wrapped(value):
    if isinstance(value, list | tuple):
        return tuple(map(_wrapped, value))
    return ndarray(value) if isinstance(value, np.ndarray | np.generic) else value


def _strict(function, theirs, name):
    def call(*arguments, **keywords):
        if inspect.isfunction(theirs):
            inspect.signature(theirs).bind(*arguments, **keywords)
        elif "(self" in (first_line := theirs.__doc__.split("\n")[0]):
            assert all(keyword in first_line for keyword in keywords), f"CuPy's is {first_line}"
        elif isinstance(function, np.ufunc):
            assert set(keywords) <= {"out", "dtype", "casting"}
        if name in _TAKE_HOST_DATA:
            copies = not isinstance(arguments[0], ndarray) or name == "array"
            return ndarray(np.array(*_unwrapped(arguments, host=True), **keywords, copy=copies or None))
        unwrap = _operand if isinstance(function, np.ufunc) or name == "clip" else _unwrapped
        result = function(*map(unwrap, arguments), **{key: _unwrapped(value) for key, value in keywords.items()})
        return result if name in _GIVE_NUMBERS else _wrapped(result)

    call.__call__ = call
    return call


def _define_operators():
    def define(name, function):
        if hasattr(real.ndarray, f"__{name}__"):
            setattr(ndarray, f"__{name}__", function)

    binary = "add sub mul truediv floordiv mod pow matmul and or xor lshift rshift lt le gt ge eq ne"
    for name in binary.split():
        plain, in_place = getattr(operator, f"__{name}__"), getattr(operator, f"__i{name}__", None)
        define(name, lambda a, b, f=plain: ndarray(f(a._values, _operand(b))))
        define(f"r{name}", lambda a, b, f=plain: ndarray(f(_operand(b), a._values)))
        define(f"i{name}", lambda a, b, f=in_place: ndarray(f(a._values, _operand(b))))
    for unary in operator.neg, operator.pos, operator.abs, operator.invert:
        define(unary.__name__, lambda a, f=unary: ndarray(f(a._values)))
    for kind in bool, int, float, complex:
        define(kind.__name__, lambda a, f=kind: f(a._values))


class _Namespace(ModuleType):
    def __init__(self, ours, theirs):
        super().__init__(theirs.__name__)
        self._ours, self._theirs = ours, theirs

    def __getattr__(self, name):
        theirs, ours = getattr(self._theirs, name), getattr(self._ours, name)
        if isinstance(ours, ModuleType):
            return _Namespace(ours, theirs)
        return _strict(ours, theirs, name) if callable(ours) and not isinstance(ours, type) else ours


_define_operators()
cupy = _Namespace(np, real)
cupy.ndarray = ndarray
cupy.cuda = SimpleNamespace(runtime=SimpleNamespace(getDeviceCount=lambda: 1))


def launch(body, count, arguments):
    """In place of `facetool.compute.gpu.launch`."""
    assert all(isinstance(value, ndarray | int | float | np.number) for value in arguments), body
    values = _unwrapped(tuple(arguments))
    LAUNCHED[body, tuple(map(cpu._kind, values))] = count, *values
    has_lanes = any(_ONE_LANE.keys() & callgraph.constants(part).keys() for part in callgraph.reachable(body))
    _launch_on_cpu(__getattr__(f"{body.__module__}.{body.__name__}").body if has_lanes else body, count, values)


@cache
def __getattr__(name):
    """The kernel of this full name with one lane. The compiler's process finds it here too."""
    module, _, own = name.rpartition(".")
    if not module.startswith("facetool."):
        raise AttributeError(name)

    def narrowed(function):
        bound = callgraph.with_helpers(function, narrowed)
        return FunctionType(bound.__code__, bound.__globals__ | _ONE_LANE, function.__name__)

    __import__(module)
    body = narrowed(getattr(sys.modules[module], own).body)
    body.__module__, body.__name__ = __name__, name
    return kernel(body)
