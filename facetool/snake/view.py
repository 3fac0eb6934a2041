"""The surroundings of some curves at one level of detail, with the forces there."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from facetool.compute.backend import Array, namespace_of
from facetool.geometry.filters import resized
from facetool.snake import forces
from facetool.snake.settings import Settings

_COARSEST_RADIUS, _FINEST_RADII = 20, (48, 200)  # pixels of the start's radius in a view
_SIGMA, _LONGEST_SIDE = 1.2, 900
_PROBE = 0.3
_MARGIN, _LEAST_MARGIN = 0.3, 40  # of the radius, and in pixels of the view: a coarse one looks far


def level_scales(radius: float, settings: Settings) -> list[float]:
    """Pixels of a view for each of the image, from the coarsest level to the finest."""
    finest = float(np.clip(radius, *_FINEST_RADII))
    count = settings.levels or 1 + int(np.log2(finest / _COARSEST_RADIUS))
    return [max(finest / 2**level, 4) / radius for level in reversed(range(count))]


class View:
    """`blur` is the image's, in its own pixels; None suits it to the view. Fields are on the image's back end."""

    def __init__(
        self, image: Array, curves: Sequence[Array], radius: float, scale: float, blur: float | None, settings: Settings
    ) -> None:
        points, self._extent = (
            np.vstack([*curves, *(pin[:2] for pin in settings.springs)]),
            np.array(image.shape[1::-1]),
        )
        margin = max(_MARGIN * max(radius, np.ptp(points, axis=0).max() / 2), _LEAST_MARGIN / scale)
        self._first = (points.min(axis=0) - margin).clip(0, self._extent - 2).astype(int)
        self._last = (points.max(axis=0) + margin + 1).clip(self._first + 2, self._extent).astype(int)
        span = self._last - self._first
        self.size = np.maximum(np.rint(span * min(scale, _LONGEST_SIDE / span.max())), 4).astype(int)
        self._scales, self._settings, self._radius = self.size / span, settings, radius
        self.scale = float(self._scales.mean())
        self._sigma = _SIGMA * max(1, self.scale / 2) if blur is None else max(blur * self.scale, 0.4)
        region = image[self._first[1] : self._last[1], self._first[0] : self._last[0]]
        self._pixels = resized(region, self.size.tolist()) / (255 if image.dtype == np.uint8 else 1)
        self.xp = namespace_of(image)

    def inward(self, points: Array) -> Array:
        return (points + 0.5 - self._first) * self._scales - 0.5

    def outward(self, points: Array) -> Array:
        return (points + 0.5) / self._scales + self._first - 0.5

    def places(self) -> Array:
        """The x and y of each pixel."""
        return self.xp.dstack(self.xp.meshgrid(*(self.xp.arange(n, dtype=np.float32) for n in self.size.tolist())))

    def is_outgrown(self, points: Array) -> bool:
        """Whether these points of the view come near a side of it that is not the image's."""
        near_first, near_last = points.min(axis=0) < 2, points.max(axis=0) > self.size - 3
        return bool((near_first & (self._first > 0) | near_last & (self._last < self._extent)).any())

    def field(self, inside: Array | None, *, solid: bool, probing: bool = False) -> Array:
        """(rows, columns, 3): the pull along x and y, and the outward pressure on a contour around `inside`.

        `probing` adds a squeeze that is too weak to pass an edge, unless colours lead. It gets a snake down a
        long, narrow gap, in which the flow only points at the walls.
        """
        pull, settings = self._pull, self._settings
        pressure = self.xp.full(pull.shape[:2], settings.balloon, np.float32)
        if inside is not None and settings.region:
            verdict = self._colours.pressure(inside, solid)
            pressure += settings.region * verdict
            # Edges lead only where the colours are undecided, since the strongest are often within the object.
            undecided = 1 - min(settings.region, 1) * (1.5 * abs(verdict)).clip(0, 1)
            pull = pull * undecided[..., None]
            pressure -= probing * _PROBE * settings.edge * undecided.min()
        field = self.xp.dstack([pull, pressure])
        for x, y, _ in settings.springs:  # near its anchor a spring outranks the image, which would pinch it off
            field *= (self._away_from(x, y)[1] / 0.6).clip(0, 1) ** 4
        for x, y, strength in settings.repulsions:
            away, distances = self._away_from(x, y)
            field[..., :2] += strength * away * ((0.2 / distances) ** 2).clip(0, 4)
        return field

    def _away_from(self, x: float, y: float) -> tuple[Array, Array]:
        """Each pixel's direction from a point of the image, and its distance in radii."""
        offsets = self.places() - self.xp.asarray(self.inward(np.array([x, y])))
        distances = self.xp.linalg.norm(offsets, axis=2, keepdims=True) + 1e-6
        return offsets / distances, distances / (self._radius * self.scale)

    @cached_property
    def _pull(self) -> Array:
        return forces.vector_field(self._pixels, self._sigma, self._settings)

    @cached_property
    def _colours(self) -> forces.Colours:
        return forces.Colours(self._pixels)
