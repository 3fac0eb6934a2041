from pathlib import Path
from typing import TYPE_CHECKING

import click

from facetool.cli import batch, options
from facetool.errors import UsageError
from facetool.pipeline.selection import Selector

if TYPE_CHECKING:
    from facetool.pipeline.detection import Detector
    from facetool.pipeline.inputs import Inputs

_FORMATS = ("csv", "jsonl", "json", "npz", "pts")


@click.command("export")
@options.records_output
@click.option("--format", "kind", type=click.Choice(_FORMATS), help="[default: the suffix of -o, or csv]")
@options.landmark_model
@options.face()
@options.detector()
@batch.many
@options.running
def command(
    inputs: "Inputs",
    output: Path | None,
    kind: str | None,
    landmark_model: str | None,
    selector: Selector,
    detector: "Detector",
) -> None:
    """Convert records to a table or to another format.

    A CSV table has a row for each face, and one for each image or frame that has none. With --format pts,
    -o is a folder that gets a file for each face.

    \b
    Example:
      facetool detect photos/ | facetool export -o faces.csv
    """
    from facetool.pipeline.detection import is_bare
    from facetool.pipeline.outputs import Destination, check_records_output

    kind = kind or (output.suffix.lower()[1:] if output else "csv")
    if kind not in _FORMATS:
        raise UsageError(f"cannot tell the format of {output}: end it in .{', .'.join(_FORMATS)}, or give --format")
    if kind in ("npz", "pts") and not output:
        raise UsageError(f"the {kind} format needs -o")
    if kind == "pts":
        from facetool.pipeline.alignment import Aligner
        from facetool.pipeline.exporting import to_pts

        aligner = Aligner(landmark_model, detector=detector, selector=selector)
        destination = Destination(str(output), inputs, (".pts",), ".pts")
        items = aligner.run(inputs.items(aligner.lacks_landmarks), refit=False, keep_pixels=False)
        batch.write(inputs, to_pts(items, selector, destination))
        return
    check_records_output(output, inputs)
    items = detector.complete(inputs.items(is_bare), keep_pixels=False, needs_faces=is_bare)
    batch.write(inputs, selector.only(items), output, f".{kind}")
