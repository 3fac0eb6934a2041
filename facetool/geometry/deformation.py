"""Warps that follow landmarks. Points are complex, x + iy.

Both are linear in where the landmarks go: `weights @ moved landmarks` gives the moved points.
"""

import numpy as np

from facetool.compute.backend import Array
from facetool.compute.kernel import kernel
from facetool.geometry.contours import nearest_on_side
from facetool.geometry.transforms import as_points


def triangulate(landmarks: Array) -> Array:
    from scipy.spatial import Delaunay

    return Delaunay(np.column_stack([landmarks.real, landmarks.imag])).simplices.astype(np.int64)


def warp_weights(warp: str, landmarks: Array, triangles: Array, points: Array) -> Array:
    """The (points, landmarks) weights of the piecewise-affine warp or of the thin-plate spline."""
    if warp == "tps":
        return _thin_plate(landmarks, points)
    weights = nearest_on_mesh(landmarks, triangles, points)
    # Beyond the mesh, a point keeps its offset from the border, turned and scaled with the whole shape.
    centred = landmarks - landmarks.mean()
    return weights + (points - weights @ landmarks)[:, None] * centred.conj() / (abs(centred) ** 2).sum()


def nearest_on_mesh(landmarks: Array, triangles: Array, points: Array) -> Array:
    """The barycentric weights of each point or, if it lies outside, of the nearest point of the mesh."""
    weights = np.zeros((len(points), len(landmarks)))
    _nearest(len(points), as_points(landmarks.astype(complex)), triangles, as_points(points.astype(complex)), weights)
    return weights


@kernel
def _nearest(job: int, landmarks: Array, triangles: Array, points: Array, weights: Array) -> None:
    least, start, end, share = np.inf, 0, 0, 0.0
    x, y = points[job, 0], points[job, 1]
    for triangle in triangles:
        a, b, c = triangle[0], triangle[1], triangle[2]
        of_a, of_b, of_c = _area(landmarks, b, c, x, y), _area(landmarks, c, a, x, y), _area(landmarks, a, b, x, y)
        area = of_a + of_b + of_c
        if area != 0 and min(of_a * area, of_b * area, of_c * area) >= 0:
            weights[job, a], weights[job, b], weights[job, c] = of_a / area, of_b / area, of_c / area
            return
        for corner in range(3):
            first, second = triangle[corner], triangle[(corner + 1) % 3]
            dx, dy = landmarks[second, 0] - landmarks[first, 0], landmarks[second, 1] - landmarks[first, 1]
            along, distance = nearest_on_side(x - landmarks[first, 0], y - landmarks[first, 1], dx, dy)
            if distance < least:
                least, start, end, share = distance, first, second, along
    weights[job, start], weights[job, end] = 1 - share, share


def _area(landmarks: Array, a: int, b: int, x: float, y: float) -> float:
    return (landmarks[a, 0] - x) * (landmarks[b, 1] - y) - (landmarks[a, 1] - y) * (landmarks[b, 0] - x)


def _thin_plate(landmarks: Array, points: Array) -> Array:
    """Bookstein's spline (1989), with a little stiffness so that landmarks may coincide."""

    def terms(at: Array) -> Array:
        squares = abs(at[:, None] - landmarks) ** 2
        return np.column_stack([squares * np.log(squares + 1e-30), np.ones(len(at)), at.real, at.imag])

    count, top = len(landmarks), terms(landmarks.astype(complex))
    system = np.block([[top], [top[:, count:].T, np.zeros((3, 3))]])
    system[range(count), range(count)] += 1e-6 * landmarks.var()
    return terms(points) @ np.linalg.inv(system)[:, :count]
