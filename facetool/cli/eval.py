import json
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from facetool.cli import batch, options
from facetool.errors import UsageError

if TYPE_CHECKING:
    from facetool.pipeline.detection import Detector
    from facetool.pipeline.inputs import Inputs
    from facetool.pipeline.item import Item


@click.command("eval")
@click.option(
    "--truth",
    required=True,
    type=options.PATH,
    help="Boxes (records, JSON or a WIDER FACE list), landmarks (records, dlib XML, or a folder of .pts or .asf), "
    "or masks or alphas (a picture or a folder).",
)
@click.option(
    "-o", "--output", type=options.PATH, metavar="FILE", help="Write the figures here.  [default: standard output]"
)
@click.option(
    "--iou", type=click.FloatRange(0, 1, min_open=True), default=0.5, help="The overlap that makes a box right."
)
@click.option("--plot", type=options.PATH, metavar="FILE", help="Landmarks: the cumulative error, as PNG, SVG or PDF.")
@options.landmark_model
@options.detector()
@options.inputs
@options.running
def command(
    inputs: "Inputs", truth: Path, output: Path | None, iou: float, plot: Path | None, landmark_model: str | None,
    detector: "Detector",
) -> None:  # fmt: skip
    """Score records against the truth, and write the figures as JSON.

    \b
    Example:
      facetool detect photos/ | facetool eval --truth boxes.json
    """
    from facetool.files import identity
    from facetool.io.records import open_output
    from facetool.pipeline.outputs import check_records_output

    if plot and plot.suffix.lower() not in (".png", ".svg", ".pdf"):
        raise UsageError(f"--plot names a .png, .svg or .pdf file, not {plot}")
    check_records_output(output, inputs)
    if identity(truth) and identity(truth) in (identity(path) for path in (output, plot) if path):
        raise UsageError(f"{truth} is the truth; write the figures somewhere else")
    items, figures_of = _scorer(inputs, truth, iou, plot, landmark_model, detector)

    def score(done: Iterable["Item"]) -> None:
        figures = figures_of(item.record for item in done)
        with open_output(output) as file:
            file.write(json.dumps(figures).encode() + b"\n")

    batch.run(inputs, items, score)


def _scorer(
    inputs: "Inputs", truth: Path, iou: float, plot: Path | None, landmark_model: str | None, detector: "Detector"
) -> tuple[Iterable["Item"], Callable[[Iterable[dict[str, Any]]], dict[str, Any]]]:
    """The truth's kind says which stages to run, and what scores their records."""
    from facetool.pipeline.alignment import Aligner
    from facetool.pipeline.companions import Companions
    from facetool.pipeline.detection import lacks_faces
    from facetool.pipeline.evaluation import holds_pictures, score_boxes
    from facetool.pipeline.landmark_scores import score_landmarks
    from facetool.pipeline.mask_scores import score_masks
    from facetool.pipeline.shape_labels import read_shape_labels

    truths = [] if holds_pictures(truth) else read_shape_labels(truth)
    if any("landmarks" in face for record in truths for face in record["faces"]):
        aligner = Aligner(landmark_model, detector=detector)
        items = aligner.run(inputs.items(aligner.lacks_landmarks), refit=False, keep_pixels=False)
        return items, lambda records: score_landmarks(records, truths, plot)
    if plot:
        raise UsageError("--plot draws the error of landmarks, but the truth holds none")
    if truths:
        return detector.complete(inputs.items(lacks_faces), keep_pixels=False), lambda records: score_boxes(
            records, truths, iou
        )
    return inputs.items(lambda record: False), lambda records: score_masks(
        records, Companions(truth, "truth"), inputs.root
    )
