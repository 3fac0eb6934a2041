"""A z-buffer rasteriser with perspective-correct weights."""

import math
from typing import NamedTuple

import numpy as np

from facetool.compute.backend import Array, namespace_of, on_gpu
from facetool.compute.kernel import brief_kernel


class Raster(NamedTuple):
    nearness: Array  # (rows, columns): the inverse depth, or 0 where there is nothing
    pixels: Array  # the flat index of each covered pixel
    vertices: Array  # (pixels, 3)
    weights: Array


def rasterised(projected: Array, triangles: Array, size: tuple[int, int]) -> Raster:
    """Of what faces the camera. `projected` is float32, from `Camera.project`."""
    xp, (width, height) = namespace_of(projected), size
    nearness, seen = xp.zeros((height, width), np.float32), xp.empty((height, width), np.int32)
    weights, rows = xp.empty((height, width, 3), np.float32), 1 if on_gpu(projected) else height
    _rasterise(height // rows, rows, projected, triangles, nearness, seen, weights)
    pixels = xp.flatnonzero(nearness)  # a prefix scan
    return Raster(nearness, pixels, triangles[seen.ravel()[pixels]], weights.reshape(-1, 3)[pixels])


@brief_kernel
def _rasterise(
    job: int, rows: int, points: Array, triangles: Array, nearness: Array, seen: Array, weights: Array
) -> None:
    """A job owns a band of rows, so that no two write one pixel."""
    for triangle in range(triangles.shape[0]):
        a, b, c = triangles[triangle, 0], triangles[triangle, 1], triangles[triangle, 2]
        ax, ay, bx, by, cx, cy = points[a, 0], points[a, 1], points[b, 0], points[b, 1], points[c, 0], points[c, 1]
        area = (cx - ax) * (by - ay) - (bx - ax) * (cy - ay)
        if not (area > 1e-9 and area < 1e9):  # NaN is neither
            continue
        top, end = (
            max(math.ceil(min(min(ay, by), cy)), job * rows),
            min(math.floor(max(max(ay, by), cy)) + 1, (job + 1) * rows),
        )
        left, right = (
            max(math.ceil(min(min(ax, bx), cx)), 0),
            min(math.floor(max(max(ax, bx), cx)) + 1, nearness.shape[1]),
        )
        for y in range(top, end):
            for x in range(left, right):
                of_a, of_b = (cx - x) * (by - y) - (bx - x) * (cy - y), (ax - x) * (cy - y) - (cx - x) * (ay - y)
                of_c = (bx - x) * (ay - y) - (ax - x) * (by - y)
                if of_a >= 0 and of_b >= 0 and of_c >= 0:
                    of_a, of_b, of_c = of_a * points[a, 2], of_b * points[b, 2], of_c * points[c, 2]
                    total = of_a + of_b + of_c
                    if total > nearness[y, x] * area:
                        nearness[y, x], seen[y, x] = total / area, triangle
                        weights[y, x, 0], weights[y, x, 1], weights[y, x, 2] = of_a / total, of_b / total, of_c / total
