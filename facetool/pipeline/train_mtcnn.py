"""Trains a detector from files, with a checkpoint after every round."""

import hashlib
import logging
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from facetool.compute.backend import namespace
from facetool.detect.training.labels import SURE, Photo
from facetool.detect.training.trainer import Diverged, Plan, State, Trainer
from facetool.errors import FacetoolError, InputError
from facetool.io.records import to_json
from facetool.models import checkpoint, registry
from facetool.pipeline import training_set
from facetool.pipeline.batch import describe, progress
from facetool.pipeline.detection import Detector
from facetool.pipeline.item import Item

_HELD_OUT_SHARE, _MOST_HELD_OUT = 0.05, 400
_log = logging.getLogger(__name__)


def train(
    items: Sequence[Item],
    output: Path,
    plan: Plan,
    teacher: Detector | None,
    start: Detector | None,
    backend: str,
    *,
    resume: bool,
) -> None:
    unlabelled = [item for item in items if "faces" not in item.record and not item.failed]
    if unlabelled and teacher is None:
        raise InputError(
            f"{describe(unlabelled[0].record)} has no labels: give a label file, or a --teacher to learn from"
        )
    items = training_set.checked(items)
    saved = output.with_name(f"{output.stem}.checkpoint.npz")
    asked = (
        [[item.record["name"], item.record.get("faces")] for item in items],
        repr(plan),
        [model and model.loaded.digest for model in (teacher, start)],
    )
    run = hashlib.sha256(to_json(asked)).hexdigest()
    first = State.of(start.loaded.model) if start else State.initial(plan.seed)
    state = checkpoint.read(saved, run) if resume and saved.exists() else first
    if done := sum(state.rounds_done.values()):
        _log.info("resuming from %s", saved)

    if teacher and unlabelled:
        _log.info("the teacher is labelling %d images", len(unlabelled))
        items = training_set.labelled_by(teacher.nets(), items)
    photos, held_out = split([training_set.as_photo(item) for item in items], plan.seed)
    trainer = Trainer(plan, photos, held_out, teacher.nets() if teacher else None, namespace(backend))
    try:
        for result in progress(trainer.run(state), sum(map(plan.rounds, state.rounds_done)) - done, "rounds"):
            checkpoint.write(saved, state, run)
            validation = ", ".join(f"{name} {value:.4f}" for name, value in result.validation.items())
            place = f"{result.net} round {result.number}/{plan.rounds(result.net)}"
            _log.info("%s: loss %.4f; validation %s", place, result.loss, validation)
    except Diverged as error:
        checkpoint.write(saved, state, run)
        raise FacetoolError(f"{error}; the last good state is kept in {saved}. Try a lower --learning-rate") from error
    registry.save(output, "mtcnn", state.model())
    saved.unlink(missing_ok=True)
    _log.info("wrote %s", output)


def split(photos: Sequence[Photo], seed: int) -> tuple[list[Photo], list[Photo]]:
    """Shuffled photos to train on, and some that are held out for validation if there are enough."""
    shuffled = [photos[index] for index in np.random.default_rng(seed).permutation(len(photos))]
    faces = np.array([(photo.labels.certainty >= SURE).sum() for photo in shuffled])
    if not faces.any():
        raise InputError(f"there are no faces to learn from in these {len(photos)} images")
    count = min(int(_HELD_OUT_SHARE * len(photos)), _MOST_HELD_OUT)
    if not (faces[:count].any() and faces[count:].any()):
        _log.warning("there are too few images to hold any out, so validation uses the training images")
        return shuffled, shuffled
    _log.info(
        "training on %d images with %d faces; %d images are held out", len(photos) - count, faces[count:].sum(), count
    )
    return shuffled[count:], shuffled[:count]
