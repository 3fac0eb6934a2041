"""Writes each face's landmarks as a .pts file."""

from collections.abc import Iterable, Iterator

import numpy as np

from facetool.errors import InputError
from facetool.files import atomic_write, identity
from facetool.io.landmarks import pts_text
from facetool.pipeline.batch import each
from facetool.pipeline.item import Item
from facetool.pipeline.outputs import Destination
from facetool.pipeline.selection import Selector


def to_pts(items: Iterable[Item], selector: Selector, destination: Destination) -> Iterator[Item]:
    def stage(item: Item) -> None:
        for face, path in zip(selector(item.record), item.targets[destination.path], strict=True):
            if path.exists() and identity(path.parent) == identity(item.path.parent):
                raise InputError(f"{path} lies beside its image and may be its label; write somewhere else")
            with atomic_write(path) as file:
                file.write(pts_text(np.array(face["landmarks"]["points"])))

    return each(stage, destination.assign(items, lambda record: len(selector(record))))
