from typing import TYPE_CHECKING

import click

from facetool.cli import batch, options
from facetool.pipeline.selection import Selector

if TYPE_CHECKING:
    from facetool.pipeline.detection import Detector
    from facetool.pipeline.inputs import Inputs


@click.command("draw")
@click.option(
    "-o", "--output", required=True, metavar="FOLDER|FILE", help="A folder, a picture, or a video for one clip."
)
@options.picture_format
@click.option("--textured/--clay", default=False, help="How a track's 3D face is drawn.")
@click.option("--face-model", metavar="NAME|PATH", help="A track's 3D model.  [default: the one of its name]")
@options.face()
@options.detector()
@batch.many
@options.running
def command(
    inputs: "Inputs",
    output: str,
    picture_format: str,
    textured: bool,
    face_model: str | None,
    selector: Selector,
    detector: "Detector",
) -> None:
    """Paint what the records hold over their images or video.

    The records go to standard output.

    \b
    Example:
      facetool detect photos/ | facetool draw -o overlays/
    """
    from facetool.io import suffixes
    from facetool.io.images import WRITTEN_SUFFIXES
    from facetool.pipeline.detection import is_bare
    from facetool.pipeline.drawing import Painter
    from facetool.pipeline.outputs import Destination

    destination = Destination(output, inputs, (*WRITTEN_SUFFIXES, *suffixes.WRITTEN_VIDEOS), f".{picture_format}")
    items = detector.complete(inputs.items(), needs_faces=is_bare)
    painter = Painter(selector, inputs.root, face_model, textured)
    if destination.is_video:
        batch.write(inputs, painter.to_video(items, destination))
    else:
        batch.write(inputs, painter.to_pictures(items, destination))
