from pathlib import Path
from typing import TYPE_CHECKING

import click

from facetool.cli import batch, options
from facetool.pipeline.selection import Selector

if TYPE_CHECKING:
    from facetool.pipeline.detection import Detector
    from facetool.pipeline.inputs import Inputs


@click.command("detect")
@options.records_output
@options.face()
@options.detector("--model")
@batch.many
@options.running
def command(inputs: "Inputs", output: Path | None, selector: Selector, detector: "Detector") -> None:
    """Find faces: a box, a score and five keypoints for each.

    Writes one record for every image or video frame. In video each face has a track id.

    \b
    Example:
      facetool detect photos/ -o faces.jsonl
    """
    from facetool.pipeline.outputs import check_records_output

    check_records_output(output, inputs)
    detected = detector.complete(inputs.items(), keep_pixels=False, needs_faces=lambda record: True)
    batch.write(inputs, selector.only(detected), output)
