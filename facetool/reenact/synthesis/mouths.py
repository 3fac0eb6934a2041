"""Mouth retrieval (Thies et al. 2016, section 9): the target's frames that best show the mouth that is wanted.

A frame's descriptor has its rotation, expression and landmarks, which are compared with those wanted, and its local
binary patterns, which are compared with those of the frame retrieved last.
"""

from dataclasses import dataclass

import numpy as np

from facetool.compute.backend import Array
from facetool.compute.threads import ordered_map
from facetool.reenact.synthesis.donors import Blend, Donor, spread_out
from facetool.reenact.synthesis.target import Target

CLUSTERS = 10
_MOST, _LEAST_DISTANCE = 240, 0.7  # of the frames that are kept
_SEARCHED = 3  # clusters
_ROTATION, _GAP, _APPEARANCE = 18, 2.0, 1.5  # weights, beside millimetres of the skin's and the landmarks' movement
_MOST_BLENDED, _MEMORY = 3, 0.6  # the frames in a blend, and the share of it that is carried on while they still fit
# The further cost of lips that are less apart than wanted: it is easier to cover teeth than to add them.
_NARROWER = 0.4
_FIT = 1.2  # a frame that fits this much worse than the best has lost most of its share
_PICTURE = np.array([(-30, 16), (30, -20)])  # of the chart, around the mouth


def descriptors(target: Target, looks: Array, indices: Array) -> Array:
    """Of looks in the poses of these frames. Distances between them are in about millimetres."""
    performer, points = target.performer, target.performer.points(looks)
    lips = points[:, 48:, :2] - points[:, 48:, :2].mean(axis=1, keepdims=True) * (1, 0.5)
    gaps = performer.gaps(looks)[0].clip(0)
    parts = (
        _ROTATION * target.views[indices],
        looks[:, : performer.units] @ target.mouth_metric,
        lips.reshape(len(looks), -1) / 20**0.5,
        _GAP * np.sqrt(gaps + 0.3),  # the first millimetres matter most
    )
    return np.hstack(parts)


def frames_to_keep(target: Target) -> Array:
    return target.clear[
        spread_out(descriptors(target, target.looks[target.clear], target.clear), _MOST, _LEAST_DISTANCE)
    ]


def binary_patterns(target: Target, donor: Donor) -> Array:
    """For each of 3 × 3 blocks, how often each set of a pixel's four neighbours is the brighter (Ojala et al. 2002)."""
    box = target.mask.landmarks[60:].mean(axis=0) + _PICTURE
    grey = target.flat(donor.patch, donor.points, box, 1).mean(axis=2)
    centre = grey[1:-1, 1:-1] + 2
    neighbours = grey[:-2, 1:-1], grey[1:-1, 2:], grey[2:, 1:-1], grey[1:-1, :-2]
    rows, columns = np.indices(centre.shape)
    blocks = 3 * rows // len(centre) * 3 + 3 * columns // centre.shape[1]
    codes = 16 * blocks + sum((other > centre) << bit for bit, other in enumerate(neighbours))
    return np.bincount(codes.ravel(), minlength=9 * 16) / centre.size


def clusters(points: Array, count: int) -> tuple[Array, Array]:
    """Lloyd's k-means: the centres, and each point's."""
    centres = points[spread_out(points, count, 1e-3)]
    for _ in range(10):
        members = np.unique(np.linalg.norm(points[:, None] - centres, axis=2).argmin(axis=1), return_inverse=True)[1]
        centres = np.array([points[members == number].mean(axis=0) for number in range(members.max() + 1)])
    return centres, members


@dataclass(frozen=True, eq=False)
class Mouths:
    donors: list[Donor]
    descriptors: Array
    centres: Array
    members: Array
    unlikeness: Array  # between each two frames' patterns
    graph: Array  # the cost of going from one frame to another

    @classmethod
    def of(cls, target: Target, donors: list[Donor]) -> "Mouths":
        patterns = np.array(list(ordered_map(lambda donor: binary_patterns(target, donor), donors)))
        indices = np.array([donor.index for donor in donors])
        own = descriptors(target, np.array([donor.look for donor in donors]), indices)
        chi_squares = np.array([((one - patterns) ** 2 / (one + patterns + 1e-9)).sum(axis=1) for one in patterns])
        unlikeness = np.sqrt(chi_squares / (chi_squares.mean() + 1e-9))
        distances = np.array([np.linalg.norm(own - one, axis=1) for one in own])
        # Edges are squared, so that two short steps cost less than one long one.
        return cls(donors, own, *clusters(own, CLUSTERS), unlikeness, (distances + _APPEARANCE * unlikeness) ** 2)

    def retrieve(self, wanted: Array, last: Array | None) -> Array:
        """The weight of each frame, given the wanted descriptor and the last weights."""
        near = np.argsort(np.linalg.norm(self.centres - wanted, axis=1))[:_SEARCHED]
        misfits, weights = np.linalg.norm(self.descriptors - wanted, axis=1), np.zeros(len(self.donors))
        misfits += _NARROWER * (wanted[-2] - self.descriptors[:, -2]).clip(0)
        costs = misfits + (0 if last is None else 0.3 * _APPEARANCE * last @ self.unlikeness)
        goal = np.where(np.isin(self.members, near), costs, np.inf).argmin()
        weights[goal] = 1 - _MEMORY
        if last is not None:
            between = (self.graph[last.argmax()] + self.graph[goal]).argmin()
            weights[between] += 0.5 * (1 - _MEMORY)
            weights += 1.5 * _MEMORY * last
            weights *= np.exp(-(((misfits - misfits[goal]).clip(0) / _FIT) ** 2))
        weights[np.argsort(-weights, kind="stable")[_MOST_BLENDED:]] = 0
        weights *= weights > 0.08 * weights.sum()
        return weights / weights.sum()

    def blend(self, weights: Array) -> Blend:
        weights = weights**2 / (weights**2).sum()  # teeth that are blended evenly look smeared
        kept = np.flatnonzero(weights > 0.06)
        return [(self.donors[number], float(weights[number] / weights[kept].sum())) for number in kept]
