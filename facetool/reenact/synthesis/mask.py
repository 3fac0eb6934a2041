"""The coarse mesh that carries the target's pixels. Its edges follow the lips and the lids, where the skin parts.

The *chart* is the face laid flat, in about millimetres, with y up. It is the same for everyone.
"""

import itertools
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import cv2
import numpy as np

from facetool.compute.backend import Array
from facetool.reenact.face_model import JAW, MARGIN, FaceModel
from facetool.reenact.linear import Linear, blended
from facetool.reenact.mesh import triangulated
from facetool.reenact.raster import rasterised
from facetool.reenact.synthesis.performance import UPPER_LIDS, Performer, ramp

CHART_SIDE = 256
_SPACING, _CLEARANCE = 8, 4.5  # between the vertices on plain skin, and from them to a contour
_FOREHEAD = 0, 32  # from the brows to the top of the mask
_LASHES = 1.5  # the band along each lid that moves with it and is not stretched
_CREASE, _LID_DRAG = 5.5, 0.2  # above the upper lid, and the share of a blink by which the skin from there on moves
_LIP_COLUMNS, _LID_COLUMNS = 13, 7
_LIPS = [60, 61, 62, 63, 64], [60, 67, 66, 65, 64]
_OUTER_LIPS = [48, 49, 50, 51, 52, 53, 54], [48, 59, 58, 57, 56, 55, 54]
_LIDS = ([36, 37, 38, 39], [36, 41, 40, 39]), ([42, 43, 44, 45], [42, 47, 46, 45])


class Opening(NamedTuple):
    """The vertices along its two edges, from the image's left. They share the corners."""

    upper: Array
    lower: Array


class Region(NamedTuple):
    """Where another frame's skin is blended in."""

    opacity: Array  # at each vertex
    near: Array  # whether a vertex is in a triangle of it
    surroundings: Array  # (near, near): the weights of the plain skin that tells the lighting at each

    def light(self, colours: Array) -> Array:
        """The mean of these colours of the vertices around each one. It is 1 away from the region."""
        light = np.ones_like(colours)
        light[self.near] = self.surroundings @ colours[self.near].astype(np.float32)
        return light


@dataclass(frozen=True, eq=False)
class Mask:
    shape: Linear  # by the look
    normals: Array  # at rest
    chart: Array
    triangles: Array
    mouth: Opening
    eyes: tuple[Opening, Opening]
    landmarks: Array  # in the chart
    plain: int  # the vertices from this one on lie on no contour

    @classmethod
    def of(cls, performer: Performer) -> "Mask":
        model = performer.model
        marks = model.mean[model.landmarks]
        flat, contours = _flattened(marks, marks), _Contours()
        # Closed lips would coincide in the chart, so there they are parted.
        parted = flat.copy()
        parted[60:] += np.array([0, 0.4, 0.4, 0.4] * 2)[:, None] * (flat[[48, 50, 51, 52, 54, 56, 57, 58]] - flat[60:])
        parted[[60, 64]] = flat[[48, 54]] + [(2.5, 0), (-2.5, 0)]
        mouth = contours.ring(_LIPS, _LIP_COLUMNS)
        contours.ring(_OUTER_LIPS, _LIP_COLUMNS)
        left, right = (contours.ring(lids, _LID_COLUMNS) for lids in _LIDS)
        for lids in _LIDS:
            contours.ring(lids, _LID_COLUMNS, _LASHES)
        splines, shifts = np.array(contours.splines), np.array(contours.shifts)
        lines = splines @ parted + shifts[:, :2]

        skin, vertices, weights = _plain_skin(model, flat, lines)
        nearness = 1 / (((skin[:, None] - parted[JAW:]) ** 2).sum(axis=2) + 4) ** 2
        followed = np.pad(nearness / (nearness.sum(axis=1, keepdims=True) + 12.0**-4), ((0, 0), (JAW, 0)))
        # A lid unfolds as it closes. The skin around it would drag the brow along, so it hardly follows.
        followed[:, UPPER_LIDS] *= _LID_DRAG
        rises = abs(model.expression[model.landmarks, 1])
        drag = np.where(rises[UPPER_LIDS].max(axis=0) > 3 * rises[:36].max(axis=0), _LID_DRAG, 1)
        drag = np.where(skin[:, 1:] > flat[36:48, 1].mean(), drag, 1)[:, None]
        offsets = np.kron(followed, np.eye(3)).reshape(len(skin), 3, -1)
        means = (
            splines @ performer.landmarks.mean + shifts,
            blended(model.mean + model.identity @ performer.identity.astype(np.float32), vertices, weights),
        )
        modes = (
            np.tensordot(splines, performer.landmarks.modes, 1),
            np.dstack([drag * blended(model.expression, vertices, weights), offsets]),
        )
        shape = Linear(*(np.concatenate(parts).astype(np.float32) for parts in (means, modes)))
        chart = np.concatenate([lines, skin])
        edges = [pair for opening in (mouth, left, right) for line in opening for pair in itertools.pairwise(line)]
        triangles = triangulated(chart, edges, longest=2.5 * _SPACING)
        outwards = (shape.mean - _centre(marks)) / (1, 2, 1)  # as of an egg: true normals are too busy
        normals = outwards / np.linalg.norm(outwards, axis=1, keepdims=True)
        return cls(shape, normals, chart, triangles, mouth, (left, right), parted, len(lines))

    @cached_property
    def around_mouth(self) -> Region:
        """With the folds beside the mouth, and short of the nostrils and the jaw's outline."""
        opacity = self.oval(self.landmarks[66] + (0, 2), (38, 26), 1.6)
        return self._region(
            opacity * ramp(np.linalg.norm((self.chart - self.landmarks[30]) / (17, 11), axis=1), 0.9, 1.6)
        )

    @cached_property
    def around_eyes(self) -> Region:
        return self._region(self._eyes(1.6))

    @cached_property
    def chin(self) -> int:
        return int(np.linalg.norm(self.chart - self.landmarks[8] - (0, 10), axis=1).argmin())

    @cached_property
    def lower_lip(self) -> Array:
        return np.linalg.norm(self.chart - self.landmarks[[57, 66]].mean(axis=0), axis=1) < 7

    def _eyes(self, reach: float) -> Array:
        middles = (self.landmarks[lids[0]].mean(axis=0) for lids in _LIDS)
        return np.maximum(*(self.oval(middle, (21, 10), reach) for middle in middles))

    def _region(self, opacity: Array) -> Region:
        near = np.zeros(len(opacity), bool)
        near[self.triangles[(opacity[self.triangles] > 0).any(axis=1)]] = True
        squares = ((self.chart[near, None] - self.chart[near]) ** 2).sum(axis=2)
        weights = (1.02 - opacity[near]) * (np.flatnonzero(near) >= self.plain) / (squares + 15**2) ** 2
        return Region(opacity, near, (weights / weights.sum(axis=1, keepdims=True)).astype(np.float32))

    @cached_property
    def regions(self) -> dict[str, Array]:
        """Each region's share of each vertex. They add up to 1."""
        y, marks = self.chart[:, 1], self.landmarks[:, 1]
        eyes, mouth = self._eyes(1.4), ramp(y, marks[28], marks[30])
        return {"mouth": mouth * (1 - eyes), "eyes": eyes, "brows": (1 - mouth) * (1 - eyes)}

    def oval(self, centre: Array, radii: tuple[float, float], reach: float) -> Array:
        """For each vertex: 1 within an ellipse of the chart, and 0 beyond `reach` times its size."""
        return ramp(np.linalg.norm((self.chart - centre) / radii, axis=1), reach, 1)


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


def _centre(marks: Array) -> Array:
    return marks[30] * (1, 1, 0) + (0, 0, marks[[0, 16], 2].mean() - 25)


def _flattened(points: Array, marks: Array) -> Array:
    """As seen from behind the head, which unfolds the cheeks. The mouth keeps its size."""
    eye = _centre(marks) - (0, 0, 110)
    return (points - eye)[:, :2] * (marks[48, 2] - eye[2]) / (points - eye)[:, 2:].clip(1)


def _plain_skin(model: FaceModel, landmarks: Array, contours: Array) -> tuple[Array, Array, Array]:
    """A honeycomb of points between the contours: where they are in the chart, and between which model vertices."""
    flat = _flattened(model.mean, model.mean[model.landmarks])
    projected = np.column_stack([flat * (1, -1) + CHART_SIDE // 2, model.mean[:, 2] - model.mean[:, 2].min() + 1])
    outer = model.triangles[(model.parts[model.triangles] <= MARGIN).all(axis=1)]
    raster = rasterised(projected.astype(np.float32), outer, (CHART_SIDE, CHART_SIDE))
    row, column = np.array(np.divmod(raster.pixels, CHART_SIDE)) - CHART_SIDE // 2
    rise = _SPACING - 1
    chosen = np.flatnonzero((row % rise == 0) & ((column + row // rise * _SPACING // 2) % _SPACING == 0))
    everywhere = np.column_stack([column, -row]).astype(float)
    creases = np.vstack([(_spline(4, _LID_COLUMNS) @ landmarks[upper])[1:-1] for upper, _ in _LIDS])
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
