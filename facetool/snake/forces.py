"""What the image does to a contour: a vector field from its energy, and a pressure from its colours."""

import math

import cv2
import numpy as np

from facetool.compute.backend import Array, namespace_of
from facetool.geometry.filters import box, gaussian, gradient, resized
from facetool.snake.settings import Settings

_FLOW_SMOOTHNESS, _FLOW_SWEEPS = 0.1, 6
_BINS, _BIN_BLUR = 40, 0.7
_MIDDLE = 0.4  # of the greatest depth
_DISTINCT = 0.35, 0.6  # shares of two histograms that do not overlap, between which colours gain their say
_MOST_COUNTED = 40_000  # pixels of a histogram


def attraction(view: Array, sigma: float, settings: Settings) -> Array:
    """Minus the image's energy. A step of contrast c gives c, whatever the blur."""
    blurred = gaussian(view, sigma)
    grey, (dx, dy) = _mean_channel(blurred), gradient(blurred)
    total = settings.edge * sigma * math.sqrt(2 * math.pi) * _mean_channel(dx * dx + dy * dy) ** 0.5
    if settings.line:
        total += settings.line * grey
    if settings.termination:  # the curvature of the level lines, faded out where they are faint
        dx, dy = gradient(grey)
        (dxx, dxy), (_, dyy) = gradient(dx), gradient(dy)
        total += (
            settings.termination
            * 10
            * sigma**2
            * abs(dyy * dx * dx - 2 * dxy * dx * dy + dxx * dy * dy)
            / (dx * dx + dy * dy + 1e-6)
        )
    return total


def vector_field(view: Array, sigma: float, settings: Settings) -> Array:
    """The (rows, columns, 2) pull of the image's energy."""
    xp, potential = namespace_of(view), attraction(view, sigma, settings)
    if settings.force == "gradient":
        return sigma * _paired(*gradient(potential))
    least, most = float(potential.min()), float(potential.max())
    if most - least < 1e-4:
        return xp.zeros((*potential.shape, 2), np.float32)
    flow = gradient_vector_flow(((potential - least) / (most - least)) ** 2)
    strength = max(abs(settings.edge), abs(settings.line), abs(settings.termination))
    return flow * (0.5 * strength / ((flow[..., 0] ** 2 + flow[..., 1] ** 2) ** 0.5 + 1e-4))[..., None]


def gradient_vector_flow(edges: Array) -> Array:
    """Xu & Prince (1998): the edge map's gradient where that is large, and a smooth continuation of it elsewhere."""
    dx, dy = gradient(edges)
    weights = (dx * dx + dy * dy) / (4 * _FLOW_SMOOTHNESS)
    return _diffused(_paired(dx * weights, dy * weights), _paired(weights, weights))


def _diffused(weighted: Array, weights: Array) -> Array:
    """Jacobi's sweeps, from the solution at half the size."""
    size = weights.shape[1::-1]
    if min(size) < 8:
        flow = 0 * weighted
    else:
        halves = (4 * resized(part, (size[0] // 2, size[1] // 2)) for part in (weighted, weights))
        flow = resized(_diffused(*halves), size)
    shares = 1 / (1 + weights)
    for _ in range(_FLOW_SWEEPS * (4 if max(size) < 100 else 1)):
        flow = (box(flow, 3) + weighted) * shares
    return flow


class Colours:
    """Region competition (Zhu & Yuille 1996), with a histogram for each side of the contour."""

    def __init__(self, view: Array) -> None:
        self._xp, view = namespace_of(view), gaussian(view, 0.7)
        least, most = float(view.min()), float(view.max())
        levels = self._xp.atleast_3d((view - least) * ((_BINS - 0.01) / max(most - least, 0.05))).astype(np.int32)
        self._shape = (_BINS,) * levels.shape[2]
        self._bins = (
            levels[..., 0]
            if levels.shape[2] == 1
            else (levels[..., 0] * _BINS + levels[..., 1]) * _BINS + levels[..., 2]
        )
        steps = self._xp.arange(_BINS, dtype=np.float32)
        self._blur = self._xp.exp(-((steps - steps[:, None]) ** 2) / (2 * _BIN_BLUR**2)) * (
            abs(steps - steps[:, None]) < 4
        )
        self._blur /= self._blur.sum(axis=1, keepdims=True)

    def pressure(self, inside: Array, solid: bool) -> Array:
        """From 1 for a colour that is only inside, to -1 for one that is only outside.

        With `solid` it fades out where the object's middle is like the outside, as in a line drawing. The
        mask is on the host.
        """
        every = slice(None, None, 1 + int((inside.size / _MOST_COUNTED) ** 0.5))
        # The mixed colours along the contour would claim their pixels for whichever side has them now.
        bins, share = self._bins[every, every], cv2.blur(inside.view(np.uint8) * np.uint8(255), (5, 5))[every, every]
        inside, outside = share == 255, share == 0
        if not (inside.any() and outside.any()):
            return self._xp.zeros(self._bins.shape, np.float32)
        within, without = self._density(bins[inside]), self._density(bins[outside])
        verdicts = (within - without) / (within + without + 0.02 / within.size)
        if solid:
            depths = cv2.distanceTransform(np.pad(inside, 1).view(np.uint8), cv2.DIST_L2, 3)[1:-1, 1:-1]
            distinct = float(abs(self._density(bins[depths >= _MIDDLE * depths.max()]) - without).sum()) / 2
            verdicts *= float(np.clip((distinct - _DISTINCT[0]) / (_DISTINCT[1] - _DISTINCT[0]), 0, 1))
        return gaussian(verdicts.ravel()[self._bins], 0.8)

    def _density(self, bins: Array) -> Array:
        counts = self._xp.bincount(bins, minlength=math.prod(self._shape)).astype(np.float32) / len(bins)
        for _ in self._shape:  # each product blurs one axis, and moves it to the end
            counts = counts.reshape(_BINS, -1).T @ self._blur
        return counts


def _mean_channel(image: Array) -> Array:
    return image if image.ndim == 2 else (image[..., 0] + image[..., 1] + image[..., 2]) / 3


def _paired(first: Array, second: Array) -> Array:
    return namespace_of(first).stack([first, second], axis=2)
