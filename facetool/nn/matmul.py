"""The one SIMD matrix product behind every convolution on the CPU.

Its left factor is never stored: element (row, tap) is `source[rows[row] + taps[tap]]`. With `rows` at the
corners of a convolution's windows and `taps` at the values within one, the product is that convolution.
"""

from typing import Any

import numpy as np

from facetool.compute.backend import Array
from facetool.compute.simd import Vector, add_products, at, broadcast, load, row_starts, store, tile_of, where_greater
from facetool.compute.target import LANES, REGISTERS

BLOCK = 16
"""Output channels are padded to a multiple of this."""

# The sums held in registers: as many as leave room for a row of weights and one input value.
_WIDE = max(BLOCK, 2 * LANES)
_ROWS = min(8, REGISTERS * 3 // 4 // (_WIDE // LANES))


def window_offsets(shape: tuple[int, ...], size: int, xp: Any = np) -> Array:
    """Where each `size` × `size` window starts in an array of `shape` (samples, rows, columns, channels)."""
    samples, height, width, stride = shape
    sample, y, x = map(xp.arange, (samples, height - size + 1, width - size + 1))
    return (((sample[:, None, None] * height + y[:, None]) * width + x) * stride).ravel()


def tap_offsets(width: int, stride: int, size: int, channels: int) -> Array:
    """Where each value of a window lies from its start, in rows of `width` pixels of `stride` values."""
    y, x, channel = np.ogrid[:size, :size, :channels]
    return np.ravel((y * width + x) * stride + channel)


def prelu(value: Vector, slope: Vector) -> Vector:
    return where_greater(value, 0, value, value * slope)


def multiply(
    source: Array, rows: Array, count: int, taps: Array, depth: int,
    weights: Array, channels: int, activation: Array, activate: bool, out: Array, out_stride: int,
) -> None:  # fmt: skip
    """Write the product of (`count`, `depth`) gathered values and (`depth`, `channels`) weights.

    Row r goes to `out[r * out_stride]`. With `activate`, the bias and PReLU apply: `activation` holds
    `channels` biases and then as many slopes.
    """
    left = source, rows, count, taps, depth
    for first in range(0, channels, _WIDE):
        right = at(weights, first), channels, at(activation, first), activate
        if _WIDE == BLOCK or first + _WIDE <= channels:
            _panel(left, right, at(out, first), out_stride, _WIDE)
        else:
            _panel(left, right, at(out, first), out_stride, BLOCK)


def _panel(left: tuple[Any, ...], right: tuple[Any, ...], out: Array, out_stride: int, lanes: int) -> None:
    """`lanes` columns of the product."""
    source, rows, count, taps, depth = left
    weights, channels, activation, activate = right
    bias = load(activation, 0, lanes) if activate else broadcast(0, lanes)
    for first in range(0, count, _ROWS):
        starts = row_starts(rows, first, count - 1, _ROWS)
        sums = tile_of(bias, _ROWS)
        for tap in range(depth):
            sums = add_products(sums, source, starts, taps[tap], load(weights, tap * channels, lanes))
        for row in range(_ROWS):
            if first + row < count:
                value = prelu(sums[row], load(activation, channels, lanes)) if activate else sums[row]
                store(out, (first + row) * out_stride, value)
