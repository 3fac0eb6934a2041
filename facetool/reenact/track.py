"""A track: one person through one clip."""

from dataclasses import dataclass, replace

import numpy as np

from facetool.compute.backend import Array
from facetool.compute.tree import shaped
from facetool.reenact.camera import Camera
from facetool.reenact.scene import Moment, Person

STATES = ("no face", "tracked", "after a cut", "occluded")


@dataclass(frozen=True, eq=False)
class Track:
    """Frames with no face hold zeros."""

    source: str  # the clip's path as typed
    fingerprint: str
    model: str
    digest: str
    is_video: bool
    width: int
    height: int
    focal: float
    identity: Array = shaped("identities")
    albedo: Array = shaped("albedos")
    texture: Array = shaped("vertices 3")  # the albedo of each vertex, refined by the keyframes
    expression_names: Array = shaped("expressions", np.str_)
    frames: Array = shaped("frames", np.int64)
    times: Array = shaped("frames", np.float64)
    states: Array = shaped("frames", np.int8)  # indices of STATES
    quality: Array = shaped("frames")
    errors: Array = shaped("frames")  # E_col
    rotations: Array = shaped("frames 3 3")
    translations: Array = shaped("frames 3")
    expressions: Array = shaped("frames expressions")
    lightings: Array = shaped("frames 9 3")
    landmarks: Array = shaped("frames 68 2")  # those that were fitted to

    @property
    def person(self) -> Person:
        """For the surface that `Surface.personal` gives."""
        return Person(np.zeros(0), np.zeros(0), Camera.of((self.width, self.height), self.focal))

    @property
    def interval(self) -> float:
        """The usual seconds between frames, which for a photo are those of a video made of it."""
        return float(np.ptp(self.times) / (len(self.times) - 1)) if len(self.times) > 1 else 1 / 25

    def scaled(self, scale: float) -> "Track":
        """For its frames at another size."""
        width, height = (max(round(length * scale), 1) for length in (self.width, self.height))
        landmarks = (self.landmarks + 0.5) * scale - 0.5
        return replace(self, width=width, height=height, focal=self.focal * scale, landmarks=landmarks)

    def moment(self, index: int) -> Moment:
        return Moment(self.rotations[index], self.translations[index], self.expressions[index], self.lightings[index])
