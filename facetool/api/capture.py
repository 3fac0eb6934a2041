"""3D face capture."""

import os
from pathlib import Path

from facetool.api.arrays import Model
from facetool.models import registry
from facetool.pipeline.alignment import Aligner
from facetool.pipeline.capturing import Capturer
from facetool.pipeline.detection import Detector
from facetool.pipeline.selection import Selector
from facetool.reenact.track import Track


def track_face(
    path: str | os.PathLike[str], *, model: Model = None, focal: float | None = None, dense: bool = True,
    face: str = "largest", backend: str = "cpu",
) -> Track:  # fmt: skip
    """The track of a video or photo file, which is read frame by frame. The options are those of `facetool track`."""
    capturer = Capturer(registry.load("face", model), Selector(face), focal, dense, backend)
    return capturer.track_file(Path(path), Aligner(detector=Detector(backend=backend)))
