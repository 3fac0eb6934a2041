"""Triangle meshes: normals, subdivision and triangulation."""

from collections.abc import Iterable
from typing import NamedTuple

import cv2
import numpy as np

from facetool.compute.backend import Array
from facetool.compute.kernel import kernel


def normals(shapes: Array, triangles: Array) -> Array:
    """The unit vertex normals of each of (shapes, vertices, 3)."""
    out = np.zeros(shapes.shape, np.float32)
    _normals(len(shapes), np.ascontiguousarray(shapes, np.float32), triangles, out)
    return out


@kernel
def _normals(job: int, shapes: Array, triangles: Array, out: Array) -> None:
    for triangle in triangles:
        a, b, c = shapes[job, triangle[0]], shapes[job, triangle[1]], shapes[job, triangle[2]]
        for axis in range(3):
            u, v = (axis + 1) % 3, (axis + 2) % 3
            across = (b[u] - a[u]) * (c[v] - a[v]) - (b[v] - a[v]) * (c[u] - a[u])
            for vertex in triangle:
                out[job, vertex, axis] += across
    for normal in out[job]:
        scale = (normal[0] ** 2 + normal[1] ** 2 + normal[2] ** 2 + 1e-20) ** -0.5
        normal[0], normal[1], normal[2] = normal[0] * scale, normal[1] * scale, normal[2] * scale


class Subdivision(NamedTuple):
    """Each new vertex is a weighted sum of old ones, of which the first is nearest. Old vertices keep their numbers."""

    vertices: Array
    weights: Array
    triangles: Array


def subdivision(triangles: Array, count: int) -> Subdivision:
    """Loop's (1987): each triangle becomes four. Borders are only halved."""
    starts, ends, opposites = (np.roll(triangles, -shift, axis=1).ravel().astype(np.int64) for shift in range(3))
    keys, first, edge_of, uses = np.unique(
        np.minimum(starts, ends) * count + np.maximum(starts, ends),
        return_index=True,
        return_inverse=True,
        return_counts=True,
    )
    last = np.zeros(len(keys), int)
    last[edge_of] = np.arange(len(edge_of))
    order = np.argsort(starts, kind="stable")
    valences = np.bincount(starts, minlength=count)
    width = int(np.clip(valences.max() + 1, 4, 33))
    vertices, weights = np.zeros((count + len(keys), width), np.int32), np.zeros((count + len(keys), width), np.float32)

    moves = (valences >= 3) & (valences < width)
    moves[starts[uses[edge_of] != 2]] = False
    places = 1 + np.arange(len(order)) - (valences.cumsum() - valences)[starts[order]]
    own, kept = starts[order], moves[starts[order]]
    vertices[own[kept], places[kept]], weights[own[kept], places[kept]] = ends[order][kept], 3 / 8 / valences[own[kept]]
    vertices[:count, 0], weights[:count, 0] = np.arange(count), np.where(moves, 5 / 8, 1)
    vertices[count:, :4] = np.column_stack([starts[first], ends[first], opposites[first], opposites[last]])
    weights[count:, :4] = np.where(uses[:, None] == 2, (3 / 8, 3 / 8, 1 / 8, 1 / 8), (0.5, 0.5, 0, 0))
    (a, b, c), (ab, bc, ca) = triangles.T, count + edge_of.reshape(-1, 3).T
    return Subdivision(
        vertices,
        weights,
        np.stack([a, ab, ca, b, bc, ab, c, ca, bc, ab, bc, ca], axis=1).reshape(-1, 3).astype(np.int32),
    )


def triangulated(points: Array, edges: Iterable[tuple[int, int]], longest: float) -> Array:
    """Delaunay's triangles of 2D points, less those with too long a side, and flipped where that gives an edge."""
    reach = int(2 * abs(points).max())
    delaunay = cv2.Subdiv2D((-reach, -reach, 2 * reach, 2 * reach))  # importing SciPy's would take as long as 20 frames
    delaunay.insert(points.tolist())
    corners, keys = (
        np.array(delaunay.getTriangleList()).reshape(-1, 3, 2) @ (1, 1j),
        points.astype(np.float32) @ (1, 1j),
    )
    corners, order = corners[abs(corners - np.roll(corners, 1, axis=1)).max(axis=1) < longest], np.argsort(keys)
    triangles = order[np.searchsorted(keys[order], corners)].astype(np.int32)
    for a, b in edges:
        at_a, at_b = ({frozenset(triangles[n]) - {end}: n for n in np.nonzero(triangles == end)[0]} for end in (a, b))
        if not any(b in side for side in at_a):
            for side in list(at_a.keys() & at_b.keys())[:1]:
                triangles[[at_a[side], at_b[side]]] = [(a, b, other) for other in sorted(side)]
    return triangles
