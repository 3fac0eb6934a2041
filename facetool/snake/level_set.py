"""The contours as the zero level of an image, so that they can split, merge and open holes.

Each step carries that image along the pull, adds the pressure, and blurs it, which moves the level by its curvature
(Merriman, Bence & Osher 1992). Clipping it keeps the level steep.
"""

from collections.abc import Sequence

import cv2
import numpy as np

from facetool.compute.backend import Array, to_host
from facetool.errors import UsageError
from facetool.geometry.contours import area, filled, length, outlines, resampled
from facetool.geometry.filters import gaussian, remapped
from facetool.snake.result import Contour, Watcher, start_radius, within
from facetool.snake.settings import Settings
from facetool.snake.view import View, level_scales

_BURST, _COLOUR_ROUNDS = 4, 6
_GAIN = 1.25  # which restores the steepness that the blur takes
_SETTLED = 0.02  # pixels that the contours move in a step, on average
_SPECK = 0.004  # of the start's area: a smaller part or hole is dropped


def level_set(image: Array, starts: Sequence[Array], settings: Settings, watch: Watcher | None = None) -> list[Contour]:
    """Every contour of the parts that the starts touch, largest first."""
    if not settings.closed or settings.springs:
        raise UsageError("a level set has closed contours only, and takes no springs")
    radius = start_radius(image, starts, closed=True)
    curves, iterations, settled = [within(image, start) for start in starts], 0, True
    scales = level_scales(radius, settings)
    for scale in scales[len(scales) > 2 :]:  # the coarsest would lose thin parts
        blur, outgrown = settings.sigma and settings.sigma * scales[-1] / scale, True
        while outgrown and settled:
            view = View(image, curves, radius, scale, blur, settings)
            found, steps, settled = _evolved(view, curves, radius, settings, settings.iterations - iterations, watch)
            iterations += steps
            if not found:
                return [
                    Contour(np.repeat(np.vstack(curves).mean(axis=0)[None], 3, axis=0), True, iterations, "collapsed")
                ]
            curves, outgrown = list(map(view.outward, found)), view.is_outgrown(np.vstack(found))
    stopped = "converged" if settled else "iteration limit"
    spaced = (
        resampled(curve, settings.points or max(round(length(curve) * min(scales[-1], 1) / 1.5), 8)) for curve in curves
    )
    return sorted(
        (Contour(curve, True, iterations, stopped, area(curve) < 0) for curve in spaced),
        key=lambda one: -abs(area(one.points)),
    )


def _evolved(
    view: View, curves: list[Array], radius: float, settings: Settings, most: int, watch: Watcher | None
) -> tuple[list[Array], int, bool]:
    """The curves in the view, the steps, and whether they settled."""
    inside = start = filled(list(map(view.inward, curves)), tuple(view.size))
    levels, grid = 2 * view.xp.asarray(inside, np.float32) - 1, view.places()
    # A blur of σ moves the level by σ²/2 times its curvature.
    sigma, speck = (
        max((settings.tension * radius * view.scale) ** 0.5 * 0.7, 0.6),
        _SPECK * np.pi * (radius * view.scale) ** 2,
    )
    steps, settled = 0, False
    while steps < most and not settled:
        if steps < _BURST * _COLOUR_ROUNDS:
            field = view.field(inside, solid=False)
            if not field.any():  # nothing holds the contours against their tension
                return [], steps, True
            source, pressure = grid - field[..., :2], 0.6 * field[..., 2]
        for _ in range(taken := min(_BURST, most - steps)):
            levels = gaussian((_GAIN * remapped(levels, source) + pressure).clip(-1, 1), sigma)
        before, inside, steps = inside, to_host(levels > 0), steps + taken
        outline = np.count_nonzero(inside[1:] != inside[:-1]) + np.count_nonzero(inside[:, 1:] != inside[:, :-1])
        settled = bool(np.count_nonzero(inside != before) <= _SETTLED * _BURST * outline)
        if watch:
            watch(list(map(view.outward, outlines(to_host(levels)))))
    levels, (_, parts) = to_host(levels), cv2.connectedComponents(inside.view(np.uint8))
    levels[inside & ~np.isin(parts, np.unique(parts[start]))] = -1
    return [curve for curve in outlines(levels) if abs(area(curve)) > speck], steps, settled
