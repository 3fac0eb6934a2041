"""Area resampling of an RGB image into floats from -1 to 1. Pixel i spans [i, i + 1] here.

Each output pixel is the mean of the image over its footprint, and black where that leaves the image. A
footprint is at least one pixel wide, which makes enlarging bilinear.
"""

import itertools
import math
from collections.abc import Sequence

import numpy as np

from facetool.compute.backend import Array, namespace_of, on_gpu
from facetool.compute.cpu import scratch
from facetool.compute.kernel import kernel
from facetool.compute.simd import at, broadcast, load, store

PIXEL_MEAN, PIXEL_SCALE = 127.5, 1 / 128  # the floats are (RGB - mean) × scale
_RUN = 64  # bytes of a row that are summed at a time: one cache line


def footprint(origin: float, step: float, index: int) -> tuple[float, float]:
    """Where output pixel `index` starts and ends along an axis."""
    centre, reach = origin + (index + 0.5) * step, max(step, 1.0) / 2
    return centre - reach, centre + reach


def coverage(start: float, end: float, pixel: int) -> float:
    """The share of a footprint that lies in the image's pixel."""
    return max(min(end, pixel + 1.0) - max(start, pixel + 0.0), 0.0) / (end - start)


def work_size(image_shape: tuple[int, ...], columns: int, largest_step: float) -> int:
    """The floats that `plan_columns` and `resample_rows` need."""
    height, width = image_shape[:2]
    return columns * (_tap_count(largest_step, width) + 1) + _tap_count(largest_step, height) + 3 * width + 2 * _RUN


def _tap_count(step: float, length: int) -> int:
    return min(math.ceil(step) + 1, length)


def _plan_pixel(origin: float, step: float, index: int, taps: int, length: int, weights: Array) -> int:
    """Write the weights of `taps` consecutive pixels, all within the image, and return the first one."""
    start, end = footprint(origin, step, index)
    first = min(max(math.floor(start), 0), length - taps)
    for tap in range(taps):
        weights[tap] = coverage(start, end, first + tap)
    return first


def plan_columns(image: Array, left: float, step: float, columns: int, work: Array) -> int:
    """Write to `work`, for each column, its first pixel and then its weights. Returns how many weights."""
    taps = _tap_count(step, image.shape[1])
    for column in range(columns):
        entry = at(work, column * (taps + 1))
        entry[0] = _plan_pixel(left, step, column, taps, image.shape[1], at(entry, 1))
    return taps


def resample_rows(
    image: Array, top: float, step: float, rows: int, columns: int, taps: int, work: Array, out: Array, out_width: int
) -> None:
    """Write `rows` rows of the planned columns as RGB triples, and spoil the float after each row."""
    height, width = image.shape[:2]
    row_taps = _tap_count(step, height)
    row_weights = at(work, columns * (taps + 1))
    line = at(row_weights, row_taps)
    left, right = int(work[0]), int(work[(columns - 1) * (taps + 1)]) + taps
    for row in range(rows):
        first = _plan_pixel(top, step, row, row_taps, height, row_weights)
        _blend_rows(image, (first * width + left) * 3, (right - left) * 3, row_weights, row_taps, line)
        for column in range(columns):
            entry = at(work, column * (taps + 1))
            pixels = at(line, (int(entry[0]) - left) * 3)
            colour = broadcast(-PIXEL_MEAN, 4)
            for tap in range(taps):
                colour += entry[1 + tap] * load(pixels, 3 * tap, 4)
            store(out, (row * out_width + column) * 3, colour * PIXEL_SCALE)


def resample_square(image: Array, square: Array, side: int, work: Array, out: Array) -> None:
    """Write the square as `side` × `side` RGB triples, and spoil the float after them."""
    step = (square[2] - square[0]) / side
    taps = plan_columns(image, square[0], step, side, work)
    resample_rows(image, square[1], step, side, side, taps, work, out, side)


def resampled_squares(images: Sequence[Array], squares: Array, side: int) -> Array:
    """Each square of the image at its index as (side, side, 3) floats, on the images' back end."""
    steps = (squares[:, 2:] - squares[:, :2]) / side
    if on_gpu(images[0]):
        return resampled_grids(images, namespace_of(squares).hstack([squares[:, :2], steps]), side)
    out, first = np.empty((len(squares), side * side * 3 + 1), np.float32), 0
    for _, (image, *same) in itertools.groupby(images, id):
        own, memory = slice(first, first := first + 1 + len(same)), work_size(image.shape, side, steps.max())
        _crop(1 + len(same), image, squares[own], side, scratch(memory), out[own])
    return out[:, :-1].reshape(-1, side, side, 3)


def resampled_grids(images: Sequence[Array], grids: Array, side: int) -> Array:
    """The GPU's schedule, a job for each pixel. A row of `grids` holds a view's left, top and steps in x and y."""
    xp, distinct = namespace_of(images[0]), {id(image): image for image in images}
    starts = dict(zip(distinct, itertools.accumulate((one.size for one in distinct.values()), initial=0), strict=False))
    places = xp.asarray([(starts[id(image)], *image.shape[:2]) for image in images])
    pixels = xp.concatenate([image.ravel() for image in distinct.values()])
    out = xp.empty((len(grids), side, side, 3), np.float32)
    _resample_pixel(len(grids) * side * side, pixels, places, xp.asarray(grids), out)
    return out


def crops(image: Array, squares: Array, side: int) -> Array:
    """`resampled_squares` as uint8 RGB."""
    floats = resampled_squares([image] * len(squares), squares, side) if len(squares) else np.empty((0, side, side, 3))
    return (floats / PIXEL_SCALE + (PIXEL_MEAN + 0.5)).astype(np.uint8)


@kernel
def _resample_pixel(job: int, pixels: Array, places: Array, grids: Array, out: Array) -> None:
    """A row of `places` holds where a view's image starts among the pixels, its height and its width."""
    view, row, column = (job // (out.shape[1] * out.shape[2]), job // out.shape[2] % out.shape[1], job % out.shape[2])
    left, right = footprint(grids[view, 0], grids[view, 2], column)
    top, bottom = footprint(grids[view, 1], grids[view, 3], row)
    red, green, blue = 0.0, 0.0, 0.0
    for y in range(max(math.floor(top), 0), min(math.ceil(bottom), places[view, 1])):
        for x in range(max(math.floor(left), 0), min(math.ceil(right), places[view, 2])):
            weight = coverage(top, bottom, y) * coverage(left, right, x)
            first = places[view, 0] + 3 * (y * places[view, 2] + x)
            red += weight * pixels[first]
            green += weight * pixels[first + 1]
            blue += weight * pixels[first + 2]
    out[view, row, column, 0] = (red - PIXEL_MEAN) * PIXEL_SCALE
    out[view, row, column, 1] = (green - PIXEL_MEAN) * PIXEL_SCALE
    out[view, row, column, 2] = (blue - PIXEL_MEAN) * PIXEL_SCALE


@kernel
def _crop(job: int, image: Array, squares: Array, side: int, work: Array, out: Array) -> None:
    resample_square(image, at(squares, 4 * job), side, at(work, 0), at(out, job * out.shape[1]))


def _blend_rows(image: Array, start: int, length: int, weights: Array, taps: int, line: Array) -> None:
    pixels, row_size = at(image, start), image.shape[1] * 3
    readable = image.size - start - (taps - 1) * row_size  # a run may pass the row's end, but not the image's
    for offset in range(0, length, _RUN):
        if offset + _RUN <= readable:
            run = broadcast(0, _RUN)
            for tap in range(taps):
                run += weights[tap] * load(pixels, tap * row_size + offset, _RUN)
            store(line, offset, run)
        else:
            for index in range(offset, length):
                value = broadcast(0, 1)
                for tap in range(taps):
                    value += weights[tap] * load(pixels, tap * row_size + index, 1)
                store(line, index, value)
