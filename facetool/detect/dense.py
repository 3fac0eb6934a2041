"""The GPU's schedule: batches of tiles and of crops go through the layers. It runs on NumPy too.

Every pyramid level of every image is cut into tiles of one size, so that they all share one batch.
"""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from facetool.compute.backend import Array, to_host
from facetool.detect.model import ARCHITECTURES, CELL, CELL_STRIDE, LOGIT, Mtcnn
from facetool.detect.pyramid import Pyramid
from facetool.geometry.resample import resampled_grids
from facetool.nn.layers import Layers
from facetool.nn.network import converted

_MOST_PIXELS = 1 << 22  # that enter a net at a time, which bounds the memory
_TILE = 43  # cells along a side


class DenseNets:
    def __init__(self, model: Mtcnn, xp: Any) -> None:
        self._xp = xp
        self._layers = {name: Layers(converted(getattr(model, name), xp.asarray)) for name in ARCHITECTURES}

    def load(self, image: Array) -> Array:
        loaded: Array = self._xp.asarray(image)
        return loaded

    def scan(
        self, images: Sequence[Array], pyramids: Sequence[Pyramid], least_logit: float
    ) -> list[tuple[Array, Array]]:
        tiles = np.array(
            [
                (owner, level, top, left, rows, columns, *step)
                for owner, pyramid in enumerate(pyramids)
                for level, ((columns, rows), step) in enumerate(zip(pyramid.cells, pyramid.steps, strict=True))
                for top in range(0, rows, _TILE)
                for left in range(0, columns, _TILE)
            ]
        ).reshape(-1, 8)
        grids, tiles = (
            np.hstack([CELL_STRIDE * tiles[:, [3, 2]] * tiles[:, 6:], tiles[:, 6:]]),
            tiles[:, :6].astype(int),
        )
        cells, outputs = [np.empty((0, 4), int)], [np.empty((0, ARCHITECTURES["pnet"].layers[-1][1]), np.float32)]
        for batch, dense in self._forward("pnet", images, tiles[:, 0], grids, CELL_STRIDE * (_TILE - 1) + CELL):
            where = self._xp.nonzero(dense[..., LOGIT] > least_logit)
            tile, row, column = to_host(self._xp.stack(where))
            own = tiles[batch[tile]]
            own[:, 2:4] += np.column_stack([row, column])
            within = (own[:, 2:4] < own[:, 4:]).all(axis=1)
            cells.append(own[within, :4])
            outputs.append(to_host(dense[where])[within])
        order = np.lexsort(np.vstack(cells).T[::-1])
        places, values = np.vstack(cells)[order], np.vstack(outputs)[order]
        ends = np.searchsorted(places[:, 0], range(1, len(images)))
        return list(zip(np.split(places[:, 1:], ends), np.split(values, ends), strict=True))

    def classify(self, net: str, images: Sequence[Array], squares: Sequence[Array]) -> list[Array]:
        side, counts, boxes = ARCHITECTURES[net].side, list(map(len, squares)), np.vstack(squares)
        grids, owners = (
            np.hstack([boxes[:, :2], (boxes[:, 2:] - boxes[:, :2]) / side]),
            np.repeat(range(len(images)), counts),
        )
        outputs = [to_host(dense)[:, 0, 0] for _, dense in self._forward(net, images, owners, grids, side)]
        return np.split(
            np.vstack([np.empty((0, ARCHITECTURES[net].layers[-1][1]), np.float32), *outputs]),
            np.cumsum(counts[:-1], dtype=int),
        )

    def _forward(
        self, net: str, images: Sequence[Array], owners: Array, grids: Array, side: int
    ) -> Iterator[tuple[Array, Array]]:
        """Each batch of the grids, with the net's outputs on it."""
        for first in range(0, len(grids), size := _MOST_PIXELS // side**2):
            batch = np.arange(first, min(first + size, len(grids)))
            views = resampled_grids([images[owner] for owner in owners[batch]], grids[batch], side)
            yield batch, self._layers[net].forward(views)
