"""Draws one frame anew: its own face is moved to the wanted look, and retrieved mouths and eyes are blended in."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from facetool.compute.backend import Array, to_host
from facetool.reenact.synthesis.chart import Opening
from facetool.reenact.synthesis.donors import Blend, Donor
from facetool.reenact.synthesis.mask import Region
from facetool.reenact.synthesis.openings import Filler, Shortfall, Slit
from facetool.reenact.synthesis.painting import Patch, grid_triangles, paint
from facetool.reenact.synthesis.performance import ramp
from facetool.reenact.synthesis.survey import Survey, view_of
from facetool.reenact.synthesis.target import Target
from facetool.reenact.synthesis.teeth import Teeth

_CELL = 8  # millimetres between the points of the background
_REACH, _DRAG = 10, 2.5  # the background follows a vertex this far, and so many times further than the vertex moves
_MOST_BARED = 3.5  # millimetres of the lower teeth
_STILL = 0.2  # pixels
_OVERBITE, _LOWER_TEETH = 2.7, 2  # the teeth's edges, below the line between the lips at rest


@dataclass(frozen=True, eq=False)
class Compositor:
    target: Target
    survey: Survey
    teeth: Teeth
    has_teeth: tuple[bool, bool]  # upper and lower ones of its own

    def render(self, pixels: Array, index: int, look: Array, shares: Array, mouths: Blend, eyes: Blend) -> Array:
        """The frame, in which each vertex goes its share of the way from its own look to this one."""
        target, mask, scale = self.target, self.target.mask, self.target.pixels_per_mm(index)
        own_shape = mask.shape(target.looks[index])
        change, before = mask.shape(look) - own_shape, target.projected(index, own_shape)
        patch = target.patch(pixels, before, (_REACH + (_DRAG + 1) * abs(change).max()) * scale)
        view = view_of(target, index, patch, before)
        shares = shares * (1 - self.survey.hidden(view))
        shape = own_shape + shares[:, None] * change
        points = target.projected(index, shape)
        own = Donor(index, target.looks[index], patch, own_shape, before, view.colours, target.facing(index))
        triangles = mask.triangles[np.argsort(-points[mask.triangles, 2].sum(axis=1), kind="stable")]
        frame = _Frame(target, own, patch._replace(pixels=patch.pixels.copy()), shape, points, triangles, shares)
        frame.move(scale, np.min([frame.cover(mask.around_mouth, donor) for donor, _ in mouths], axis=0) > 0.999)
        frame.replace_eyes(eyes)
        frame.replace_mouth(mouths, self.teeth, self.has_teeth)
        (left, top), (height, width), result = patch.corner, patch.pixels.shape[:2], pixels.copy()
        result[top : top + height, left : left + width] = to_host(frame.canvas.pixels)
        return result


@dataclass(frozen=True, eq=False)
class _Frame:
    target: Target
    own: Donor
    canvas: Patch
    shape: Array
    points: Array
    triangles: Array  # the nearest first
    shares: Array

    def cover(self, region: Region, donor: Donor) -> Array:
        """How far the donor takes the place of this frame at each vertex."""
        return region.opacity * self.shares * ramp(donor.facing - self.own.facing, -0.6, -0.3)

    def move(self, scale: float, covered: Array) -> None:
        """The face, and behind it a grid in which what lies around the face follows it."""
        height, width = self.canvas.pixels.shape[:2]
        columns, rows = (np.linspace(0, n - 1, int(n / (_CELL * scale)) + 2) for n in (width, height))
        grid = np.dstack(np.meshgrid(columns, rows)).reshape(-1, 2) + self.canvas.corner
        after, moves = self.points[:, :2], (self.own.points - self.points)[:, :2]
        moves = np.vstack([moves, scale * _followed(grid / scale, after[::2] / scale, moves[::2] / scale)])
        triangles = np.vstack([self.triangles, len(after) + grid_triangles(len(rows), len(columns))])
        opacity, points = np.zeros(len(moves)), np.vstack([after, grid])
        shows = (abs(moves).max(axis=1) > _STILL) & np.r_[~covered, np.ones(len(grid), bool)]
        opacity[triangles[shows[triangles].any(axis=1)]] = 1
        paint(self.canvas, points, self.own.patch, points + moves, triangles, opacity)

    def replace_eyes(self, blend: Blend) -> None:
        mask = self.target.mask
        for opening in mask.eyes:
            self._smooth_lid(opening)
        layers = [(self.own, self.shares, np.ones((len(self.shares), 3))), *self._blended(mask.around_eyes, blend)]
        for opening in mask.eyes:
            filler, edge = self._filler(opening), opening.upper
            own = Slit.of(opening, self.own.shape, self.own.points)
            seen = ramp(self.own.facing[edge].min(), 0, 0.2)  # the nose may hide the far eye
            for donor, opacity, gains in layers:
                filler.eye(donor, Slit.of(opening, donor.shape, donor.points), seen * opacity[edge], gains[edge])
            filler.soften(np.full(len(edge), ramp(own.height - filler.slit.height, 1, 4)))

    def replace_mouth(self, blend: Blend, teeth: Teeth, has_teeth: tuple[bool, bool]) -> None:
        mask, rest, edge = self.target.mask, self.target.rest_shape, self.target.mask.mouth.upper
        layers = list(self._blended(mask.around_mouth, blend))
        filler, shares = self._filler(mask.mouth), self.shares[edge]
        given = [Slit.of(mask.mouth, donor.shape, donor.points) for donor, _ in blend]
        weights, heights = np.array([weight for _, weight in blend]), np.array([slit.height for slit in given])
        short = Shortfall.of(filler.slit.height, weights @ heights, has_teeth)
        if short.throat:
            line = rest[edge[len(edge) // 2], :2]
            jaw = line - (0, _LOWER_TEETH) + 0.9 * (self.shape[mask.chin] - rest[mask.chin])[:2]
            jaw[1] = min(jaw[1], filler.slit.lower[:, 1].min() + _MOST_BARED)
            light = (mask.around_mouth.light(self.own.colours)[edge] + 1) / (teeth.skin + 1)
            view = self.target.views[self.own.index]
            filler.drawn_teeth(teeth, jaw, line - (0, _OVERBITE), view, short, shares, light)
        for (donor, opacity, gains), slit in zip(layers, given, strict=True):
            filler.real_teeth(donor, slit, short, opacity[edge], gains[edge])
        apart = weights @ ramp(heights, 0.5, 3)
        filler.seam(teeth, apart * shares)
        filler.soften(0.8 * max(apart, short.throat) * shares)

    def _filler(self, opening: Opening) -> Filler:
        return Filler(self.canvas, Slit.of(opening, self.shape, self.points), self.target.pixels_per_mm(self.own.index))

    def _smooth_lid(self, opening: Opening) -> None:
        """A stretched lid is streaked by its lashes and its crease, so it borrows the skin under the eye."""
        (upper, lower), own = opening, self.own
        drops = (own.shape[upper, 1] - self.shape[upper, 1]).clip(0)
        if drops.max() > 2:
            rises = np.array([0.8 + 0 * drops, 2 + 0.15 * drops, 2 + 0.7 * drops, 3 + drops])[..., None] * (0, 1, 0)
            points, sources = (
                self.target.projected(own.index, rows.reshape(-1, 3))
                for rows in (self.shape[upper] + rises, own.shape[lower] - 0.5 * rises - (0, 3, 0))
            )
            opacity = np.outer([0, 0.75, 0.75, 0], ramp(drops, 1, 5)).ravel()
            paint(self.canvas, points, own.patch, sources, grid_triangles(4, len(upper)), opacity, 0.93)

    def _blended(self, region: Region, blend: Blend) -> Iterator[tuple[Donor, Array, Array]]:
        """Paints each donor's skin in the light of this frame, and gives it with its opacity and its gains."""
        later = sum(weight for _, weight in blend)
        for donor, weight in blend:
            later -= weight
            cover = self.cover(region, donor)
            opacity = cover * weight / (1 - cover * later).clip(1e-6)  # the donors after it cover a part of it again
            seen = (ramp(np.minimum(donor.facing, self.own.facing), 0.1, 0.5) * (self.shares + 1e-3) + 1e-5)[:, None]
            ours, theirs = (region.light(seen * (one.colours + 4)) for one in (self.own, donor))
            gains = (ours / theirs).clip(0.4, 2.5)
            triangles = self.triangles[region.near[self.triangles].all(axis=1)]
            paint(self.canvas, self.points, donor.patch, donor.points, triangles, opacity, gains)
            yield donor, opacity, gains


def _followed(places: Array, points: Array, moves: Array) -> Array:
    """Shepard's interpolation of the points' moves, which dies away with the distance from them."""
    ours, theirs = ((values - points[0]).astype(np.float32) for values in (places, points))
    squares = ((ours**2).sum(axis=1)[:, None] + (theirs**2).sum(axis=1) + 1) - 2 * ours @ theirs.T
    weights = 1 / (squares * squares * squares)
    mean = weights @ moves.astype(np.float32) / weights.sum(axis=1, keepdims=True)
    reach = _REACH + _DRAG * np.linalg.norm(mean, axis=1)
    return mean * ramp((np.sqrt(squares.min(axis=1).clip(0)) - 4) / reach, 1, 0)[:, None]
