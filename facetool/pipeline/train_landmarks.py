"""Makes training examples of labelled shapes: each is cut out of its image and kept on disk."""

from collections import Counter
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np

from facetool.align.model import LandmarkModel
from facetool.align.training.examples import Example
from facetool.align.training.trainer import FINEST_RADIUS, Plan, train
from facetool.compute.backend import Array, namespace
from facetool.compute.threads import ordered_map
from facetool.detect.settings import Settings
from facetool.errors import InputError, naming
from facetool.geometry import transforms
from facetool.geometry.warp import warp_affine
from facetool.io.images import read_image
from facetool.io.spool import array_spool
from facetool.pipeline.batch import progress
from facetool.pipeline.detection import Detector
from facetool.pipeline.shape_labels import read_shape_labels

Labelled = tuple[str, Callable[[], Array], Array]
"""Where a shape is from, what loads its RGB image, and its (points, 2)."""

_MOST_POINTS = 500


def labelled_in(paths: Sequence[str], root: Path | None) -> list[Labelled]:
    def loader(source: str) -> Callable[[], Array]:
        def load() -> Array:
            with naming(source):
                return read_image(Path(source)).opaque()

        return load

    labelled = []
    for path in paths:
        records = read_shape_labels(Path(path), root)
        faces = [(record, face) for record in records for face in record["faces"] if "landmarks" in face]
        if not faces:
            raise InputError(f"{path}: it holds no landmarks")
        for record, face in faces:
            if "frame" in record:
                raise InputError(f"{face['file']}: training takes still images; save the frames as files")
            labelled.append((face["file"], loader(record["source"]), np.array(face["landmarks"]["points"], float)))
    return labelled


def train_on(labelled: Sequence[Labelled], plan: Plan, backend: str) -> LandmarkModel:
    _check(labelled)
    with array_spool() as store:
        chips = ordered_map(lambda entry: _chip(entry, backend), labelled)
        shown = progress(chips, len(labelled), "shapes")
        return train(
            [Example(store(chip), chip.shape[1], *points) for chip, *points in shown], plan, namespace(backend)
        )


def _check(labelled: Sequence[Labelled]) -> None:
    usual = Counter(len(points) for _, _, points in labelled).most_common(1)
    for place, _, points in labelled:
        if len(points) != usual[0][0]:
            raise InputError(f"{place}: it has {len(points)} points, but most of the shapes have {usual[0][0]}")
        if not 3 <= len(points) <= _MOST_POINTS:
            raise InputError(f"{place}: a shape has from 3 to {_MOST_POINTS} points, not {len(points)}")
        widest, narrowest = np.linalg.svd(points - points.mean(axis=0), compute_uv=False) / len(points) ** 0.5
        if widest < 1 or narrowest < 1e-3 * widest:
            raise InputError(f"{place}: the shape is degenerate: its points lie on one spot or on one line")


def _chip(entry: Labelled, backend: str) -> tuple[Array, Array, Array]:
    """The shape's surroundings, no larger than the finest level needs, with the shape and any face's keypoints."""
    place, load, points = entry
    with naming(place):
        image = load()
    shape = transforms.as_complex(points)
    centre, radius, extent = shape.mean(), shape.std(), np.array(image.shape[1::-1])
    if not ((points > -1) & (points < extent)).all(axis=1).mean() > 0.3:
        raise InputError(f"{place}: most of the shape lies outside its image of {extent[0]}×{extent[1]} pixels")
    scale, reach = min(1.15 * FINEST_RADIUS / radius, 1), 1.1 * abs(shape - centre).max() + radius
    first, last = (np.clip(transforms.as_points(centre) + way * reach, 0, extent).round() for way in (-1, 1))
    shift = (scale - 1) / 2 * (1 + 1j) - scale * complex(*first)
    chip = warp_affine(
        image, transforms.similarity(scale, shift), tuple(np.maximum((last - first) * scale, 1).astype(int))
    )
    shape = shape * scale + shift
    (found,) = Detector(settings=Settings(max(radius * scale, 12)), backend=backend).find(chip)
    keypoints = transforms.as_complex(found.keypoints)
    offsets = abs(keypoints.mean(axis=1) - shape.mean()) / shape.std()
    return chip, shape, keypoints[offsets.argmin()] if offsets.min(initial=1) < 0.6 else np.full(5, np.nan, complex)
