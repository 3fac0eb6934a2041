"""Reads an image between its pixels."""

import numpy as np

from facetool.compute.backend import Array, namespace_of
from facetool.compute.kernel import brief_kernel


def sampled(images: Array, points: Array) -> Array:
    """(..., points, channels, 3): the bilinear value at each x and y, and its two derivatives.

    The float32 images are (..., rows, columns, channels), and each has its own points.
    """
    xp, channels = namespace_of(images), images.shape[-1]
    out, images = xp.empty((*points.shape[:-1], channels, 3), np.float32), images.reshape(-1, *images.shape[-3:])
    flat = points.reshape(-1, points.shape[-1])
    _sample(len(flat), xp.ascontiguousarray(images), points.shape[-2], flat, out.reshape(len(flat), channels, 3))
    return out


@brief_kernel
def _sample(job: int, images: Array, each: int, points: Array, out: Array) -> None:
    x = min(points[job, 0] + 0.0, images.shape[2] - 1.001) if points[job, 0] > 0 else 0.0
    y = min(points[job, 1] + 0.0, images.shape[1] - 1.001) if points[job, 1] > 0 else 0.0
    own, left, top = job // each, int(x), int(y)
    for channel in range(images.shape[3]):
        upper, lower = images[own, top, left, channel], images[own, top + 1, left, channel]
        upper_step = images[own, top, left + 1, channel] - upper
        lower_step = images[own, top + 1, left + 1, channel] - lower
        down = lower - upper + (x - left) * (lower_step - upper_step)
        out[job, channel, 0] = upper + (x - left) * upper_step + (y - top) * down
        out[job, channel, 1], out[job, channel, 2] = upper_step + (y - top) * (lower_step - upper_step), down
