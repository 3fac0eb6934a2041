"""Paints textured triangles over a picture, which is all the drawing that reenactment does."""

import math
from functools import cache, lru_cache
from typing import Any, NamedTuple

import numpy as np

from facetool.compute.backend import Array, namespace_of, on_gpu
from facetool.compute.kernel import brief_kernel
from facetool.compute.simd import Vector, broadcast, load, maximum, store_bytes, where_greater
from facetool.compute.target import TRIO

_PHASES = 64  # between two pixels
_GPU_TILE = 8  # pixels of a row


class Patch(NamedTuple):
    """A part of a frame."""

    pixels: Array  # uint8 RGB, on the back end
    corner: Array  # the frame's pixel at its top left
    scale: Array | float = 1.0

    def local(self, points: Array) -> Array:
        return (points[..., :2] - self.corner + 0.5) * self.scale - 0.5


def paint(
    canvas: Patch, points: Array, texture: Patch, sources: Array, triangles: Array, opacity: Array | float = 1.0,
    gains: Array | float = 1.0,
) -> None:  # fmt: skip
    """Show at each of the points what the texture has at its source. Where triangles overlap, the first counts."""
    vertices = np.empty((len(points), 8), np.float32)
    vertices[:, :2], vertices[:, 2:4] = canvas.local(points), texture.local(sources)
    vertices[:, 4], vertices[:, 5:] = opacity, gains
    xp, (height, width) = namespace_of(canvas.pixels), canvas.pixels.shape[:2]
    rows, columns = (1, _GPU_TILE) if on_gpu(canvas.pixels) else (height, width)
    arrays = xp.asarray(vertices), xp.asarray(triangles), _cubic(xp), xp.zeros((height, width), np.uint8)
    _paint(-(-height // rows) * -(-width // columns), rows, columns, *arrays, texture.pixels, canvas.pixels)


@lru_cache(maxsize=64)
def grid_triangles(rows: int, columns: int) -> Array:
    """Of points that are numbered row by row."""
    first = np.arange(rows * columns, dtype=np.int32).reshape(rows, columns)[:-1, :-1].reshape(-1, 1)
    return (first + np.array([0, columns, 1, 1, columns, columns + 1], np.int32)).reshape(-1, 3)


@brief_kernel
def _paint(
    job: int, rows: int, columns: int, vertices: Array, triangles: Array, cubic: Array, done: Array, texture: Array,
    canvas: Array,
) -> None:  # fmt: skip
    """A job owns a tile. A vertex holds its x and y, those in the texture, its opacity and its three gains."""
    across = (done.shape[1] + columns - 1) // columns
    top, left = job // across * rows, job % across * columns
    bottom, right = min(top + rows, done.shape[0]) - 1.0, min(left + columns, done.shape[1]) - 1.0
    for triangle in range(triangles.shape[0]):
        a, b, c = triangles[triangle, 0], triangles[triangle, 1], triangles[triangle, 2]
        ax, ay = vertices[a, 0] + 0.0, vertices[a, 1] + 0.0
        bx, by, cx, cy = vertices[b, 0] - ax, vertices[b, 1] - ay, vertices[c, 0] - ax, vertices[c, 1] - ay
        area = bx * cy - cx * by
        if not (abs(area) > 1e-6 and abs(area) < 1e12):  # NaN is neither
            continue
        shows = vertices[a, 4] + vertices[b, 4] + vertices[c, 4] > 0
        first_row, last_row = max(ay + min(min(by, cy), 0.0), top), min(ay + max(max(by, cy), 0.0), bottom)
        for y in range(math.ceil(first_row), math.floor(last_row) + 1):
            # Along the row, the shares of b and c are linear in x, and the triangle is where no share is negative.
            b_slope, c_slope = cy / area, -by / area
            b_start, c_start = -ax * b_slope - (y - ay) * cx / area, -ax * c_slope + (y - ay) * bx / area
            first, last = _not_negative(b_start, b_slope, left + 0.0, right)
            first, last = _not_negative(c_start, c_slope, first, last)
            first, last = _not_negative(1 - b_start - c_start, -b_slope - c_slope, first, last)
            span, shares = (y, math.ceil(first), math.floor(last) + 1), (b_start, c_start, b_slope, c_slope)
            for channel in range(0, 3 if shows else 0, TRIO):
                _paint_span(vertices, (a, b, c), shares, span, channel, cubic, done, texture, canvas)
            for x in range(span[1], span[2]):
                done[y, x] = np.uint8(1)


def _not_negative(start: float, slope: float, first: float, last: float) -> tuple[float, float]:
    """The part of the span from first to last where `start + slope * x` is not negative."""
    slack = start + 1e-6  # so that no pixel falls between two triangles
    if slope > 0:
        first = min(max(first, -slack / slope), last + 1)
    elif slope < 0:
        last = max(min(last, -slack / slope), first - 1)
    elif slack < 0:
        last = first - 1
    return first, last


def _paint_span(
    vertices: Array, corners: tuple[int, ...], shares: tuple[float, ...], span: tuple[int, ...], channel: int,
    cubic: Array, done: Array, texture: Array, canvas: Array,
) -> None:  # fmt: skip
    us, vs = _along(vertices, corners, shares, 2), _along(vertices, corners, shares, 3)
    opacities, height, width = _along(vertices, corners, shares, 4), texture.shape[0], texture.shape[1]
    gain = load(vertices, 8 * corners[0] + 5 + channel, TRIO)
    to_b = load(vertices, 8 * corners[1] + 5 + channel, TRIO) - gain
    to_c = load(vertices, 8 * corners[2] + 5 + channel, TRIO) - gain
    gain, gain_slope = gain + to_b * shares[0] + to_c * shares[1], to_b * shares[2] + to_c * shares[3]
    for x in range(span[1], span[2]):
        if done[span[0], x]:
            continue
        u = min(max(int(_PHASES * (us[0] + us[1] * x) + 0.5), 0), _PHASES * (width - 1))
        v = min(max(int(_PHASES * (vs[0] + vs[1] * x) + 0.5), 0), _PHASES * (height - 1))
        columns, rows = _taps(u // _PHASES, width, 3), _taps(v // _PHASES, height, 3 * width)
        along, down = u % _PHASES, v % _PHASES
        value = (
            _row(texture, rows[0] + channel, columns, cubic, along) * cubic[down, 0]
            + _row(texture, rows[1] + channel, columns, cubic, along) * cubic[down, 1]
        ) + (
            _row(texture, rows[2] + channel, columns, cubic, along) * cubic[down, 2]
            + _row(texture, rows[3] + channel, columns, cubic, along) * cubic[down, 3]
        )
        place, opacity = 3 * (span[0] * canvas.shape[1] + x) + channel, opacities[0] + opacities[1] * x
        under = load(canvas, place, TRIO) * (1 - opacity) + 0.5
        mixed = maximum(under + (gain + gain_slope * x) * opacity * value, broadcast(0, TRIO))
        store_bytes(canvas, place, where_greater(mixed, 255, broadcast(255, TRIO), mixed))


def _along(vertices: Array, corners: tuple[int, ...], shares: tuple[float, ...], field: int) -> tuple[float, float]:
    """A field of the vertices along the row: at x = 0, and its slope."""
    at_a = vertices[corners[0], field]
    to_b, to_c = vertices[corners[1], field] - at_a, vertices[corners[2], field] - at_a
    return at_a + to_b * shares[0] + to_c * shares[1], to_b * shares[2] + to_c * shares[3]


def _taps(first: int, length: int, step: int) -> tuple[int, int, int, int]:
    return step * max(first - 1, 0), step * first, step * min(first + 1, length - 1), step * min(first + 2, length - 1)


def _row(texture: Array, start: int, taps: tuple[int, ...], cubic: Array, phase: int) -> Vector:
    return (
        load(texture, start + taps[0], TRIO) * cubic[phase, 0] + load(texture, start + taps[1], TRIO) * cubic[phase, 1]
    ) + (
        load(texture, start + taps[2], TRIO) * cubic[phase, 2] + load(texture, start + taps[3], TRIO) * cubic[phase, 3]
    )


@cache
def _cubic(xp: Any) -> Array:
    """Catmull and Rom's weights at each phase. A bilinear face would be visibly softer than the frame around it."""
    powers = (np.arange(_PHASES)[:, None] / _PHASES) ** np.arange(4)
    return xp.asarray(powers @ [(0, 2, 0, 0), (-1, 0, 1, 0), (2, -5, 4, -1), (-1, 3, -3, 1)] / 2, np.float32)
