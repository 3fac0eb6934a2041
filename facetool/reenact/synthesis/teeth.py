"""Pictures of teeth and a tongue, for what the target never shows. They ride on the model's skull and jaw."""

from typing import Any, NamedTuple

import cv2
import numpy as np

from facetool.compute.backend import Array
from facetool.reenact.synthesis.painting import Patch
from facetool.reenact.synthesis.performance import ramp

_HALF, _FINE = 36, 6  # the pictures reach so many millimetres from the middle of the biting edge; pixels in each
# Where the teeth part, as seen from the front, in millimetres from the middle.
_UPPER_GAPS, _LOWER_GAPS = (0, 8.4, 14.4, 19.4, 23, 26, 28.5, 31, 37), (0, 5.2, 10.8, 16, 20.2, 23.6, 27, 30, 37)
THROAT = np.array([0, -20])
"""A point of the upper teeth's picture that is dark."""
CURVE = 0.0035
"""The biting edges rise by this times the square of the distance from the middle."""


class Teeth(NamedTuple):
    """The patches' coordinates are millimetres from the middle of the biting edge, with y up."""

    upper: Patch
    lower: Patch  # with the tongue and the throat
    skin: Array  # the colour that they suit

    @classmethod
    def of(cls, skin: Array, lips: Array, pixels_per_mm: float, xp: Any) -> "Teeth":
        level = max(float(skin.mean()), 1)
        enamel = min(0.85 * level + 55, 2.2 * level, 215) * ((skin + 1) / level) ** 0.42
        flesh = lips * ((lips + 1) / (lips.mean() + 1)) ** 0.4
        x, y = np.meshgrid(*(sign * (np.arange(2 * _HALF * _FINE) + 0.5 - _HALF * _FINE) / _FINE for sign in (1, -1)))
        x, y, sides = abs(x[:1]), y - CURVE * x**2, ramp(abs(x[:1]), 36, 8)[..., None]
        throat = 0.22 * flesh + 4
        tongue = ramp(np.hypot(x / 19, (y - 1) / 14), 1.15, 0.2)[..., None]
        back = throat + tongue * (0.52 * flesh - throat)
        side = round(2 * _HALF * np.clip(pixels_per_mm, 0.5, _FINE))

        def patch(behind: Array, gaps: tuple[float, ...], rise: Array, light: float) -> Patch:
            edge = np.abs(
                np.interp(np.asarray(x), gaps, range(len(gaps))) % 1 * 2 - 1
            )  # 0 in a tooth's middle, and 1 at its sides
            crown = ramp(rise - 0.9 * edge**6, -0.25, 0.5)[..., None]
            gum = ramp(rise + 2.5 * edge**2, 9.5, 11)[..., None]
            tooth = enamel * (1 - 0.07 * edge**2 - 0.22 * edge**16)[..., None]
            picture = behind + crown * (light * (0.3 + 0.7 * sides) * (tooth + gum * (0.9 * flesh - tooth)) - behind)
            small = cv2.resize(picture.astype(np.float32), (side, side), interpolation=cv2.INTER_AREA)
            pixels = xp.asarray(cv2.GaussianBlur(small, (0, 0), 0.6).clip(0, 255).astype(np.uint8))
            return Patch(pixels, np.array([0.5 - _HALF, 0.5 + _HALF]), np.array([1, -1]) * side / (2 * _HALF))

        return cls(patch(throat, _UPPER_GAPS, y, 1), patch(back, _LOWER_GAPS, -y, 0.75), skin)
