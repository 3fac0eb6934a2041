"""Finding and cropping faces."""

from numpy.typing import ArrayLike

from facetool.api.arrays import Model, as_picture, finite
from facetool.compute.backend import Array
from facetool.detect.cascade import Faces
from facetool.detect.settings import Settings
from facetool.pipeline.detection import Detector


def detect_faces(
    image: ArrayLike,
    *,
    model: Model = None,
    min_face: float = Settings.min_face,
    factor: float = Settings.factor,
    thresholds: tuple[float, float, float] = Settings.thresholds,
    quarter_turns: bool = False,
    backend: str = "cpu",
) -> Faces:
    """The boxes, scores and keypoints of the faces in a grey, RGB or RGBA image, best first.

    `model` is a name or a path; the other options are those of `facetool detect`.
    """
    settings = Settings(min_face, factor, thresholds, quarter_turns)
    return Detector(model, settings, backend).find(as_picture(image).opaque())[0]


def crop_face(
    image: ArrayLike, box: ArrayLike, keypoints: ArrayLike | None = None, *, size: int = 256, margin: float = 0.25
) -> tuple[Array, Array]:
    """A square crop, aligned by the keypoints if they are given, and the (2, 3) transform from the image to it."""
    from facetool.pipeline.cropping import Cropper

    points = None if keypoints is None else finite(keypoints, "keypoints", 5, 2)
    return Cropper(size, margin).cut(as_picture(image).pixels, finite(box, "box", 4), points)
