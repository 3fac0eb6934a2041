"""Closed-form matting."""

import numpy as np
from numpy.typing import ArrayLike

from facetool.api.arrays import Model, as_colours, as_picture, finite
from facetool.compute.backend import Array, to_host
from facetool.errors import UsageError, naming
from facetool.matte import compositing
from facetool.matte.settings import Settings
from facetool.pipeline.companions import check_same_size
from facetool.pipeline.detection import Detector
from facetool.pipeline.matting import Matter, trimap_from


def estimate_alpha(
    image: ArrayLike, trimap: ArrayLike | None = None, *, scribbles: ArrayLike | None = None,
    mask: ArrayLike | None = None, band: float | None = None, radius: int = Settings.radius,
    epsilon: float = Settings.epsilon, solver: str = Settings.solver, model: Model = None, backend: str = "cpu",
) -> Array:  # fmt: skip
    """The float32 alpha matte, from a trimap, scribbles or a mask or, with none of them, of the people.

    The options are those of `facetool matte`. Floats and 16-bit images keep their precision.
    """
    matter = Matter(Settings(radius, epsilon, solver), model=model, detector=Detector(backend=backend))
    given = {
        noun: one for noun, one in (("trimap", trimap), ("scribbles", scribbles), ("mask", mask)) if one is not None
    }
    if len(given) > 1:
        raise UsageError("give only one of a trimap, scribbles and a mask")
    colours = as_colours(image)
    if given:
        ((noun, one),) = given.items()
        pixels = as_picture(one).pixels
        with naming(f"the {noun}"):
            check_same_size(pixels, colours)
        labels = trimap_from(noun, pixels, as_picture(image).pixels if noun == "scribbles" else colours, band)
    else:
        pixels = as_picture(image).opaque()
        (found,) = matter.detector.find(pixels)
        faces = [{"box": box, "score": score} for box, score in zip(found.boxes, found.scores, strict=True)]
        labels = matter.portrait(pixels, np.array([face["box"] for face in matter.selector({"faces": faces})])).trimap
    return to_host(matter.alpha(colours, labels)[0])


def estimate_foreground(image: ArrayLike, alpha: ArrayLike, *, backend: str = "cpu") -> Array:
    """The RGB image with the background's colour taken out of its mixed pixels: uint8 if it was, or else floats."""
    colours, weights = as_colours(image), np.ascontiguousarray(alpha, np.float32)
    if weights.shape != colours.shape[:2] or not (weights.min() >= 0 and weights.max() <= 1):
        raise UsageError(f"the alpha must be numbers from 0 to 1 of the shape {colours.shape[:2]}")
    return Matter(detector=Detector(backend=backend)).foreground(colours, weights)


def cut_out(image: ArrayLike, alpha: ArrayLike | None = None, *, backend: str = "cpu") -> Array:
    """The uint8 RGBA cut-out: by default, of the people."""
    weights = estimate_alpha(image, backend=backend) if alpha is None else finite(alpha, "alpha", None, None)
    return compositing.cut_out(estimate_foreground(as_picture(image).pixels, weights, backend=backend), weights)
