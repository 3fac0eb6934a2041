"""Capture of a stream. The person is bundled from the first frames, and from then on no frame waits for a later one."""

from collections import deque
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from facetool.compute.tree import moved_to
from facetool.reenact.bundling import bundle, keyframes
from facetool.reenact.camera import Camera
from facetool.reenact.capture import USUAL_FOCAL
from facetool.reenact.face_model import FaceModel
from facetool.reenact.scene import Moment, Person, Sighting
from facetool.reenact.solver import Solver
from facetool.reenact.tracking import Tracker

WARM_UP = 10
"""How many frames are held back, once, from the first that shows a face."""


def capture_live(
    model: FaceModel, sightings: Iterable[Sighting | None], size: tuple[int, int], xp: Any = np
) -> Iterator[tuple[Person, Moment, Sighting] | None]:
    """A fit for each frame that has a face."""
    sightings, held = iter(sightings), list[Sighting | None]()
    for sighting in sightings:
        if not (held or sighting):
            yield None
            continue
        held.append(sighting)
        if len(held) == WARM_UP:
            break
    if not (seen := [one for one in held if one]):
        return
    solver = Solver(model, moved_to(xp, model.surface))
    keys = keyframes(np.array([one.in_frame for one in seen]), np.array([one.confidence for one in seen]))
    bundled = bundle(solver, [seen[key] for key in keys], Camera.of(size, USUAL_FOCAL * max(size)))
    due: deque[Sighting] = deque()
    fits = Tracker(solver, bundled).follow(iter(due.popleft, None))
    for part in held, sightings:
        for sighting in part:
            due.extend([sighting] if sighting else [])
            yield (bundled.person, next(fits)[0], sighting) if sighting else None
