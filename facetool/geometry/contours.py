"""Curves and polygons, as (n, 2) arrays, and the masks that they enclose."""

from collections.abc import Sequence

import numpy as np

from facetool.compute.backend import Array
from facetool.compute.kernel import brief_kernel
from facetool.geometry.transforms import as_points


def filled(polygons: Sequence[Array], size: tuple[int, int]) -> Array:
    """The pixels whose centres lie within an odd number of the polygons, so that one within another is a hole."""
    width, height = size
    crossings = np.zeros((height, width + 1), np.uint8)
    for start in polygons:
        end = np.roll(start, -1, axis=0)
        first, last = np.sort(np.ceil([start[:, 1], end[:, 1]]).clip(0, height).astype(int), axis=0)
        sides = np.repeat(np.arange(len(start)), last - first)
        rows = np.arange(len(sides)) - ((last - first).cumsum() - last)[sides]
        (x0, y0), (x1, y1) = start[sides].T, end[sides].T
        columns = np.ceil(x0 + (rows - y0) * (x1 - x0) / (y1 - y0)).clip(0, width).astype(int)
        np.bitwise_xor.at(crossings, (rows, columns), 1)
    return np.bitwise_xor.accumulate(crossings[:, :-1], axis=1).view(bool)


def length(curve: Array, *, closed: bool = True) -> float:
    return float(_arc_lengths(curve, closed)[1][-1])


def area(polygon: Array) -> float:
    """Positive if it runs clockwise on the screen."""
    x, y = polygon.T
    return float(x[:-1] @ y[1:] - x[1:] @ y[:-1] + x[-1] * y[0] - x[0] * y[-1]) / 2


def resampled(curve: Array, count: int, *, closed: bool = True) -> Array:
    """So many points, at equal distances along the curve."""
    points, along = _arc_lengths(curve, closed)
    return np.interp(np.arange(count) * (along[-1] / (count - (not closed))), along, points).view(float).reshape(-1, 2)


def ellipse(x: float, y: float, across: float, down: float, degrees: float = 0) -> Array:
    """From its centre, its two radii, and how far it is turned clockwise."""
    angles = np.linspace(0, 2 * np.pi, 360, endpoint=False)
    return as_points(
        complex(x, y) + (across * np.cos(angles) + 1j * down * np.sin(angles)) * np.exp(1j * np.radians(degrees))
    )


def distances(points: Array, polygons: Sequence[Array]) -> Array:
    """From each point to the nearest side of any of the polygons."""
    sides = np.vstack([np.hstack([polygon, np.roll(polygon, -1, axis=0)]) for polygon in polygons]).astype(float)
    _distances(len(points), np.ascontiguousarray(points, float), sides, out := np.empty(len(points)))
    return out


def outlines(levels: Array) -> list[Array]:
    """Where an image crosses zero. The outlines of its positive parts run clockwise, and holes the other way."""
    import cv2

    levels = np.pad(levels.astype(np.float32), 1, constant_values=-abs(levels).max(initial=1))
    # At twice the size, a contour steps through the midpoints between inner and outer pixels.
    between: Array = np.kron((levels > 0).view(np.uint8), np.ones((2, 2), np.uint8))
    found = []
    for contour in cv2.findContours(between, cv2.RETR_LIST, cv2.CHAIN_APPROX_NONE)[0]:
        inner, half = np.divmod(contour[::-1, 0], 2)
        outer = inner + (2 * half - 1)
        here, beside, below = (
            levels[rows[:, 1], columns[:, 0]] for rows, columns in ((inner, inner), (inner, outer), (outer, inner))
        )
        others = np.column_stack([beside, below])
        shares = np.where(others <= 0, here[:, None] / np.maximum(here[:, None] - others, 1e-20), 0)
        crossings = shares.astype(bool).sum(axis=1, keepdims=True)
        found.append((inner - 1 + (2 * half - 1) * shares / np.maximum(crossings, 1))[crossings[:, 0] > 0])
    return [curve for curve in found if len(curve) >= 3]


def _arc_lengths(curve: Array, closed: bool) -> tuple[Array, Array]:
    points = np.ascontiguousarray(curve, float).view(complex)[:, 0]
    points = np.concatenate([points, points[:1]]) if closed else points
    return points, np.concatenate([[0], abs(points[1:] - points[:-1]).cumsum()])


@brief_kernel
def _distances(job: int, points: Array, sides: Array, out: Array) -> None:
    least = np.inf
    for side in sides:
        x, y = points[job, 0] - side[0], points[job, 1] - side[1]
        least = min(least, nearest_on_side(x, y, side[2] - side[0], side[3] - side[1])[1])
    out[job] = least**0.5


def nearest_on_side(x: float, y: float, dx: float, dy: float) -> tuple[float, float]:
    """How far along the side from the origin to (dx, dy) it is nearest to (x, y), and the squared distance there."""
    share = min(max((x * dx + y * dy) / (dx * dx + dy * dy + 1e-20), 0.0), 1.0)
    return share, (x - share * dx) ** 2 + (y - share * dy) ** 2
