"""Sets how readily each net passes a candidate, so that the default thresholds suit any trained model."""

from collections.abc import Sequence

import numpy as np

from facetool.compute.backend import Array
from facetool.compute.threads import ordered_map
from facetool.detect.cascade import Nets, logit, passing, propose, refine
from facetool.detect.model import ARCHITECTURES, LOGIT
from facetool.detect.pyramid import Pyramid
from facetool.detect.settings import Settings
from facetool.detect.training.labels import Photo
from facetool.geometry.boxes import iou, squared

FALSE_PER_MEGAPIXEL = {"pnet": 400, "rnet": 7, "onet": 0.35}
"""Passes that lie on no face, before suppression. They set the cascade's speed and precision."""
_MOST_SHIFT = 3.0


def logit_shift(net: str, nets: Nets, photos: Sequence[Photo]) -> float:
    """What to add to the net's logit for it to pass as many false candidates as it may."""
    threshold = logit(Settings.thresholds[list(ARCHITECTURES).index(net)])
    results = list(ordered_map(lambda photo: false_logits(net, nets, photo, threshold - _MOST_SHIFT), photos))
    logits = np.sort(np.concatenate([logits for logits, _ in results]))[::-1]
    allowed = int(FALSE_PER_MEGAPIXEL[net] * sum(megapixels for _, megapixels in results))
    return max(threshold - float(logits[allowed]), -_MOST_SHIFT) if allowed < len(logits) else _MOST_SHIFT


def false_logits(net: str, nets: Nets, photo: Photo, least: float) -> tuple[Array, float]:
    """The net's logits above `least` away from every face, and the photo's megapixels."""
    pixels = photo.load()
    image, (height, width) = nets.load(pixels), pixels.shape[:2]
    pyramid = Pyramid.of(width, height, Settings.min_face, Settings.factor)
    squares, outputs = np.empty((0, 4)), np.empty((0, 1))
    if net == "pnet" and len(pyramid.sizes):
        ((cells, outputs),) = nets.scan([image], [pyramid], least)
        squares = pyramid.boxes(cells)
    elif net != "pnet":
        offered = propose([image], nets, Settings())
        offered = refine([image], offered, nets, Settings()) if net == "onet" else offered
        ((squares, outputs),) = passing(net, [image], offered, nets, least)
    false = iou(squares, squared(photo.labels.boxes)).max(axis=1, initial=0) < 0.3
    return outputs[false, LOGIT], width * height / 1e6
