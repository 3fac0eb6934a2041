"""The source through time, and the target's look at any moment of it."""

from collections import deque
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np

from facetool.compute.backend import Array
from facetool.reenact.face_model import FaceModel
from facetool.reenact.synthesis.performance import Performer
from facetool.reenact.synthesis.target import Target, clear_frames, looks_in, trust_in
from facetool.reenact.synthesis.transfer import Transfer
from facetool.reenact.track import Track

_HISTORY, _EVERY, _SETTLING = 600, 5, 0.05  # of a stream's looks: how many are kept, one of how many, and how fast
_BRIDGED = 0.25  # seconds for which a lost face keeps its look


class Beat(NamedTuple):
    """The source at one of its own frames."""

    time: float
    performer: Performer | None  # None where there is no face
    look: Array = np.zeros(0)
    rest: Array = np.zeros(0)
    trust: float = 1
    frame: Any = None  # whatever the caller would like back


def beats_of(model: FaceModel, track: Track) -> Iterator[Beat]:
    performer = Performer.of(model, track.identity)
    looks = looks_in(performer, track)
    rest = performer.neutral(looks[clear_frames(track)])
    for time, look, trust, state in zip(track.times, looks, trust_in(track), track.states, strict=True):
        yield Beat(time, performer if state else None, look, rest, trust)


def with_rest(beats: Iterable[Beat], *, whole: bool) -> Iterator[Beat]:
    """Estimates the look at rest: from all the beats, or for each one from those so far."""
    if whole:
        beats = list(beats)
        seen = [(beat.performer, beat.look) for beat in beats if beat.performer]
        rest = seen[0][0].neutral(np.array([look for _, look in seen])) if seen else np.zeros(0)
        yield from (beat._replace(rest=rest) for beat in beats)
        return
    history, count = deque[Array](maxlen=_HISTORY), 0
    for beat in beats:
        if beat.performer:
            if count % _EVERY == 0:
                history.append(beat.look)
                goal = beat.performer.neutral(np.array(history))
            rest = rest + max(_SETTLING, 1 / (count + 1)) * (goal - rest) if count else goal
            count += 1
        yield beat._replace(rest=rest) if beat.performer else beat


class Driver:
    """Times count from the first beat, and are asked for in order. Beats are read only when they are needed."""

    def __init__(self, beats: Iterable[Beat], last_interval: float, target: Target, strength: float) -> None:
        self._beats, self._target, self._strength = self._transferred(beats), target, strength
        self._before = self._after = next(self._beats)
        self._start, self._last_interval = self._before.time, last_interval
        self.end = np.inf

    def at(self, time: float) -> Beat | None:
        """With the target's look, or None once the source has ended."""
        time += self._start
        while self._after.time < time - 1e-5 and self.end == np.inf:
            self._before, self._after = self._after, next(self._beats, self._after)
            if self._before is self._after:
                self.end = self._after.time + self._last_interval - self._start
        if time - self._start > self.end - 1e-4:
            return None
        before, after = self._before, self._after
        share = min(max((time - before.time) / max(after.time - before.time, 1e-9), 0), 1)
        nearer = after if share > 0.5 else before
        if not (before.performer and after.performer):
            return nearer
        look, trust = (getattr(before, f) + share * (getattr(after, f) - getattr(before, f)) for f in ("look", "trust"))
        return nearer._replace(look=look, trust=trust)

    def _transferred(self, beats: Iterable[Beat]) -> Iterator[Beat]:
        transfer, last = None, None
        for beat in beats:
            if beat.performer:
                target = self._target
                transfer = transfer or Transfer.of(
                    beat.performer, beat.rest, target.performer, target.rest, self._strength
                )
                yield (last := beat._replace(look=transfer(beat.look, beat.rest)))
            elif last and (lost := (beat.time - last.time) / _BRIDGED) < 1:
                yield last._replace(time=beat.time, trust=last.trust * (1 - lost**2), frame=beat.frame)
            else:
                yield beat
