"""The target's own mouths and eyes, kept from some of its frames to be painted into others."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from facetool.compute.backend import Array
from facetool.reenact.synthesis.painting import Patch

MOST_PIXELS = 30_000_000
"""In all the patches of the mouth, or of the eyes. Larger ones are scaled down."""


@dataclass(frozen=True, eq=False)
class Donor:
    index: int  # in the track
    look: Array
    patch: Patch
    shape: Array  # the mask's vertices in the head's frame
    points: Array  # and in the frame's pixels
    colours: Array  # around each vertex
    facing: Array  # at each vertex: how squarely it is seen, or -1 beyond the frame
    bite: float = 1  # how far down the mouth's opening the upper teeth end
    teeth: tuple[float, float] = 0, 0  # the millimetres above that and below it that look like teeth


Blend = Sequence[tuple[Donor, float]]
"""Donors with weights that add up to at most 1."""


def spread_out(descriptors: Array, most: int, least_distance: float) -> Array:
    """The rows that cover the others best: each time the one that is furthest from those chosen."""
    chosen, distances = [0], np.full(len(descriptors), np.inf)
    squares = (descriptors**2).sum(axis=1)
    while len(chosen) < most:
        distances = np.minimum(distances, squares + squares[chosen[-1]] - 2 * descriptors @ descriptors[chosen[-1]])
        if distances.max() < least_distance**2:
            break
        chosen.append(int(distances.argmax()))
    return np.array(chosen)
