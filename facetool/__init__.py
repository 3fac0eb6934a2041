"""A fast toolchain for faces. The functions are imported on first use, to keep the command line quick."""

import importlib
from typing import TYPE_CHECKING, Any

from facetool.errors import FacetoolError as FacetoolError

if TYPE_CHECKING:
    from facetool.api.arrays import *  # noqa: F403
    from facetool.api.capture import *  # noqa: F403
    from facetool.api.contours import *  # noqa: F403
    from facetool.api.detection import *  # noqa: F403
    from facetool.api.landmarks import *  # noqa: F403
    from facetool.api.matting import *  # noqa: F403
    from facetool.api.reenactment import *  # noqa: F403

__version__ = "0.1.0"
_API = {
    "arrays": ("read_image",),
    "detection": ("detect_faces", "crop_face"),
    "landmarks": ("align_landmarks", "train_landmarks", "shape_model", "normalise_shape", "synthesise"),
    "contours": ("active_contour", "level_set"),
    "matting": ("estimate_alpha", "estimate_foreground", "cut_out"),
    "capture": ("track_face",),
    "reenactment": ("reenact_frames", "reenact_video"),
}
_MODULES = {name: module for module, names in _API.items() for name in names}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'facetool' has no attribute {name!r}")
    globals()[name] = getattr(importlib.import_module(f"facetool.api.{_MODULES[name]}"), name)
    return globals()[name]


def __dir__() -> list[str]:
    return ["FacetoolError", *_MODULES, "__version__"]
