"""Fitting, training and using landmark models."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from facetool.align.settings import Design, Settings
from facetool.align.shape import ShapeModel
from facetool.api.arrays import Model, as_picture, finite
from facetool.compute.backend import Array
from facetool.detect.cascade import Faces
from facetool.errors import UsageError
from facetool.geometry.transforms import as_complex, as_points
from facetool.models import registry
from facetool.pipeline.alignment import Aligner
from facetool.pipeline.detection import Detector
from facetool.pipeline.starts import Start, on_faces


@dataclass(frozen=True, eq=False)
class Landmarks:
    points: Array
    """(shapes, points, 2)."""
    quality: Array
    """(shapes,): from 0 to 1. Under 0.5, the fit has probably failed."""
    starts: Array
    iterations: Array

    def __len__(self) -> int:
        return len(self.points)


def align_landmarks(
    image: ArrayLike, faces: Faces | None = None, *, model: Model = None, method: str | None = None,
    init: str | ArrayLike = "regressed", variant: str = Settings.variant, iterations: int = Settings.iterations,
    backend: str = "cpu",
) -> Landmarks:  # fmt: skip
    """The landmarks of each of the faces, which are detected if none are given.

    `init` is as in `facetool align-aam`, or the (points, 2) of one shape to start from.
    """
    start = Start.parse(init) if isinstance(init, str) else Start("file", finite(init, "start", None, 2))
    aligner = Aligner(model, Settings(method, variant, iterations), start, Detector(backend=backend))
    picture = as_picture(image)
    pixels = aligner.detector.xp.asarray(picture.opaque())
    if start.given is not None:
        starts = start.given_shape(aligner.loaded.model, "image", picture.size)
    else:
        faces = aligner.face_detector().find(pixels)[0] if faces is None else faces
        starts = on_faces(aligner.loaded.model, faces.boxes, faces.keypoints)
    fits = aligner.fit([pixels] * len(starts), starts, start.kind)
    return Landmarks(as_points(fits.shapes), fits.quality, as_points(fits.starts), fits.iterations)


def train_landmarks(
    images: Sequence[ArrayLike], shapes: Sequence[ArrayLike], path: str | os.PathLike[str], *,
    method: str = Design.method, features: str = Design.features, holistic: bool = Design.holistic,
    warp: str = Design.warp, steps: int | None = None, seed: int = 0, backend: str = "cpu",
) -> None:  # fmt: skip
    """Train a model on one (points, 2) shape for each image, as `facetool train` does, and write it to `path`."""
    from facetool.align.training.trainer import Plan
    from facetool.pipeline.train_landmarks import train_on

    def load(index: int) -> Array:
        return as_picture(images[index]).opaque()

    if len(images) != len(shapes):
        raise UsageError(f"there are {len(images)} images but {len(shapes)} shapes")
    labelled = [
        (f"shape {n}", partial(load, n), finite(shape, f"shape {n}", None, 2)) for n, shape in enumerate(shapes)
    ]
    plan = Plan(Design(method, features, holistic, warp), seed, steps)
    registry.save(Path(path), "landmarks", train_on(labelled, plan, backend))


def shape_model(shapes: ArrayLike, *, modes: int = 60, variance: float = 0.9995) -> ShapeModel:
    """The point distribution model of (samples, points, 2) shapes. Its own shapes are complex, x + iy."""
    return ShapeModel.learn(as_complex(finite(shapes, "shapes", None, None, 2)), modes, variance)


def normalise_shape(
    image: ArrayLike,
    points: ArrayLike,
    *,
    model: Model = None,
    warp: str = Design.warp,
    size: int = 256,
    margin: float = 0.25,
) -> Array:
    """A square picture in which the landmarks lie where those of the model's mean shape do."""
    from facetool.pipeline.cropping import Cropper

    cropper = Cropper(
        size, margin, "shape", warp=Design(warp=warp).warp, shape_model=registry.load("landmarks", model).model.shape
    )
    return cropper.normalised(as_picture(image).pixels, finite(points, "points", None, 2))


def synthesise(parameters: ArrayLike, *, model: Model = None, size: int = 256) -> tuple[Array, Array]:
    """The grey picture and the landmarks of the combined model's instance.

    The parameters are in standard deviations, and those that are left out are zero.
    """
    from facetool.align.pictures import synthesised

    vector, loaded = finite(parameters, "parameters", None), registry.load("landmarks", model).model
    if len(vector) > (count := len(loaded.combined[-1].spreads)) or np.abs(vector).max(initial=0) > 20:
        raise UsageError(f"the model takes up to {count} parameters, each from -20 to 20")
    picture, shape = synthesised(loaded, vector, size)
    return picture, as_points(shape)
