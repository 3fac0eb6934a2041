"""Which frame lends its eyes. A frame's own keep the gaze, but cannot open from a blink, and stretch as they close."""

from collections.abc import Sequence

import numpy as np

from facetool.compute.backend import Array
from facetool.reenact.synthesis.donors import Blend, Donor, spread_out
from facetool.reenact.synthesis.performance import ramp
from facetool.reenact.synthesis.target import Target

_OPEN, _MOST = 0.82, 400
_ROTATION, _TIME, _STAYING = 1.0, 0.04, 0.06  # costs, beside shares of the eyes' usual opening


def frames_to_keep(target: Target) -> Array:
    """Those on either side of each blink, which have its gaze, and a variety of the others."""
    clear = target.clear
    openness = target.openness(target.looks[clear])
    is_open = np.pad(openness > _OPEN, 2, "edge")
    beside = np.flatnonzero(is_open[2:-2] & ~(is_open[:-4] & is_open[1:-3] & is_open[3:-1] & is_open[4:]))
    varied = spread_out(np.column_stack([openness, _ROTATION * target.views[clear]]), 40, 0.08)
    return clear[np.union1d(beside[:: len(beside) // _MOST + 1], varied)]


class Eyes:
    def __init__(self, target: Target, donors: Sequence[Donor]) -> None:
        self._target, self._donors = target, donors
        self._indices = np.array([donor.index for donor in donors], int)
        self._openness = target.openness(target.looks[self._indices])

    def blend(self, index: int, look: Array, last: Blend) -> Blend:
        target, track = self._target, self._target.track
        wanted, own = target.openness(np.array([look, target.looks[index]]))
        shut = ramp(wanted, 0.55, 0.2)
        lacks = wanted - np.append(self._openness, own)
        costs = 1.6 * lacks.clip(0) - lacks.clip(None, 0) * (0.15 + 0.85 * shut)
        costs[:-1] += _ROTATION * np.linalg.norm(target.views[self._indices] - target.views[index], axis=1)
        costs[:-1] += _TIME * (1 - shut) * np.log1p(abs(track.times[self._indices] - track.times[index]) / 0.1)
        for donor, _ in last:
            costs[:-1][self._indices == donor.index] -= _STAYING
        weight = float(ramp(costs[-1] - costs.min(), 0.08, 0.15))
        return [(self._donors[costs.argmin()], weight)] if weight else []
