"""The gathered matrix product of `matmul` for whole arrays, with a schedule for each back end."""

from facetool.compute.backend import Array, namespace_of, on_gpu
from facetool.compute.cpu import aligned_empty
from facetool.compute.kernel import kernel
from facetool.compute.simd import at
from facetool.nn.matmul import multiply

_ROWS = 96  # in a job: a multiple of the product's rows at every vector width
_DEPTH = 1200  # terms summed in a job, whose weights then stay in the L2 cache


def gathered_product(source: Array, rows: Array, taps: Array, weights: Array) -> Array:
    """`source.flat[rows[:, None] + taps] @ weights`, where the weights' columns are a multiple of BLOCK."""
    if on_gpu(source):
        gathered = namespace_of(source).empty((len(rows), len(taps)), "float32")
        _gather(gathered.size, source.ravel(), rows, taps, gathered)
        return gathered @ weights
    parts = aligned_empty((-(-len(taps) // _DEPTH), len(rows), weights.shape[1]))
    _multiply(len(parts) * -(-len(rows) // _ROWS), source.ravel(), rows, taps, weights, parts)
    return parts[0] if len(parts) == 1 else parts.sum(axis=0)


@kernel
def _gather(job: int, source: Array, rows: Array, taps: Array, out: Array) -> None:
    row, tap = job // out.shape[1], job % out.shape[1]
    out[row, tap] = source[rows[row] + taps[tap]]


@kernel
def _multiply(job: int, source: Array, rows: Array, taps: Array, weights: Array, parts: Array) -> None:
    count, channels = len(rows), weights.shape[1]
    part, chunk = divmod(job, (count + _ROWS - 1) // _ROWS)
    row, first, last = chunk * _ROWS, part * len(taps) // len(parts), (part + 1) * len(taps) // len(parts)
    factors, out = at(weights, first * channels), at(parts, (part * count + row) * channels)
    multiply(
        at(source, 0), at(rows, row), min(_ROWS, count - row), at(taps, first), last - first,
        factors, channels, factors, False, out, channels,
    )  # fmt: skip
