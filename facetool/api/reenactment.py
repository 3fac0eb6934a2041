"""Reenactment."""

import math
import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing

from numpy.typing import ArrayLike

from facetool.api.arrays import Model, finite
from facetool.compute.backend import Array
from facetool.pipeline.alignment import Aligner
from facetool.pipeline.casting import Cast, Side
from facetool.pipeline.detection import Detector
from facetool.pipeline.outputs import Destination
from facetool.pipeline.places import Places
from facetool.pipeline.reenacting import reenact
from facetool.pipeline.screening import SUFFIXES, screened
from facetool.reenact.settings import REGIONS, Settings
from facetool.reenact.track import Track

Footage = str | os.PathLike[str] | Track


def reenact_frames(
    source: Footage | Mapping[str, ArrayLike], target: Footage, *, strength: float = 1,
    regions: str | Sequence[str] = REGIONS, duration: float = math.inf, fps: float | None = None, model: Model = None,
    backend: str = "cpu",
) -> Iterator[tuple[float, Array]]:  # fmt: skip
    """Each frame's time in seconds and its RGB pixels. The options are those of `facetool reenact`.

    Either side is a file or a track, and `track_face` chooses among several people. The source may also map the names
    of units, and "time", to rows of weights.
    """
    result = reenact(_cast(source, target, fps, model, backend), Settings(strength, regions, "none", False, duration))
    return ((float(shot.start), shot.pixels) for shot in result.shots)


def reenact_video(
    source: Footage | Mapping[str, ArrayLike], target: Footage, output: str | os.PathLike[str], *, strength: float = 1,
    regions: str | Sequence[str] = REGIONS, sound: str = "source", side_by_side: bool = False,
    duration: float = math.inf, fps: float | None = None, model: Model = None, backend: str = "cpu",
) -> None:  # fmt: skip
    """Write those frames as a video with sound, a GIF or a folder of pictures, marked as synthetic."""
    cast = _cast(source, target, fps, model, backend)
    destination = None if output == "-" else Destination(os.fspath(output), Places(cast.files), SUFFIXES)
    with closing(screened(cast, Settings(strength, regions, sound, side_by_side, duration), destination)) as items:
        for _ in items:
            pass


def _cast(
    source: Footage | Mapping[str, ArrayLike], target: Footage, fps: float | None, model: Model, backend: str
) -> Cast:
    given = (
        {k: finite(v, f"weights of {k}", None) for k, v in source.items()} if isinstance(source, Mapping) else source
    )
    return Cast(Side("source", given), Side("target", target), model, Aligner(detector=Detector(backend=backend)), fps)
