"""Paints what shows between the lips and between the lids. Teeth and eyes keep their size, and the skin covers them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from facetool.compute.backend import Array
from facetool.reenact.synthesis.chart import Opening
from facetool.reenact.synthesis.donors import Donor
from facetool.reenact.synthesis.painting import Patch, grid_triangles, paint
from facetool.reenact.synthesis.performance import ramp
from facetool.reenact.synthesis.teeth import CURVE, THROAT, Teeth

_STRETCH = 1.3  # the most by which real teeth are made taller
_INSET = 0.3  # millimetres of a donor's opening that may still be lip
_SEAM = 0.8  # to each side of the line between closed lips
_SETBACK = 5  # of the teeth from the lips
_FAINT = 0.03  # an opacity that is not worth painting
_ACROSS = np.array([[0], [1], [1], [0]])  # the opacity of a band's rows


@dataclass(frozen=True, eq=False)
class Slit:
    """An opening in one frame. Along each edge, a row holds x and y in the head and then x and y in the frame."""

    upper: Array
    lower: Array

    @classmethod
    def of(cls, opening: Opening, shape: Array, points: Array) -> "Slit":
        return cls(*(np.hstack([shape[edge, :2], points[edge, :2]]) for edge in opening))

    @cached_property
    def heights(self) -> Array:
        return np.maximum(self.upper[:, 1] - self.lower[:, 1], 1e-3)

    @property
    def height(self) -> float:
        return float(self.heights.max())

    def at(self, depths: Array) -> Array:
        """The rows so many millimetres below the upper edge."""
        return self.upper + (depths / self.heights)[..., None] * (self.lower - self.upper)

    def narrowed(self, other: "Slit") -> "Slit":
        """Its middle part that is as wide as the other, if that is narrower."""
        share, columns = min(np.ptp(other.upper[:, 0]) / (np.ptp(self.upper[:, 0]) + 1e-6), 1), len(self.upper)
        places = (columns - 1) / 2 * (1 + share * np.linspace(-1, 1, columns))
        weights = np.maximum(1 - abs(places[:, None] - np.arange(columns)), 0)
        return Slit(weights @ self.upper, weights @ self.lower)


class Shortfall(NamedTuple):
    """How far each is drawn and not real. A real strip of teeth beside a drawn one would look like two rows."""

    throat: float
    lower_teeth: float
    upper_teeth: float

    @classmethod
    def of(cls, height: float, given: float, has_teeth: tuple[bool, bool]) -> "Shortfall":
        lack = height - _STRETCH * given
        upper, lower = (float(ramp(lack, 0.6, 1.2)) * (not has or given <= 2) for has in has_teeth)
        return cls(float(ramp(lack, -1, 0.3)), max(lower, float(ramp(lack, 11, 13))), upper)


def shows_teeth(mouth: Opening, donors: Sequence[Donor]) -> tuple[bool, bool]:
    """Whether the widest mouths have upper teeth, and lower. It holds for the clip, or drawn ones would flicker."""
    heights = np.array([Slit.of(mouth, one.shape, one.points).height for one in donors])
    upper, lower = np.median(np.array([one.teeth for one in donors])[heights >= 0.75 * heights.max()], axis=0)
    return upper > 1.3, lower > 0.9


@dataclass(frozen=True, eq=False)
class Filler:
    """Opacities and gains have a row for each column of the slit."""

    canvas: Patch
    slit: Slit
    pixels_per_mm: float

    def eye(self, donor: Donor, given: Slit, opacity: Array, gains: Array) -> None:
        heights = self.slit.heights
        depths = self._band(0 * heights, heights)
        sources = given.at(self._covered(given) + depths * np.minimum(given.heights / heights, 1))
        self._paint(depths, donor.patch, sources[..., 2:], opacity, gains)

    def real_teeth(self, donor: Donor, given: Slit, short: Shortfall, opacity: Array, gains: Array) -> None:
        """The donor's upper teeth hang from above and the rest lies below, which may leave room between them."""
        if min(given.height - 2 * _INSET, self.slit.height) < 0.1:
            return
        heights, given = self.slit.heights, given.narrowed(self.slit)
        shown = np.maximum(given.heights - 2 * _INSET, 1e-3)
        stretch, covered = np.clip(heights / shown, 1, _STRETCH), self._covered(given)
        opacity = opacity * ramp(shown.max(), 0.4, 1.6)  # nearly closed lips show no more than their own shadow
        lower = self._band((heights - (1 - donor.bite) * shown * stretch - self._feather).clip(0), heights)
        # A lip that rises bares more of the upper teeth.
        bared = np.minimum(self.slit.upper[:, 1] - given.upper[:, 1], heights - shown * stretch).clip(0)
        taller = np.minimum(stretch + bared / (donor.bite * shown), _STRETCH**2)
        upper = self._band(0 * heights, ((donor.bite * shown - covered) * taller + self._feather).clip(0, heights))
        belows = shown - (heights - lower) / stretch, covered + upper / taller
        for depths, below, drawn in zip((lower, upper), belows, (short.lower_teeth, short.upper_teeth), strict=True):
            sources = given.at(_INSET + below.clip(0, shown))[..., 2:]
            self._paint(depths, donor.patch, sources, (1 - drawn) * opacity, gains)

    def drawn_teeth(
        self, teeth: Teeth, jaw: Array, bite: Array, view: Array, short: Shortfall, opacity: Array, gains: Array
    ) -> None:
        """`jaw` and `bite` are the middles of the lower and upper teeth's edges. `view` is the way to the camera."""
        slit, parallax = self.slit, -_SETBACK * view[:2] / max(view[2], 0.5)
        shade = gains * (0.45 + 0.55 * ramp(abs(np.linspace(-1, 1, len(gains))), 1, 0.5))[:, None]
        shade = shade * np.array([0.6, 0.95, 1, 0.9])[:, None, None]  # the lips cast shadows
        edge = bite[1] + CURVE * (slit.upper[:, 0] + parallax[0] - bite[0]) ** 2 - parallax[1]
        whole = self._band(0 * edge, slit.heights)
        upper = self._band(0 * edge, (slit.upper[:, 1] - edge + self._feather).clip(0, slit.heights))
        self._paint(whole, teeth.upper, THROAT, short.throat * opacity, shade)
        rows = (whole, teeth.lower, jaw, short.lower_teeth), (upper, teeth.upper, bite, short.upper_teeth)
        for depths, patch, middle, drawn in rows:
            self._paint(depths, patch, slit.at(depths)[..., :2] + parallax - middle, drawn * opacity, shade)

    def seam(self, teeth: Teeth, opacity: Array) -> None:
        """The dark line between lips that nearly meet, which lips that were apart do not bring with them."""
        opacity = 0.65 * ramp(self.slit.height, 2.2, 0.6) * np.r_[0, opacity[1:-1], 0]
        if opacity.max() < _FAINT:
            return
        slit, (width, _, across, down) = self.slit, self.slit.upper[-1] - self.slit.upper[0]
        step = _SEAM * np.array([0, -1, -down / width, across / width])
        line = replace(self, slit=Slit(slit.upper - step, slit.lower + step))
        line._paint(line._band(0 * opacity, line.slit.heights), teeth.upper, THROAT, opacity, np.full(3, 1.7))

    def soften(self, opacity: Array) -> None:
        """Blur the edges by a pixel. Where they cut through teeth or an eye, they would be jagged."""
        if opacity.max() < _FAINT:
            return
        edges = np.array([self.slit.upper, self.slit.lower])[..., 2:]
        local = self.canvas.local(edges).reshape(-1, 2)
        (left, top), (right, bottom) = (
            np.maximum([local.min(axis=0) - 4, local.max(axis=0) + 5], 0).astype(int).tolist()
        )
        part = self.canvas.pixels[top:bottom, left:right]
        if len(part) > 2 and part.size:
            part = part.astype(np.uint16)
            blurred = ((part[:-2] + 2 * part[1:-1] + part[2:] + 2) >> 2).astype(np.uint8)
            points = (edges[:, None] + np.array([-2, -0.8, 0.8, 2])[:, None, None] * (0, 1)).reshape(-1, 2)
            texture, columns = Patch(blurred, self.canvas.corner + np.array([left, top + 1])), len(opacity)
            triangles = np.vstack([grid_triangles(4, columns) + first for first in (0, 4 * columns)])
            paint(self.canvas, points, texture, points, triangles, np.tile((_ACROSS * opacity).ravel(), 2))

    @property
    def _feather(self) -> float:
        return max(0.7, 1.2 / self.pixels_per_mm)

    def _covered(self, given: Slit) -> Array:
        """How much of the donor's opening lies behind our upper edge."""
        return np.maximum(np.minimum(given.upper[:, 1] - self.slit.upper[:, 1], given.heights - self.slit.heights), 0)

    def _band(self, top: Array, bottom: Array) -> Array:
        """The depths of its four rows. It fades in between the first two and out between the last two."""
        feather = np.minimum((bottom - top) / 2, self._feather)
        return np.array([top, top + feather, bottom - feather, bottom])

    def _paint(self, depths: Array, texture: Patch, sources: Array, opacity: Array, gains: Array) -> None:
        opacity = _ACROSS * opacity * (depths[1] - depths[0]) / self._feather
        if opacity.max() >= _FAINT:
            points, gains = self.slit.at(depths)[..., 2:], np.broadcast_to(gains, (*depths.shape, 3))
            paint(
                self.canvas, points.reshape(-1, 2), texture, sources.reshape(-1, 2), grid_triangles(*depths.shape),
                opacity.ravel(), gains.reshape(-1, 3),
            )  # fmt: skip
