"""The target as its track has it: where the mask lies in each frame, and what the face looks like laid flat."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import cv2
import numpy as np

from facetool.compute.backend import Array, to_host
from facetool.reenact.camera import unit
from facetool.reenact.face_model import FaceModel
from facetool.reenact.synthesis.mask import Mask
from facetool.reenact.synthesis.painting import Patch, paint
from facetool.reenact.synthesis.performance import EYES, MOUTH, Performer, ramp
from facetool.reenact.track import STATES, Track

_MISFIT_SECONDS = 0.35
_FADE_SECONDS, _DOUBT_SECONDS = 0.1, 0.5
_POOR, _GOOD = 0.4, 0.55  # qualities between which a fit comes to be trusted


def looks_in(performer: Performer, track: Track) -> Array:
    """A row for each frame, which is zero if the frame has no face."""
    seen, looks = track.states > 0, performer.plain(track.expressions)
    fits = track.rotations, track.translations, track.expressions, track.landmarks
    looks[seen] = performer.looks(track.person.camera, *(part[seen] for part in fits))
    return looks


def clear_frames(track: Track) -> Array:
    """The indices of those whose faces are best seen."""
    clear = np.where(track.states == STATES.index("occluded"), 0.1, 1) * track.quality + 1e-6 * (track.states > 0)
    return np.flatnonzero(clear >= min(0.8 * clear.max(), 0.7))


def trust_in(track: Track) -> Array:
    """From 0 to 1 for each frame. It fades out before a face is hidden, but not before it is gone."""
    seen = track.states > 0
    return seen * (1 - _spread(seen * ramp(track.quality, _GOOD, _POOR), _FADE_SECONDS / track.interval))


def doubt_in(track: Track) -> Array:
    """From 0 to 1 for each frame: how likely it is that something is before the face, or nearly."""
    quality = track.quality / np.median(track.quality[clear_frames(track)])
    doubt = np.maximum(ramp(quality, 0.9, 0.78), track.states == STATES.index("occluded"))
    return ramp(_spread((track.states > 0) * doubt, _DOUBT_SECONDS / track.interval), 0.1, 0.6)


def _spread(values: Array, frames: float) -> Array:
    """Each value holds at least at its own frame, and fades over twice so many to each side."""
    width = 2 * round(min(frames, 100)) + 1
    highest = cv2.dilate(values[None].astype(float), np.ones((1, width)))
    return cv2.blur(highest, (width, 1), borderType=cv2.BORDER_REPLICATE)[0]


@dataclass(frozen=True, eq=False)
class Target:
    track: Track
    performer: Performer
    mask: Mask
    looks: Array
    rest: Array
    xp: Any

    @classmethod
    def of(cls, model: FaceModel, track: Track, xp: Any = np) -> "Target":
        performer = Performer.of(model, track.identity)
        looks = looks_in(performer, track)
        return cls(track, performer, Mask.of(performer), looks, performer.neutral(looks[clear_frames(track)]), xp)

    def projected(self, index: int, points: Array) -> Array:
        """Points of the head in a frame: x, y and the inverse depth."""
        return self.track.person.camera.project(self.track.moment(index).placed(points))

    def pixels_per_mm(self, index: int) -> float:
        return float(self.track.focal / -self.track.translations[index, 2])

    def facing(self, index: int) -> Array:
        """For each vertex, the cosine between its normal and the way to the camera."""
        return self.mask.normals @ self.views[index]

    def openness(self, looks: Array) -> Array:
        """Of the eyes, which is 1 at rest."""
        return self.performer.gaps(looks)[1].mean(axis=-1) / self._usual_lids

    @cached_property
    def _usual_lids(self) -> float:
        return max(float(self.performer.gaps(self.rest)[1].mean()), 1)

    @cached_property
    def views(self) -> Array:
        """The way to the camera in the head's frame, in each frame."""
        return -np.einsum("fi,fij->fj", unit(self.track.translations)[0], self.track.rotations)

    @cached_property
    def clear(self) -> Array:
        return clear_frames(self.track)

    @cached_property
    def rest_shape(self) -> Array:
        return self.mask.shape(self.rest)

    @cached_property
    def mouth_metric(self) -> Array:
        """Takes expression weights to where distances are the usual movement of the skin around the mouth."""
        weights, modes = self.mask.around_mouth.opacity, self.mask.shape.modes[..., : self.performer.units]
        rows = modes * np.sqrt(weights / weights.sum())[:, None, None]
        return np.asarray(np.linalg.qr(rows.reshape(-1, self.performer.units), "r")).T

    def misfit(self, index: int) -> Array:
        """The look that shifts each feature by as much as the model misses it around this time, as in a new pose."""
        track, look = self.track, np.zeros_like(self.rest)
        first, end = np.searchsorted(track.times, track.times[index] + 2.5 * _MISFIT_SECONDS * np.array([-1, 1]))
        weights = np.exp(-(((track.times[first:end] - track.times[index]) / _MISFIT_SECONDS) ** 2) / 2)
        weights *= (track.states[first:end] > 0) & (self._shots[first:end] == self._shots[index])
        misses = self.performer.offsets(weights @ self.looks[first:end] / weights.sum() - self.rest)
        for feature in (*EYES, MOUTH):
            self.performer.offsets(look)[feature] = misses[feature].mean(axis=0)
        return look

    @cached_property
    def _shots(self) -> Array:
        return (self.track.states == STATES.index("after a cut")).cumsum()

    def patch(self, pixels: Array, points: Array, margin: float, most_pixels: float = np.inf) -> Patch:
        """A copy of the part of a frame around the points, on the back end."""
        size = np.array(pixels.shape[1::-1])
        corner = np.clip(points[:, :2].min(axis=0) - margin, 0, size - 1).astype(int)
        end = np.clip(points[:, :2].max(axis=0) + margin + 2, corner + 1, size).astype(int)
        part = pixels[corner[1] : end[1], corner[0] : end[0]]
        if (excess := np.prod(end - corner) / most_pixels) > 1:
            part = cv2.resize(part, np.ceil((end - corner) / excess**0.5).astype(int), interpolation=cv2.INTER_AREA)
        return Patch(self.xp.array(part, order="C"), corner, part.shape[1::-1] / (end - corner))

    def flat(self, patch: Patch, points: Array, box: Array, step: float) -> Array:
        """The box of the chart from [left, top] to [right, bottom], as a patch shows it with the mask at the points."""
        width, height = np.ceil(abs(box[1] - box[0]) / step).astype(int).tolist()
        canvas = Patch(self.xp.zeros((height, width, 3), np.uint8), box[0] + 0.5, np.array([1, -1]) / step)
        paint(canvas, self.mask.chart, patch, points, self.mask.triangles)
        return to_host(canvas.pixels)
