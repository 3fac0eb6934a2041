"""Paints textured triangles over a picture, which is all the drawing that reenactment does."""

import math
from typing import NamedTuple

import numpy as np

from facetool.compute.backend import Array, namespace_of, on_gpu
from facetool.compute.kernel import brief_kernel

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
    arrays = xp.asarray(vertices), xp.asarray(triangles), xp.zeros((height, width), np.uint8)
    _paint(-(-height // rows) * -(-width // columns), rows, columns, *arrays, texture.pixels, canvas.pixels)


def grid_triangles(rows: int, columns: int) -> Array:
    """Of points that are numbered row by row."""
    first = np.arange(rows * columns, dtype=np.int32).reshape(rows, columns)[:-1, :-1].reshape(-1, 1)
    return (first + np.array([0, columns, 1, 1, columns, columns + 1], np.int32)).reshape(-1, 3)


@brief_kernel
def _paint(
    job: int, rows: int, columns: int, vertices: Array, triangles: Array, done: Array, texture: Array, canvas: Array
) -> None:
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
            for x in range(math.ceil(first), math.floor(last) + 1):
                if shows and not done[y, x]:
                    _paint_pixel(
                        vertices, (a, b, c), b_start + b_slope * x, c_start + c_slope * x, texture, canvas, x, y
                    )
                done[y, x] = 1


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


def _paint_pixel(
    vertices: Array, corners: tuple[int, int, int], of_b: float, of_c: float, texture: Array, canvas: Array, x: int,
    y: int,
) -> None:  # fmt: skip
    u = min(max(_between(vertices, corners, of_b, of_c, 2), 0.0), texture.shape[1] - 1.0)
    v = min(max(_between(vertices, corners, of_b, of_c, 3), 0.0), texture.shape[0] - 1.0)
    column, row, opacity = int(u), int(v), _between(vertices, corners, of_b, of_c, 4)
    x0, x2, x3 = max(column - 1, 0), min(column + 1, texture.shape[1] - 1), min(column + 2, texture.shape[1] - 1)
    y0, y2, y3 = max(row - 1, 0), min(row + 1, texture.shape[0] - 1), min(row + 2, texture.shape[0] - 1)
    along, down, taps = _cubic(u - column), _cubic(v - row), (x0, column + 0, x2, x3)
    for channel in range(3):
        value = (
            down[0] * _row(texture, y0, taps, along, channel) + down[1] * _row(texture, row, taps, along, channel)
            + down[2] * _row(texture, y2, taps, along, channel) + down[3] * _row(texture, y3, taps, along, channel)
        ) * _between(vertices, corners, of_b, of_c, 5 + channel)  # fmt: skip
        under = canvas[y, x, channel] + 0.0
        canvas[y, x, channel] = int(min(max(under + opacity * (value - under) + 0.5, 0.0), 255.0))


def _between(vertices: Array, corners: tuple[int, int, int], of_b: float, of_c: float, field: int) -> float:
    at_a = vertices[corners[0], field]
    return at_a + of_b * (vertices[corners[1], field] - at_a) + of_c * (vertices[corners[2], field] - at_a)


def _cubic(t: float) -> tuple[float, float, float, float]:
    """Catmull and Rom's weights. A bilinear face would be visibly softer than the frame around it."""
    before, after = -0.5 * t * (1 - t) * (1 - t), -0.5 * t * t * (1 - t)
    second = t + before - 2 * after
    return before, 1 - before - second - after, second, after


def _row(texture: Array, row: int, taps: tuple[int, ...], weights: tuple[float, ...], channel: int) -> float:
    return (
        weights[0] * texture[row, taps[0], channel] + weights[1] * texture[row, taps[1], channel]
        + weights[2] * texture[row, taps[2], channel] + weights[3] * texture[row, taps[3], channel]
    )  # fmt: skip
