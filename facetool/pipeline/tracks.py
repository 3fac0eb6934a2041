"""Track files, and the records and pictures that come of them."""

import hashlib
import os
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path

import numpy as np

from facetool import __version__
from facetool.align.shape import bounds
from facetool.compute.backend import Array
from facetool.compute.tree import assembled, flattened
from facetool.errors import InputError, ModelError, naming
from facetool.files import reading
from facetool.geometry.transforms import as_complex
from facetool.io.npz import read_npz, write_npz
from facetool.io.schema import Face, Record, new_record, rounded
from facetool.models import registry
from facetool.reenact.camera import angles_of
from facetool.reenact.face_model import EYES, SKIN, FaceModel, Surface
from facetool.reenact.scene import rendered
from facetool.reenact.track import STATES, Track

_KIND, _VERSION = "track", 1
_SAMPLED_BYTES = 1 << 20


def fingerprint(path: Path) -> str:
    """Of the file's length and its first and last megabyte, which tells clips apart without reading them whole."""
    with reading(), path.open("rb") as file:
        start, length = file.read(_SAMPLED_BYTES), file.seek(0, 2)
        file.seek(max(length - _SAMPLED_BYTES, 0))
        return hashlib.sha256(b"%d" % length + start + file.read()).hexdigest()[:16]


def write_track(path: Path, track: Track) -> None:
    write_npz(path, _KIND, _VERSION, flattened(track))


def read_track(path: Path) -> Track:
    try:
        track = assembled(Track, read_npz(path, _KIND, _VERSION))
    except ModelError as error:
        raise InputError(str(error)) from error
    if not np.isin(track.states, range(len(STATES))).all():
        raise InputError("its states are not those of a track")
    if not (track.states.any() and (np.diff(track.frames) > 0).all() and (np.diff(track.times) > 0).all()):
        raise InputError("a track has a face, and frames and times that rise")
    if not (track.focal > 0 and (track.translations[track.states > 0, 2] < 0).all()):
        raise InputError("its face is not before the camera")
    return track


def records_of(track: Track, path: Path) -> Iterator[Record]:
    for index, state in enumerate(track.states):
        when = {"frame": int(track.frames[index]), "time": float(track.times[index])} if track.is_video else {}
        yield new_record(
            track.source, Path(track.source).name, **when, width=track.width, height=track.height,
            faces=[face_of(track, index)] if state else [],
            capture={"path": str(path), "index": index, "state": STATES[state]},
            stages={"track": {"model": track.model, "digest": track.digest, "version": __version__}},
        )  # fmt: skip


def face_of(track: Track, index: int) -> Face:
    pose = dict(zip(("yaw", "pitch", "roll"), rounded(angles_of(track.rotations[index])), strict=True))
    return {
        "box": rounded(bounds(as_complex(track.landmarks[index]))),
        **({"track": 1} if track.is_video else {}),
        "landmarks": {
            "scheme": "ibug68",
            "points": rounded(track.landmarks[index]),
            "quality": rounded(track.quality[index], 3),
        },
        "pose": pose | dict(zip("xyz", rounded(track.translations[index]), strict=True)),
        "expression": dict(zip(track.expression_names.tolist(), rounded(track.expressions[index], 3), strict=True)),
    }


def model_of(track: Track, choice: str | os.PathLike[str] | None, flag: str = "--face-model") -> FaceModel:
    loaded = registry.load("face", choice or track.model)
    model: FaceModel = loaded.model
    sizes = len(track.texture), len(track.identity), len(track.expression_names)
    if loaded.digest != track.digest or sizes != (*model.identity.shape[::2], model.expression.shape[2]):
        raise ModelError(
            f"the track was made with the face model {track.model}, digest {track.digest}; name it with {flag}"
        )
    return model


@lru_cache(maxsize=2)
def _drawable(path: Path, clip: Path, choice: str | None) -> tuple[Track, Surface, Array]:
    with naming(path):
        track = read_track(path)
    if track.fingerprint != fingerprint(clip):
        raise InputError(f"{path} is the track of another clip, or the clip has changed")
    model = model_of(track, choice)
    parts = model.parts[model.triangles]
    return (
        track,
        model.surface.personal(track.identity, track.texture),
        model.triangles[np.isin(parts, (SKIN, EYES)).any(axis=1)],
    )


def draw_capture(canvas: Array, record: Record, root: Path, choice: str | None, *, textured: bool) -> None:
    """Paint the fitted face over the frame: as it is rendered, or as grey clay that shows its shape."""
    track, surface, triangles = _drawable(root / record["capture"]["path"], root / record["source"], choice)
    if (index := record["capture"]["index"]) >= len(track.states) or track.frames[index] != record.get("frame", 0):
        raise InputError(f"{record['capture']['path']} no longer holds this frame")
    if track.states[index]:
        raster, colours = rendered(
            surface, triangles, track.person, track.moment(index), canvas.shape[1::-1], clay=not textured
        )
        pixels, share = canvas.reshape(-1, canvas.shape[2]), 1 if textured else 0.65
        pixels[raster.pixels, :3] = share * 255 * colours.clip(0, 1) + (1 - share) * pixels[raster.pixels, :3] + 0.5
