"""The CPU's schedule: resampling and a whole net run within one job, in memory that stays in the cache."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from facetool.compute.backend import Array
from facetool.compute.cpu import scratch
from facetool.compute.kernel import kernel
from facetool.compute.simd import at, atomic_add, broadcast, load, store, total
from facetool.compute.threads import thread_count
from facetool.detect.model import ARCHITECTURES, CELL, CELL_STRIDE, Mtcnn
from facetool.detect.pyramid import Pyramid
from facetool.geometry import resample
from facetool.geometry.resample import plan_columns, resample_rows, resample_square
from facetool.nn import winograd
from facetool.nn.fused import buffer_sizes, convolve, max_pool, run_network
from facetool.nn.matmul import BLOCK
from facetool.nn.packing import pack
from facetool.nn.winograd import convolve_tiles

_BATCH = 8  # crops in a job, which share each pass over the fully connected weights

# P-Net moves down a strip of a pyramid level, a band of 4 cell rows at a time, so no level is ever stored.
# Each layer's buffer holds the band's new rows below the last two of the band before.
_STRIP_COLUMNS, _STRIP_ROWS = 94, 187  # cells; with their margins, whole Winograd tiles and whole bands
_LAG = 5  # cell rows from a band's top to the first cells that it completes
_PIXEL_ROW = (CELL_STRIDE * (_STRIP_COLUMNS - 1) + CELL) * 3
_FEATURE_ROW = (_STRIP_COLUMNS + 4) * BLOCK
_FEATURES = ARCHITECTURES["pnet"].layers[-2][1]
_PIXELS_AT, _POOLED_AT, _SECOND_AT, _THIRD_AT, _TILES_AT = (rows * _FEATURE_ROW for rows in (0, 4, 10, 16, 24))
_RESAMPLING_AT = _TILES_AT + winograd.work_size(BLOCK, _FEATURES)


class StreamingNets:
    """Runs the nets of a model with SIMD kernels."""

    def __init__(self, model: Mtcnn) -> None:
        self._pnet = pack(model.pnet[:-1], _PIXEL_ROW // 3, batch=1)
        head = model.pnet[-1]
        self._pnet_head = np.column_stack([head.weights[0, 0].T, head.bias]).copy()
        self._packed = {name: pack(getattr(model, name), ARCHITECTURES[name].side, _BATCH) for name in ("rnet", "onet")}

    def load(self, image: Array) -> Array:
        return image

    def scan(
        self, images: Sequence[Array], pyramids: Sequence[Pyramid], least_logit: float
    ) -> list[tuple[Array, Array]]:
        return [self._scan(image, pyramid, least_logit) for image, pyramid in zip(images, pyramids, strict=True)]

    def classify(self, net: str, images: Sequence[Array], squares: Sequence[Array]) -> list[Array]:
        return [self._classify(net, image, own) for image, own in zip(images, squares, strict=True)]

    def _scan(self, image: Array, pyramid: Pyramid, least_logit: float) -> tuple[Array, Array]:
        strips = np.array(
            [
                (level, row, column, min(_STRIP_ROWS, rows - row), min(_STRIP_COLUMNS, columns - column))
                for level, (columns, rows) in enumerate(pyramid.cells.tolist())
                for row in range(0, rows, _STRIP_ROWS)
                for column in range(0, columns, _STRIP_COLUMNS)
            ]
        )
        memory = scratch(
            _RESAMPLING_AT + resample.work_size(image.shape, _PIXEL_ROW // 3, pyramid.steps.max(initial=1))
        )
        capacity = int(pyramid.cells.prod(axis=1).sum()) // 16
        while True:
            hits, count = np.empty((capacity, 8), np.float32), np.zeros(1, np.int64)
            _scan_strip(
                len(strips), image, pyramid.steps, strips, *self._pnet, self._pnet_head, least_logit,
                memory, hits, count,
            )  # fmt: skip
            if count[0] <= capacity:
                break
            capacity = int(count[0])
        hits = hits[: count[0]]
        hits = hits[np.lexsort(hits[:, 2::-1].T)]  # threads add them in any order
        return hits[:, :3].astype(np.int64), hits[:, 3:]

    def _classify(self, net: str, image: Array, squares: Array) -> Array:
        packed, architecture = self._packed[net], ARCHITECTURES[net]
        buffer, work = buffer_sizes(packed.steps, _BATCH)
        largest_step = (squares[:, 2] - squares[:, 0]).max(initial=1) / architecture.side
        memory = scratch(2 * buffer + max(work, resample.work_size(image.shape, architecture.side, largest_step)))
        outputs = np.empty((len(squares), BLOCK), np.float32)
        threads = thread_count()
        jobs = min(len(squares), -(-len(squares) // (_BATCH * threads)) * threads)  # the same number for each
        _classify_crops(jobs, jobs, image, squares, *packed, buffer, memory, outputs)
        return outputs[:, : architecture.layers[-1][1]]


@kernel
def _classify_crops(
    job: int, jobs: int, image: Array, squares: Array, steps: Array, parameters: Array, tables: Array,
    buffer: int, memory: Array, outputs: Array,
) -> None:  # fmt: skip
    first = job * len(squares) // jobs
    count = (job + 1) * len(squares) // jobs - first
    side, work = steps[0].side, at(memory, 2 * buffer)
    for sample in range(count):
        resample_square(image, at(squares, 4 * (first + sample)), side, work, at(memory, sample * side * side * 3))
    results = run_network(steps, parameters, tables, count, (at(memory, 0), at(memory, buffer)), work)
    for sample in range(count):
        store(outputs, (first + sample) * BLOCK, load(results, sample * BLOCK, BLOCK))


@kernel
def _scan_strip(
    job: int, image: Array, level_steps: Array, strips: Array, steps: Array, parameters: Array, tables: Array,
    head: Array, least_logit: float, memory: Array, hits: Array, count: Array,
) -> None:  # fmt: skip
    """Add a row to `hits` for each cell whose logit is high enough: level, row, column and P-Net's outputs."""
    strip = at(strips, 5 * job)
    level, top, left, rows, columns = strip[0], strip[1], strip[2], strip[3], strip[4]
    step_x, step_y = level_steps[level, 0], level_steps[level, 1]
    pixels, features, work = at(memory, _PIXELS_AT), at(memory, _THIRD_AT), at(memory, _RESAMPLING_AT)
    width = CELL_STRIDE * (columns - 1) + CELL
    taps = plan_columns(image, CELL_STRIDE * left * step_x, step_x, width, work)
    for offset in range(0, _THIRD_AT, BLOCK):  # what lies above the first band rounds into its results
        store(memory, offset, broadcast(0, BLOCK))

    for band in range(0, rows + _LAG, 4):
        y = CELL_STRIDE * (top + band) * step_y
        resample_rows(image, y, step_y, 8, width, taps, work, at(pixels, 2 * _PIXEL_ROW), _PIXEL_ROW // 3)
        _convolve_band(steps[0], steps[1], steps[2], parameters, tables, columns, memory)
        for row in range(max(band - _LAG, 0), min(band - _LAG + 4, rows)):
            for column in range(columns):
                cell = load(features, ((row - band + _LAG) * _STRIP_COLUMNS + column) * _FEATURES, _FEATURES)
                if _output(head, 0, cell) > least_logit:
                    _add_hit(hits, count, (level, top + row, left + column), head, cell)


def _add_hit(hits: Array, count: Array, place: tuple[int, int, int], head: Array, cell: Any) -> None:
    slot = atomic_add(count, 1)
    if slot < len(hits):
        hit = at(hits, 8 * slot)
        hit[0], hit[1], hit[2] = place
        for index in range(5):
            hit[3 + index] = _output(head, index, cell)


def _convolve_band(
    first: Any, second: Any, third: Any, parameters: Array, tables: Array, columns: int, memory: Array
) -> None:
    pixels, pooled, middle = at(memory, _PIXELS_AT), at(memory, _POOLED_AT), at(memory, _SECOND_AT)
    work, middle_row = at(memory, _TILES_AT), _FEATURE_ROW - 2 * BLOCK
    for row in range(8):
        unpooled = at(work, row % 2 * 2 * _FEATURE_ROW)
        convolve(first, parameters, tables, at(pixels, row * _PIXEL_ROW), 2 * (columns + 4), unpooled)
        if row % 2:
            max_pool(first, work, 1, columns + 4, at(pooled, (2 + row // 2) * _FEATURE_ROW), 2)
    convolve_tiles(second, parameters, tables, pooled, 1, 4, columns + 2, at(middle, 2 * middle_row), work)
    convolve_tiles(third, parameters, tables, middle, 1, 4, columns, at(memory, _THIRD_AT), work)
    _keep_two_rows(pixels, 8, _PIXEL_ROW)
    _keep_two_rows(pooled, 4, _FEATURE_ROW)
    _keep_two_rows(middle, 4, middle_row)


def _keep_two_rows(buffer: Array, first: int, row_size: int) -> None:
    for offset in range(0, 2 * row_size, BLOCK):
        store(buffer, offset, load(buffer, first * row_size + offset, BLOCK))


def _output(head: Array, index: int, cell: Any) -> Any:
    weights = at(head, index * (_FEATURES + 1))
    return total(cell * load(weights, 0, _FEATURES)) + weights[_FEATURES]
