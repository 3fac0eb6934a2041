"""Linear filters of float32 images, with a schedule for each back end.

OpenCV runs them on the CPU. Each is separable, so on the GPU it is a matrix on either side of the image.
"""

from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any

import cv2
import numpy as np

from facetool.compute.backend import Array, namespace_of, on_gpu
from facetool.geometry.sampling import sampled

_SMOOTH, _DIFFERENCE = (0.25, 0.5, 0.25), (-0.5, 0.0, 0.5)


def gaussian(image: Array, sigma: float) -> Array:
    taps = tuple(cv2.getGaussianKernel(round(8 * sigma + 1) | 1, sigma).ravel().tolist())
    return _filtered(image, taps, taps)


def box(image: Array, width: int) -> Array:
    return _filtered(image, *[(1 / width,) * width] * 2)


def gradient(image: Array) -> tuple[Array, Array]:
    """Sobel's, along x and y."""
    return _filtered(image, _DIFFERENCE, _SMOOTH), _filtered(image, _SMOOTH, _DIFFERENCE)


def resized(image: Array, size: Sequence[int]) -> Array:
    """By area if it shrinks, and otherwise bilinearly. It may be of any type, and the result is float32."""
    if on_gpu(image):
        return _between(image.astype(np.float32), _resizing, *size)
    shrinks = size[0] * size[1] < image.shape[0] * image.shape[1]
    return np.asarray(cv2.resize(image, size, interpolation=cv2.INTER_AREA if shrinks else cv2.INTER_LINEAR), "f")


def remapped(image: Array, places: Array) -> Array:
    """A grey image's bilinear values at (rows, columns, 2) places. Beyond the border it repeats."""
    if on_gpu(image):
        return sampled(image[..., None], places.reshape(-1, 2))[:, 0, 0].reshape(places.shape[:2])
    return cv2.remap(image, places, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)


def _filtered(image: Array, across: tuple[float, ...], down: tuple[float, ...]) -> Array:
    if on_gpu(image):
        return _between(image, _filtering, across, down)
    return cv2.sepFilter2D(image, -1, np.array(across), np.array(down))


def _between(image: Array, matrix: Callable[[Any, int, Any], Array], across: Any, down: Any) -> Array:
    xp, (height, width) = namespace_of(image), image.shape[:2]
    rows = (matrix(xp, height, down) @ image.reshape(height, -1)).reshape(-1, *image.shape[1:])
    return rows @ matrix(xp, width, across).T if image.ndim == 2 else matrix(xp, width, across) @ rows


@lru_cache(maxsize=64)
def _filtering(xp: Any, length: int, taps: tuple[float, ...]) -> Array:
    return xp.asarray(_filtered(np.eye(length, dtype=np.float32), (1.0,), taps))


@lru_cache(maxsize=16)
def _resizing(xp: Any, length: int, wanted: int) -> Array:
    centres, reach = (xp.arange(wanted)[:, None] + 0.5) * (length / wanted), max(length / wanted, 1) / 2
    pixels = xp.arange(length)
    shares = (xp.minimum(centres + reach, pixels + 1) - xp.maximum(centres - reach, pixels)).clip(0)
    return (shares / shares.sum(axis=1, keepdims=True)).astype(np.float32)
