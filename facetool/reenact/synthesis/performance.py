"""What a face does, apart from its pose.

A *look* is one vector: the expression weights, and then for each of the 68 landmarks how far it was seen from where
those weights put it, in millimetres in the head's frame. The offsets hold the detail that the model's units lack.
"""

from dataclasses import dataclass

import numpy as np

from facetool.compute.backend import Array
from facetool.reenact.camera import Camera
from facetool.reenact.face_model import FaceModel
from facetool.reenact.linear import Linear

UPPER_LIP, LOWER_LIP = [61, 62, 63], [67, 66, 65]
UPPER_LIDS, LOWER_LIDS = [37, 38, 43, 44], [41, 40, 47, 46]
EYES, MOUTH = (range(36, 42), range(42, 48)), range(48, 68)
# How far the landmarks are believed over the dense fit: jaw, brows, nose, eyes, outer lips and inner lips.
_BELIEF = np.repeat([0, 0.5, 0, 0.7, 0.9, 0.5], [17, 10, 9, 12, 12, 8])
# The gap between the lips as fitted and as it is: a fit smooths a quick closure away, and falls short of a small gap.
_PARTING = (1.4, 3.1, 7.5, 18, 40), (0, 3.4, 9, 20, 42)
_CLOSED = 2.0  # millimetres over the narrowest gaps within which the lips count as closed


def ramp(values: Array | float, start: float, end: float) -> Array:
    """Rises smoothly from 0 at `start` to 1 at `end`."""
    share = np.minimum(np.maximum((values - start) / (end - start), 0), 1)
    return share * share * (3 - 2 * share)


@dataclass(frozen=True, eq=False)
class Performer:
    model: FaceModel
    identity: Array
    landmarks: Linear  # by the look

    @classmethod
    def of(cls, model: FaceModel, identity: Array) -> "Performer":
        own = model.mean[model.landmarks] + model.identity[model.landmarks] @ identity
        offsets = np.eye(68 * 3, dtype=np.float32).reshape(68, 3, -1)
        return cls(model, identity, Linear(own, np.concatenate([model.expression[model.landmarks], offsets], axis=2)))

    @property
    def units(self) -> int:
        return len(self.model.expression_names)

    def offsets(self, looks: Array) -> Array:
        """A (..., 68, 3) view."""
        return looks[..., self.units :].reshape(*looks.shape[:-1], 68, 3)

    def plain(self, expressions: Array) -> Array:
        """The looks of (frames, units) weights alone."""
        return np.pad(expressions, ((0, 0), (0, 68 * 3))).astype(np.float32)

    def points(self, looks: Array) -> Array:
        """The (..., 68, 3) landmarks."""
        moves = looks[..., : self.units] @ self.landmarks.modes[..., : self.units].reshape(68 * 3, -1).T
        return self.landmarks.mean + moves.reshape(*looks.shape[:-1], 68, 3) + self.offsets(looks)

    def gaps(self, looks: Array) -> tuple[Array, Array]:
        """The (..., 3) heights between the lips and the (..., 4) between the lids."""
        y = self.points(looks)[..., 1]
        return y[..., UPPER_LIP] - y[..., LOWER_LIP], y[..., UPPER_LIDS] - y[..., LOWER_LIDS]

    def looks(self, camera: Camera, rotations: Array, translations: Array, expressions: Array, seen: Array) -> Array:
        """Of fitted frames, with the landmarks that were seen in them."""
        looks = self.plain(expressions)
        placed = self.points(looks) @ rotations.mT + translations[:, None]
        projected = camera.project(placed)
        across = (seen - projected[..., :2]) * (1, -1) / (camera.focal * projected[..., 2:])
        offsets = self.offsets(looks)
        offsets += across @ rotations[:, :2] * _BELIEF[:, None]
        gaps = self.gaps(looks)[0]
        parting = np.interp(gaps, *_PARTING) - gaps
        offsets[:, UPPER_LIP, 1] += parting / 2
        offsets[:, LOWER_LIP, 1] -= parting / 2
        return looks

    def with_gaps(self, look: Array, lips: Array, lids: Array) -> Array:
        """The look with these gaps. The lips keep their thickness, and it is the upper lids that move most."""
        look, (own_lips, own_lids) = look.copy(), self.gaps(look)
        y = self.offsets(look)[:, 1]
        for rows, share in ((UPPER_LIP, 0.3), ([50, 51, 52], 0.2), (LOWER_LIP, -0.7), ([58, 57, 56], -0.6)):
            y[rows] += share * (lips - own_lips)
        y[[49, 53, 59, 55]] += np.array([0.1, 0.1, -0.35, -0.35]) * (lips - own_lips)[[0, 2, 0, 2]]
        y[UPPER_LIDS] += 0.85 * (lids - own_lids)
        y[LOWER_LIDS] -= 0.15 * (lids - own_lids)
        return look

    def neutral(self, looks: Array) -> Array:
        """The usual look with the eyes open and the lips together, though the clip may never show it."""
        lips, lids = (gaps.mean(axis=1) for gaps in self.gaps(looks))
        awake = lids >= 0.8 * np.quantile(lids, 0.75) - 0.1
        resting = awake & (lips <= np.quantile(lips[awake], 0.08) + _CLOSED)
        # The mouth is taken from the frames at rest, and the upper face from all in which the eyes are open.
        y = self.landmarks.mean[:, 1]
        sizes = (self.landmarks.modes**2).sum(axis=1)
        lower = (y < y[30]) @ sizes > 0.5 * sizes.sum(axis=0)
        look = np.where(lower, looks[resting].mean(axis=0), np.median(looks[awake], axis=0))
        if not self.offsets(looks).any():  # weights alone may come from another face, whose lips they close
            return look
        # The jaw and the lips close together, by the most likely change of the weights that does it.
        modes = self.landmarks.modes[:, 1, : self.units]
        opening = (modes[UPPER_LIP] - modes[LOWER_LIP]).mean(axis=0)
        change = opening * self.model.expression_spreads**2
        look[: self.units] -= 0.7 * max(self.gaps(look)[0].mean() - 4, 0) * change / (change @ opening + 1e-6)
        return self.with_gaps(look, np.zeros(3), self.gaps(look)[1])
