"""Active contours."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from facetool.api.arrays import as_colours, checked, finite
from facetool.compute.backend import Array, namespace
from facetool.errors import UsageError, naming
from facetool.geometry.contours import outlines
from facetool.pipeline.companions import check_same_size
from facetool.snake import level_set as splitting
from facetool.snake import parametric
from facetool.snake.result import Contour, Watcher
from facetool.snake.settings import Settings


def active_contour(
    image: ArrayLike, start: ArrayLike | str, *, watch: Watcher | None = None, backend: str = "cpu", **settings: Any
) -> Contour:
    """The snake from (n, 2) points of x and y, or from a text such as "circle:x,y,r".

    The settings are the options of `facetool snake`. `watch` is called with the curves as they evolve.
    """
    return parametric.snake(_pixels(image, backend), _curve(start), Settings(**settings), watch)


def level_set(
    image: ArrayLike, start: ArrayLike | str, *, watch: Watcher | None = None, backend: str = "cpu", **settings: Any
) -> list[Contour]:
    """Every contour, holes included, of the parts that the start touches. It may also be a boolean mask."""
    is_mask = isinstance(start, np.ndarray) and start.dtype == bool and start.ndim == 2
    if is_mask:
        with naming("the start"):
            check_same_size(np.asarray(start), np.asarray(image))
    starts = outlines(np.asarray(start) - 0.5) if is_mask else [_curve(start)]
    return splitting.level_set(_pixels(image, backend), starts, Settings(**settings), watch)


def _pixels(image: ArrayLike, backend: str) -> Array:
    return namespace(backend).asarray(checked(image) if np.ndim(image) == 2 else as_colours(image))


def _curve(start: ArrayLike | str) -> Array:
    if not isinstance(start, str):
        return finite(start, "start", None, 2)
    from facetool.pipeline.outlines import Outlines

    if not isinstance(curve := Outlines.parse(start).given, np.ndarray):
        raise UsageError(f"a start is points, or circle:, ellipse:, box: or line:, not {start!r}")
    return curve
