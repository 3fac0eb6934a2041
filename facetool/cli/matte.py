from pathlib import Path
from typing import TYPE_CHECKING

import click

from facetool.cli import batch, options
from facetool.errors import UsageError
from facetool.matte.settings import SOLVERS, Settings
from facetool.pipeline.selection import Selector

if TYPE_CHECKING:
    from facetool.pipeline.companions import Companions
    from facetool.pipeline.detection import Detector
    from facetool.pipeline.inputs import Inputs

_PLACE = "FOLDER|FILE"


def _given(trimap: Path | None, scribbles: Path | None, mask: Path | None) -> "Companions | None":
    from facetool.pipeline.companions import Companions

    chosen = [
        Companions(path, noun) for noun, path in (("trimap", trimap), ("scribbles", scribbles), ("mask", mask)) if path
    ]
    if len(chosen) > 1:
        raise UsageError("give only one of --trimap, --scribbles and --mask")
    return chosen[0] if chosen else None


@click.command("matte")
@click.option("-o", "--output", metavar=_PLACE, help="The cut-out, or the picture or video with a new --background.")
@click.option("--alpha", metavar=_PLACE, help="The alpha matte, as PNG or NPZ.")
@click.option("--alpha-format", type=click.Choice(["8", "16", "npz"]), default="8", help="Bits of the PNG, or NPZ.")
@click.option("--save-trimap", metavar=_PLACE, help="The trimap that was used.")
@click.option("--background", metavar="COLOUR|IMAGE|blur", help="What goes behind the foreground.")
@options.picture_format
@options.group(
    "given",
    _given,
    click.option(
        "--trimap", type=options.PATH, metavar=_PLACE, help="White is foreground, black background, grey unknown."
    ),
    click.option(
        "--scribbles", type=options.PATH, metavar=_PLACE, help="White and black strokes, on the photo or a layer."
    ),
    click.option("--mask", type=options.PATH, metavar=_PLACE, help="A rough mask, whose outline is refined."),
)
@click.option("--band", type=click.FloatRange(0, 1e4), metavar="PIXELS", help="How far a mask or contour may be off.")
@options.group(
    "settings",
    Settings,
    click.option("--radius", default=Settings.radius, help="Of a window: 1 is 3×3 pixels."),
    click.option("--epsilon", default=Settings.epsilon, help="More makes alpha smoother."),
    click.option(
        "--solver", type=click.Choice(SOLVERS), default=Settings.solver, help="auto is direct if it fits in 3 GB."
    ),
)
@click.option("--model", metavar="NAME|PATH", help="The portrait model.  [default: the bundled one]")
@options.face("main")
@options.detector()
@batch.many
@options.running
def command(
    inputs: "Inputs", output: str | None, alpha: str | None, alpha_format: str, save_trimap: str | None,
    background: str | None, picture_format: str, given: "Companions | None", band: float | None, settings: Settings,
    model: str | None, selector: Selector, detector: "Detector",
) -> None:  # fmt: skip
    """Cut out the foreground, with soft edges.

    With no trimap, scribbles or mask it follows the record's contours or, failing those, cuts out the people.
    The records go to standard output.

    \b
    Example:
      facetool matte photos/ -o cutouts/
    """
    from facetool.io.images import WRITTEN_SUFFIXES
    from facetool.io.suffixes import WRITTEN_VIDEOS
    from facetool.pipeline.matting import Matter, Products, background_of
    from facetool.pipeline.outputs import Destination

    if not (output or alpha or save_trimap) or (background and not output):
        raise UsageError("say what to write: -o for the cut-out or a new background, --alpha, or --save-trimap")
    inputs.also_reads(given.path if given else None, Path(background) if background else None)
    products = Products(
        Destination(output, inputs, (*WRITTEN_SUFFIXES, *WRITTEN_VIDEOS), f".{picture_format}") if output else None,
        Destination(alpha, inputs, (".png", ".npz"), ".npz" if alpha_format == "npz" else ".png") if alpha else None,
        Destination(save_trimap, inputs, (".png",)) if save_trimap else None,
        background_of(background) if background else None,
        16 if alpha_format == "16" else 8,
    )
    if products.cutout and not background and products.cutout.suffix.lower() in (".jpg", ".jpeg", *WRITTEN_VIDEOS):
        raise UsageError(f"{products.cutout.suffix} holds no transparency: write PNG, or give a --background")
    if products.alpha and alpha_format != "8" and (alpha_format == "npz") != (products.alpha.suffix.lower() == ".npz"):
        raise UsageError(f"--alpha-format {alpha_format} does not go with {alpha}")
    matter = Matter(settings, given, band, model, detector, selector)
    if model:
        _ = matter.loaded  # a bad model is named before any work
    batch.write(inputs, products.make(matter, inputs.items()))
