"""Explicit vectors for CPU kernels.

Each function is written here in NumPy, which defines it and lets a kernel's body run uncompiled.
`lowering` gives the same function to Numba as vector instructions.

A vector is any constant number of float32 or float64 lanes; LLVM spreads it over the registers that it needs. It
has `+`, `-` and `*`, with another vector or with a number. Memory is addressed flat and unchecked.
"""

from typing import Any

import numpy as np

from facetool.compute.backend import Array

Vector = Any
Tile = tuple[Vector, ...]
"""Vectors that stay in registers together."""


def at(memory: Array, offset: int) -> Array:
    """The memory from its flat index `offset` on. Compiled, this is a bare pointer, with no length."""
    return memory.reshape(-1)[offset:]


def load(memory: Array, offset: int, lanes: int) -> Vector:
    """`lanes` consecutive float32 or uint8 values as float32, or float64 ones as they are."""
    return at(memory, offset)[:lanes].astype(np.promote_types(memory.dtype, np.float32))


def store(memory: Array, offset: int, vector: Vector) -> None:
    at(memory, offset)[: len(vector)] = vector


def store_bytes(memory: Array, offset: int, vector: Vector) -> None:
    """The values must lie from 0 up to 256, and are rounded down."""
    store(memory, offset, vector)


def broadcast(value: float, lanes: int) -> Vector:
    return np.full(lanes, value, np.float32)


def widened(vector: Vector) -> Vector:
    return vector.astype(np.float64)


def maximum(a: Vector, b: Vector) -> Vector:
    return np.where(a > b, a, b)


def where_greater(a: Vector, b: Vector | float, then: Vector, otherwise: Vector | float) -> Vector:
    return np.where(a > b, then, otherwise)


def total(vector: Vector) -> float:
    return float(vector.sum())


def tile_of(vector: Vector, rows: int) -> Tile:
    return (vector,) * rows


def row_starts(table: Array, first: int, last: int, rows: int) -> tuple[int, ...]:
    """`rows` entries of the table from `first` on, repeating entry `last` in place of any beyond it."""
    return tuple(int(table[min(first + row, last)]) for row in range(rows))


def add_products(tile: Tile, memory: Array, starts: tuple[int, ...], offset: int, vector: Vector) -> Tile:
    """The inner step of a matrix product: adds `memory[start + offset] * vector` to each row."""
    return tuple(row + at(memory, start + offset)[0] * vector for row, start in zip(tile, starts, strict=True))


def atomic_add(counter: Array, amount: int) -> int:
    """Adds to the int64 `counter[0]`, safely among threads, and returns what it held before."""
    before = int(counter[0])
    counter[0] += amount
    return before
