"""The face laid flat, in about millimetres and with y up, and a coarse mesh on it. It is the same for everyone."""

import itertools
from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np

from facetool.compute.backend import Array
from facetool.reenact.face_model import JAW, MARGIN, FaceModel
from facetool.reenact.mesh import triangulated
from facetool.reenact.raster import rasterised

LIDS = ([36, 37, 38, 39], [36, 41, 40, 39]), ([42, 43, 44, 45], [42, 47, 46, 45])
_LIPS = [60, 61, 62, 63, 64], [60, 67, 66, 65, 64]
_OUTER_LIPS = [48, 49, 50, 51, 52, 53, 54], [48, 59, 58, 57, 56, 55, 54]
_LIP_COLUMNS, _LID_COLUMNS = 13, 7
_SIDE = 256
_SPACING, _CLEARANCE = 8, 4.5  # between the vertices on plain skin, and from them to a contour
_FOREHEAD = 0, 32  # from the brows to the top of the mesh
_LASHES, _CREASE = 1.5, 5.5  # from a lid's edge: the band that moves with it, and the end of that which stretches


class Opening(NamedTuple):
    """The vertices along its two edges, from the image's left. They share the corners."""

    upper: Array
    lower: Array


@dataclass(frozen=True, eq=False)
class Chart:
    """Its first vertices lie on contours, and are made of landmarks. The rest lie on plain skin."""

    points: Array
    triangles: Array
    landmarks: Array
    openings: tuple[Opening, ...]  # the mouth and the eyes
    splines: Array  # (on contours, 68)
    shifts: Array
    vertices: Array  # (on plain skin, 3): of the model
    weights: Array

    @classmethod
    def of(cls, model: FaceModel) -> "Chart":
        marks = model.mean[model.landmarks]
        flat, contours = _flattened(marks, marks), _Contours()
        # Closed lips would coincide, so here they are parted.
        parted = flat.copy()
        parted[60:] += np.array([0, 0.4, 0.4, 0.4] * 2)[:, None] * (flat[[48, 50, 51, 52, 54, 56, 57, 58]] - flat[60:])
        parted[[60, 64]] = flat[[48, 54]] + [(2.5, 0), (-2.5, 0)]
        mouth, _ = (contours.ring(lips, _LIP_COLUMNS) for lips in (_LIPS, _OUTER_LIPS))
        left, right, _, _ = (contours.ring(lids, _LID_COLUMNS, widened) for widened in (0, _LASHES) for lids in LIDS)
        splines, shifts = np.array(contours.splines), np.array(contours.shifts)
        lines = splines @ parted + shifts[:, :2]
        skin, vertices, weights = _plain_skin(model, flat, lines)
        points, openings = np.concatenate([lines, skin]), (mouth, left, right)
        edges = [pair for opening in openings for line in opening for pair in itertools.pairwise(line)]
        triangles = triangulated(points, edges, longest=2.5 * _SPACING)
        return cls(points, triangles, parted, openings, splines, shifts, vertices, weights)


class _Contours:
    """Vertices on curves through the landmarks: each one's weights of them, and a fixed shift."""

    def __init__(self) -> None:
        self.splines: list[Array] = []
        self.shifts: list[Array] = []

    def ring(self, edges: tuple[list[int], list[int]], columns: int, widened: float = 0) -> Opening:
        angles, first = np.linspace(np.pi, 0, columns), len(self.splines)
        for edge, side, kept in zip(edges, (1, -1), (slice(None), slice(1, -1)), strict=True):
            self.splines.extend((_spline(len(edge), columns) @ np.eye(68)[edge])[kept])
            self.shifts.extend(
                widened * np.column_stack([np.cos(angles) ** 5, side * abs(np.sin(angles)) ** 0.25, 0 * angles])[kept]
            )
        upper = first + np.arange(columns)
        return Opening(upper, np.r_[upper[0], upper[1:-1] + columns - 1, upper[-1]])


def _spline(knots: int, columns: int) -> Array:
    """The (columns, knots) weights of the natural cubic spline through evenly spaced knots."""
    places = np.arange(knots, dtype=float)

    def terms(at: Array) -> Array:
        return np.column_stack([abs(at[:, None] - places) ** 3, np.ones(len(at)), at])

    system = np.vstack([terms(places), np.pad(terms(places)[:, knots:].T, ((0, 0), (0, 2)))])
    return terms(np.linspace(0, knots - 1, columns)) @ np.linalg.inv(system)[:, :knots]


def centre(marks: Array) -> Array:
    return marks[30] * (1, 1, 0) + (0, 0, marks[[0, 16], 2].mean() - 25)


def _flattened(points: Array, marks: Array) -> Array:
    """As seen from behind the head, which unfolds the cheeks. The mouth keeps its size."""
    eye = centre(marks) - (0, 0, 110)
    return (points - eye)[:, :2] * (marks[48, 2] - eye[2]) / (points - eye)[:, 2:].clip(1)


def _plain_skin(model: FaceModel, landmarks: Array, contours: Array) -> tuple[Array, Array, Array]:
    """A honeycomb of points between the contours: where they are in the chart, and between which model vertices."""
    flat = _flattened(model.mean, model.mean[model.landmarks])
    projected = np.column_stack([flat * (1, -1) + _SIDE // 2, model.mean[:, 2] - model.mean[:, 2].min() + 1])
    outer = model.triangles[(model.parts[model.triangles] <= MARGIN).all(axis=1)]
    raster = rasterised(projected.astype(np.float32), outer, (_SIDE, _SIDE))
    row, column = np.array(np.divmod(raster.pixels, _SIDE)) - _SIDE // 2
    rise = _SPACING - 1
    chosen = np.flatnonzero((row % rise == 0) & ((column + row // rise * _SPACING // 2) % _SPACING == 0))
    everywhere = np.column_stack([column, -row]).astype(float)
    creases = np.vstack([(_spline(4, _LID_COLUMNS) @ landmarks[upper])[1:-1] for upper, _ in LIDS])
    creases[:, 1] += _CREASE
    creases = np.array([((everywhere - point) ** 2).sum(axis=1).argmin() for point in creases])
    points, contours = everywhere[chosen], np.vstack([contours, everywhere[creases]])
    outline = cv2.convexHull(np.vstack([landmarks[:JAW], landmarks[JAW:27] + _FOREHEAD]).astype(np.float32))
    holes = [landmarks[ring].astype(np.float32) for ring in (slice(36, 42), slice(42, 48), slice(48, 60))]
    kept = np.linalg.norm(points[:, None] - contours, axis=2).min(axis=1) > _CLEARANCE
    kept &= [
        cv2.pointPolygonTest(outline, point, True) > -2
        and all(cv2.pointPolygonTest(hole, point, False) < 0 for hole in holes)
        for point in points.tolist()
    ]
    chosen = np.r_[np.unique(creases), chosen[kept]]
    return everywhere[chosen], raster.vertices[chosen], raster.weights[chosen]
