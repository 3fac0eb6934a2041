"""The snake: one curve of points, coarse to fine."""

import numpy as np

from facetool.compute.backend import Array, to_host
from facetool.geometry.contours import area, distances, filled, length, resampled
from facetool.snake.result import Contour, Watcher, start_radius, within
from facetool.snake.settings import Settings
from facetool.snake.steps import advance, stiffness, without_loops
from facetool.snake.view import View, level_scales

_SPACING, _MOST_POINTS = 1.5, 3000  # pixels of the view between points
_BURST = 25  # steps between resamplings
_SETTLED = 0.05  # pixels of the view that no point moves across the curve, on average over a burst's last steps
_COLOUR_ROUNDS = 4  # how often a level counts the colours again
_COLLAPSED = 0.03  # of the start's radius, as the mean width
_FIXED = 1e9  # the stiffness that holds an end


def snake(image: Array, start: Array, settings: Settings, watch: Watcher | None = None) -> Contour:
    """The image is (rows, columns) or (rows, columns, 3): uint8, or floats from 0 to 1."""
    closed = settings.closed
    radius = start_radius(image, [start], closed=closed)
    backwards = closed and area(start) < 0  # the pressure needs to know which side is out
    curve, iterations, stopped = within(image, start[::-1] if backwards else start), 0, "converged"
    scales = level_scales(radius, settings)
    for scale in scales:
        blur = settings.sigma and settings.sigma * scales[-1] / scale
        outgrown = True
        while outgrown and stopped == "converged":
            radius = max(
                radius, length(curve, closed=closed) / (2 * np.pi)
            )  # a small seed must not stiffen as it grows
            evolution = _Evolution(View(image, [curve], radius, scale, blur, settings), curve, radius, settings, watch)
            stopped = evolution.run(settings.iterations - iterations, settings.points if scale == scales[-1] else None)
            curve, iterations, outgrown = evolution.curve, iterations + evolution.steps, evolution.outgrown
    count = settings.points or max(round(length(curve, closed=closed) * min(scales[-1], 1) / _SPACING), 16)
    curve = resampled(curve, count, closed=closed)
    return Contour(curve[::-1] if backwards else curve, closed, iterations, stopped)


class _Evolution:
    """A snake within one view."""

    def __init__(self, view: View, curve: Array, radius: float, settings: Settings, watch: Watcher | None) -> None:
        self._view, self._points, self._radius = view, view.inward(curve), radius * view.scale
        self._settings, self._closed, self._watch = settings, settings.closed, watch
        self.steps, self.outgrown = 0, False

    @property
    def curve(self) -> Array:
        return self._view.outward(self._points)

    def run(self, most: int, wanted: int | None) -> str:
        """Why it stopped. It settles with as many points as the view has use for, and then with those wanted."""
        counting = self._closed and self._settings.region != 0
        for number in range(_COLOUR_ROUNDS if counting else 1):
            before = self._points
            probing = number == 1 and self._settings.force == "gvf"
            inside = filled([before], tuple(self._view.size)) if counting else None
            field = to_host(self._view.field(inside, solid=True, probing=probing))  # the curve's solve is serial
            if (stopped := self._settle(field, most, None)) != "converged" or self.outgrown:
                return stopped
            if number > 1 and distances(self._points, [before]).mean() < 0.15:
                break
        return self._settle(field, most, wanted) if wanted else stopped

    def _settle(self, field: Array, most: int, wanted: int | None) -> str:
        settings, strongest = self._settings, max(float(abs(field[::3, ::3]).max()), 1e-3)
        limits, damping = (0.01 * strongest, 2 * strongest), np.full(2, 0.3 * strongest)
        while self.steps < most:
            span = length(self._points, closed=self._closed)
            count = wanted or int(np.clip(span / _SPACING, 12, _MOST_POINTS))
            count = len(self._points) if len(damping) > 2 and abs(count - len(damping)) < 0.1 * count else count
            self._points = resampled(self._points, count, closed=self._closed)
            damping = np.interp(np.linspace(0, len(damping) - 1, count), range(len(damping)), damping)
            turn = 2 * np.pi / count  # between points on the start's circle
            weights = settings.tension / (self._radius * turn**2), settings.rigidity / (self._radius * turn**4)
            band, ties = stiffness(count, *weights, closed=self._closed), self._ties(span / count)
            for steps in _BURST - 5, 5:
                steps, before = min(steps, most - self.steps), self._points.copy()
                advance(self._points, damping, field, band, ties, self._closed, steps, limits)
                self.steps += steps
            moved = _across(before, self._points) / max(steps, 1e-9)
            if self._closed:
                self._points = without_loops(self._points)
            if self._watch:
                self._watch([self.curve])
            if self._has_collapsed():
                return "collapsed"
            self.outgrown = self._view.is_outgrown(self._points)
            if self.outgrown or (steps and moved < _SETTLED):
                return "converged"
        return "iteration limit"

    def _ties(self, spacing: float) -> Array:
        """A spring pulls the point that is nearest to it."""
        ties = np.zeros((len(self._points), 3))
        for x, y, strength in self._settings.springs:
            anchor = self._view.inward(np.array([x, y]))
            ties[np.linalg.norm(self._points - anchor, axis=1).argmin()] = 10 * strength / spacing, *anchor
        if self._settings.curve == "fixed":
            ties[[0, -1], 0], ties[[0, -1], 1:] = _FIXED, self._points[[0, -1]]
        return ties

    def _has_collapsed(self) -> bool:
        span = length(self._points, closed=self._closed)
        width = 2 * area(self._points) / max(span, 1e-9) if self._closed else span
        return width < _COLLAPSED * self._radius


def _across(before: Array, after: Array) -> float:
    """The furthest that a point has moved across the curve."""
    (along_x, along_y), (dx, dy) = (after[2:] - after[:-2]).T, (after - before)[1:-1].T
    return float((abs(along_x * dy - along_y * dx) / (np.hypot(along_x, along_y) + 1e-12)).max())
