"""Teaches Numba the functions of `simd`: for each, its result type and its LLVM instructions."""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.typing import templates
from numba.extending import lower_builtin, models, register_model

from facetool.compute import simd

_FLOAT, _DOUBLE, _INDEX = ir.FloatType(), ir.DoubleType(), ir.IntType(32)
_FUSED = ("contract",)  # a product and a sum may become one instruction; nothing is reordered


class VectorType(types.Type):  # type: ignore[misc]
    def __init__(self, lanes: int, wide: bool = False) -> None:
        self.lanes, self.wide = lanes, wide
        super().__init__(f"Vector{lanes}{'Wide' * wide}")


@register_model(VectorType)
class _VectorModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, kind: VectorType) -> None:
        super().__init__(manager, kind, ir.VectorType(_DOUBLE if kind.wide else _FLOAT, kind.lanes))


def _lowers(function: Any, result: Callable[..., Any], *patterns: Any) -> Callable[[Any], Any]:
    """Registers `emit(builder, *values)` as the code of `function`, and `result(*types)` as its type.

    `emit` receives an array as a pointer, a constant integer as a constant and any other as 64 bits.
    """

    class Template(templates.AbstractTemplate):  # type: ignore[misc]
        key = function
        prefer_literal = True

        def generic(self, kinds: Any, keywords: Any) -> Any:
            kind = result(*kinds)
            return None if kind is None else kind(*kinds)

    def register(emit: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            def plain(kind: Any, value: Any) -> Any:
                if isinstance(kind, types.Array):
                    return context.make_array(kind)(context, builder, value).data
                if isinstance(kind, types.IntegerLiteral):
                    return cgutils.intp_t(kind.literal_value)
                if isinstance(kind, types.Integer):
                    return context.cast(builder, value, kind, types.intp)
                return value

            value = emit(builder, *map(plain, signature.args, values))
            return context.get_dummy_value() if signature.return_type == types.none else value

        templates.infer_global(function, types.Function(Template))
        for pattern in patterns or [(types.VarArg(types.Any),)]:
            lower_builtin(function, *pattern)(generate)
        return emit

    return register


def _constant(kind: Any, make: Callable[[int], Any]) -> Any:
    return make(kind.literal_value) if isinstance(kind, types.IntegerLiteral) else None


def _vector_pointer(builder: Any, memory: Any, offset: Any, lanes: int) -> Any:
    kind = ir.VectorType(memory.type.pointee, lanes)
    return builder.bitcast(builder.gep(memory, [offset]), kind.as_pointer())


def _converted(builder: Any, value: Any, kind: Any) -> Any:
    """A number or a vector as floats, or bytes, of this kind."""
    source, target = (getattr(part, "element", part) for part in (value.type, kind))
    if source == target:
        return value
    if isinstance(target, ir.IntType):
        return builder.fptoui(value, kind)
    if isinstance(source, ir.IntType):
        return (builder.uitofp if source.width == 8 else builder.sitofp)(value, kind)
    return (builder.fpext if target == _DOUBLE else builder.fptrunc)(value, kind)


def _spread(builder: Any, value: Any, kind: Any) -> Any:
    """A vector as it is, or a number in every lane of a vector of this kind."""
    if isinstance(value.type, ir.VectorType):
        return value
    first = builder.insert_element(kind(ir.Undefined), _converted(builder, value, kind.element), _INDEX(0))
    return builder.shuffle_vector(first, first, ir.VectorType(_INDEX, kind.count)(None))


def _arithmetic(instruction: str, *functions: Any) -> None:
    def result(*kinds: Any) -> Any:
        vectors = {kind for kind in kinds if not isinstance(kind, types.Number)}
        kind = vectors.pop() if len(vectors) == 1 else None
        return kind if isinstance(kind, VectorType) else None

    def emit(builder: Any, a: Any, b: Any) -> Any:
        kind = (a if isinstance(a.type, ir.VectorType) else b).type
        return getattr(builder, instruction)(_spread(builder, a, kind), _spread(builder, b, kind), flags=_FUSED)

    patterns = (VectorType, VectorType), (VectorType, types.Number), (types.Number, VectorType)
    for function in functions:
        _lowers(function, result, *patterns)(emit)


_arithmetic("fadd", operator.add, operator.iadd)
_arithmetic("fsub", operator.sub, operator.isub)
_arithmetic("fmul", operator.mul, operator.imul)


@_lowers(simd.at, lambda memory, offset: types.CPointer(memory.dtype))
def _at(builder: Any, memory: Any, offset: Any) -> Any:
    return builder.gep(memory, [offset])


@_lowers(
    simd.load,
    lambda memory, offset, lanes: _constant(lanes, lambda count: VectorType(count, memory.dtype == types.float64)),
)
def _load(builder: Any, memory: Any, offset: Any, lanes: Any) -> Any:
    vector = builder.load(_vector_pointer(builder, memory, offset, lanes.constant), align=1)
    return (
        vector if memory.type.pointee == _DOUBLE else _converted(builder, vector, ir.VectorType(_FLOAT, lanes.constant))
    )


@_lowers(simd.store_bytes, lambda memory, offset, vector: types.none if memory.dtype == types.uint8 else None)
@_lowers(simd.store, lambda memory, offset, vector: types.none if isinstance(memory.dtype, types.Float) else None)
def _store(builder: Any, memory: Any, offset: Any, vector: Any) -> None:
    pointer = _vector_pointer(builder, memory, offset, vector.type.count)
    builder.store(_converted(builder, vector, ir.VectorType(memory.type.pointee, vector.type.count)), pointer, align=1)


@_lowers(simd.broadcast, lambda value, lanes: _constant(lanes, VectorType))
def _broadcast(builder: Any, value: Any, lanes: Any) -> Any:
    return _spread(builder, value, ir.VectorType(_FLOAT, lanes.constant))


@_lowers(simd.widened, lambda vector: VectorType(vector.lanes, True))
def _widened(builder: Any, vector: Any) -> Any:
    return _converted(builder, vector, ir.VectorType(_DOUBLE, vector.type.count))


@_lowers(simd.maximum, lambda a, b: a)
def _maximum(builder: Any, a: Any, b: Any) -> Any:
    return _where_greater(builder, a, b, a, b)


@_lowers(simd.where_greater, lambda a, b, then, otherwise: a)
def _where_greater(builder: Any, *values: Any) -> Any:
    a, b, then, otherwise = (_spread(builder, value, values[0].type) for value in values)
    return builder.select(builder.fcmp_ordered(">", a, b), then, otherwise)


@_lowers(simd.total, lambda vector: None if vector.wide else types.float32)
def _total(builder: Any, vector: Any) -> Any:
    kind = ir.FunctionType(_FLOAT, [_FLOAT, vector.type])
    name = f"llvm.vector.reduce.fadd.v{vector.type.count}f32"
    reduce = cgutils.get_or_insert_function(builder.module, kind, name)
    return builder.call(reduce, [_FLOAT(-0.0), vector], fastmath=("reassoc",))


@_lowers(simd.tile_of, lambda vector, rows: _constant(rows, lambda count: types.UniTuple(vector, count)))
def _tile_of(builder: Any, vector: Any, rows: Any) -> Any:
    return cgutils.pack_array(builder, [vector] * rows.constant)


@_lowers(simd.row_starts, lambda *kinds: _constant(kinds[-1], lambda count: types.UniTuple(types.intp, count)))
def _row_starts(builder: Any, table: Any, first: Any, last: Any, rows: Any) -> Any:
    def entry(row: int) -> Any:
        index = builder.add(first, cgutils.intp_t(row))
        index = builder.select(builder.icmp_signed("<", index, last), index, last)
        return builder.load(builder.gep(table, [index]))

    return cgutils.pack_array(builder, [entry(row) for row in range(rows.constant)])


@_lowers(simd.add_products, lambda tile, memory, starts, offset, vector: tile)
def _add_products(builder: Any, tile: Any, memory: Any, starts: Any, offset: Any, vector: Any) -> Any:
    def add(row: Any, start: Any) -> Any:
        factor = builder.load(builder.gep(builder.gep(memory, [start]), [offset]))
        product = builder.fmul(_spread(builder, factor, vector.type), vector, flags=_FUSED)
        return builder.fadd(row, product, flags=_FUSED)

    rows, offsets = cgutils.unpack_tuple(builder, tile), cgutils.unpack_tuple(builder, starts)
    return cgutils.pack_array(builder, list(map(add, rows, offsets)))


@_lowers(simd.atomic_add, lambda counter, amount: types.int64)
def _atomic_add(builder: Any, counter: Any, amount: Any) -> Any:
    return builder.atomic_rmw("add", counter, amount, "seq_cst")
