from pathlib import Path
from typing import TYPE_CHECKING

import click

from facetool.align.settings import METHODS, VARIANTS, Settings
from facetool.cli import batch, options
from facetool.pipeline.selection import Selector

if TYPE_CHECKING:
    from facetool.pipeline.detection import Detector
    from facetool.pipeline.inputs import Inputs


@click.command("align-aam")
@options.records_output
@click.option("--model", metavar="NAME|PATH", help="The landmark model.  [default: the bundled one, of 68 points]")
@click.option("--method", type=click.Choice(METHODS), help="[default: the model's]")
@click.option("--variant", type=click.Choice(VARIANTS), default=Settings.variant, help="How the AAM is fitted.")
@click.option(
    "--init",
    default="regressed",
    metavar="START",
    help="regressed, keypoints, box:x0,y0,x1,y1, regressed:x0,y0,x1,y1, or a landmark file or a folder of them.",
)
@click.option("--iterations", type=click.IntRange(0, 1000), default=Settings.iterations, help="The most at each level.")
@click.option("--smooth/--no-smooth", default=True, help="Video: steady the landmarks over time.")
@options.face()
@options.detector()
@batch.many
@options.running
def command(
    inputs: "Inputs", output: Path | None, model: str | None, method: str | None, variant: str, init: str,
    iterations: int, smooth: bool, selector: Selector, detector: "Detector",
) -> None:  # fmt: skip
    """Fit landmarks to each face, with a quality from 0 to 1.

    \b
    Example:
      facetool detect photos/ | facetool align-aam -o landmarks.jsonl
    """
    import facetool.io.images  # noqa: F401  (while an earlier command of a pipe is still at work)
    from facetool.pipeline.alignment import Aligner
    from facetool.pipeline.outputs import check_records_output
    from facetool.pipeline.starts import Start

    aligner = Aligner(model, Settings(method, variant, iterations), Start.parse(init), detector, selector, smooth)
    check_records_output(output, inputs)
    _ = aligner.loaded  # a bad model is named before any work
    items = inputs.items(lambda record: record.get("faces") != [] or aligner.start.given is not None)
    batch.write(inputs, selector.only(aligner.run(items, keep_pixels=False)), output)
