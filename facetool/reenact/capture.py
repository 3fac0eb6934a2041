"""From the sightings of a face to its track: bundle the keyframes, fit every frame, and smooth."""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from facetool.compute.backend import Array
from facetool.compute.threads import ordered_map
from facetool.compute.tree import moved_to
from facetool.reenact.bundling import bundle, keyframes
from facetool.reenact.camera import Camera
from facetool.reenact.face_model import FaceModel
from facetool.reenact.scene import Sighting
from facetool.reenact.solver import Solver
from facetool.reenact.track import STATES
from facetool.reenact.tracking import Tracker

USUAL_FOCAL = 1.3  # of the image's longer side
_RUN = 24  # frames that one thread follows at a time
_OCCLUDED = 0.08  # the share of the skin, beyond the clip's usual one, that is not explained


def capture(
    model: FaceModel, sighting_at: Callable[[int], Sighting], landmarks: Array, quality: Array, times: Array,
    shots: Array, size: tuple[int, int], focal: float | None, *, dense: bool = True, xp: Any = np,
    watch: Callable[[Iterable[Any], int], Iterable[Any]] = lambda runs, count: runs,
) -> dict[str, Any]:  # fmt: skip
    """The solved fields of a `Track`. A frame with no face has a quality of 0, and `shots` numbers the cuts."""
    seen, usual = np.flatnonzero(quality > 0), USUAL_FOCAL * max(size)
    solver = Solver(model, moved_to(xp, model.surface), None if focal else usual)
    keys = [sighting_at(seen[key]) for key in keyframes(landmarks[seen], quality[seen])]
    bundled = bundle(solver, keys, Camera.of(size, focal or usual), dense=dense)
    tracker = Tracker(solver, bundled, dense=dense)

    runs = [seen[first : first + _RUN].tolist() for first in range(0, len(seen), _RUN)]
    followed = ordered_map(lambda run: list(tracker.follow(map(sighting_at, run))), runs)
    raw, figures = zip(*(fit for fits in watch(followed, len(runs)) for fit in fits), strict=True)
    moments, (errors, unexplained) = tracker.smoothed(times[seen], raw, shots[seen]), np.array(figures).T
    hidden = (unexplained - np.quantile(unexplained, 0.25)).clip(0)
    states = np.where(hidden > _OCCLUDED, STATES.index("occluded"), STATES.index("tracked"))
    states[1:][np.diff(shots[seen]) > 0] = STATES.index("after a cut")

    def spread(values: Any, dtype: type = np.float32) -> Array:
        whole = np.zeros((len(times), *np.shape(values)[1:]), dtype)
        whole[seen] = values
        return whole

    return {
        "focal": bundled.person.camera.focal, "texture": bundled.texture, "expression_names": model.expression_names,
        "identity": bundled.person.identity.astype(np.float32), "albedo": bundled.person.albedo.astype(np.float32),
        "states": spread(states, np.int8), "quality": spread(quality[seen] * (1 - 3 * hidden).clip(0)),
        "errors": spread(errors),
        **{f"{field}s": spread([getattr(moment, field) for moment in moments]) for field in vars(moments[0])},
    }  # fmt: skip
