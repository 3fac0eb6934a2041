from typing import TYPE_CHECKING

import click

from facetool.align.settings import WARPS
from facetool.cli import batch, options
from facetool.pipeline.selection import Selector

if TYPE_CHECKING:
    from facetool.pipeline.detection import Detector
    from facetool.pipeline.inputs import Inputs


@click.command("crop")
@click.option("-o", "--output", required=True, metavar="FOLDER|FILE", help="Where the crops go.")
@click.option("--size", default=256, metavar="PIXELS", help="The side of a crop.")
@click.option("--margin", default=0.25, help="The share of the face's side to add on every side.")
@click.option(
    "--align",
    type=click.Choice(["keypoints", "box", "shape"]),
    default="keypoints",
    help="Level the face by its five keypoints, cut along its box, or warp its landmarks to the mean shape.",
)
@click.option("--pad", type=click.Choice(["black", "edge"]), default="black", help="What fills in beyond the image.")
@click.option(
    "--warp", type=click.Choice(WARPS), default="affine", help="Of --align shape: piecewise affine or spline."
)
@options.picture_format
@options.landmark_model
@options.face()
@options.detector()
@batch.many
@options.running
def command(
    inputs: "Inputs", output: str, size: int, margin: float, align: str, pad: str, picture_format: str,
    warp: str, landmark_model: str | None, selector: Selector, detector: "Detector",
) -> None:  # fmt: skip
    """Cut out a square picture of each face.

    The records, with each crop's path and transform, go to standard output.

    \b
    Example:
      facetool crop photos/ --size 112 --margin 0 -o crops/ > manifest.jsonl
    """
    from facetool.io.images import WRITTEN_SUFFIXES
    from facetool.pipeline.cropping import Cropper
    from facetool.pipeline.outputs import Destination

    destination = Destination(output, inputs, WRITTEN_SUFFIXES, f".{picture_format}")
    items = inputs.items(lambda record: record.get("faces") != [])
    if align == "shape":
        from facetool.pipeline.alignment import Aligner

        aligner = Aligner(landmark_model, detector=detector, selector=selector)
        cropper, items = (
            Cropper(size, margin, align, pad, warp, aligner.loaded.model.shape),
            aligner.run(items, refit=False),
        )
    else:
        cropper, items = Cropper(size, margin, align, pad), detector.complete(items)
    batch.write(inputs, cropper.run(items, selector, destination))
