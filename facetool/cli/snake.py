from pathlib import Path
from typing import TYPE_CHECKING

import click

from facetool.cli import batch, options
from facetool.errors import UsageError
from facetool.pipeline.numbers import numbers
from facetool.pipeline.selection import Selector
from facetool.snake.settings import CURVES, FORCES, Pin, Settings

if TYPE_CHECKING:
    from facetool.pipeline.detection import Detector
    from facetool.pipeline.inputs import Inputs

_PLACE = "FOLDER|FILE"


def _pins(context: click.Context, option: click.Parameter, texts: tuple[str, ...]) -> tuple[Pin, ...]:
    pins = [numbers(text + ",1" * (text.count(",") == 1), 3, option.opts[0]) for text in texts]
    return tuple((x, y, strength) for x, y, strength in pins)


@click.command("snake")
@options.records_output
@click.option(
    "--init",
    required=True,
    metavar="START",
    help="circle:x,y,r, ellipse:x,y,rx,ry[,degrees], box:x0,y0,x1,y1, line:x0,y0,x1,y1, face, a file of points, "
    "or a mask or a folder of masks.",
)
@click.option(
    "--method", type=click.Choice(["snake", "level-set"]), default="snake", help="A level set splits and opens holes."
)
@click.option("--mask", metavar=_PLACE, help="Write what the contours enclose, as PNG.")
@click.option("--svg", metavar=_PLACE, help="Write the contours as SVG.")
@click.option("--animation", metavar=_PLACE, help="Write their evolution as GIF.")
@options.group(
    "settings",
    Settings,
    click.option(
        "--curve", type=click.Choice(CURVES), default=Settings.curve, help="fixed is open, with its ends held."
    ),
    click.option("--tension", default=Settings.tension, help="More cuts corners and bridges gaps."),
    click.option("--rigidity", default=Settings.rigidity, help="More makes it rounder."),
    click.option("--edge", type=float, default=Settings.edge, help="The pull of edges."),
    click.option(
        "--line", type=float, default=Settings.line, help="The pull of bright lines or, if negative, dark ones."
    ),
    click.option("--termination", type=float, default=Settings.termination, help="The pull of corners and line ends."),
    click.option("--region", type=float, default=Settings.region, help="The push of the colours inside and outside."),
    click.option("--balloon", type=float, default=Settings.balloon, help="Positive inflates, and negative deflates."),
    click.option(
        "--force", type=click.Choice(FORCES), default=Settings.force, help="Gradient vector flow, or the plain one."
    ),
    click.option(
        "--spring", "springs", multiple=True, callback=_pins, metavar="X,Y[,STRENGTH]", help="Pulls it to a point."
    ),
    click.option(
        "--repel", "repulsions", multiple=True, callback=_pins, metavar="X,Y[,STRENGTH]", help="Pushes it from one."
    ),
    click.option("--sigma", type=float, metavar="PIXELS", help="The image's blur.  [default: by the start's size]"),
    click.option("--levels", type=int, metavar="N", help="Of detail.  [default: by the start's size]"),
    click.option("--points", type=int, metavar="N", help="Of each contour.  [default: by its length]"),
    click.option("--iterations", default=Settings.iterations, help="The most steps."),
)
@options.face()
@options.detector()
@batch.many
@options.running
def command(
    inputs: "Inputs", output: Path | None, init: str, method: str, mask: str | None, svg: str | None,
    animation: str | None, settings: Settings, selector: Selector, detector: "Detector",
) -> None:  # fmt: skip
    """Move a contour from a rough start onto an object's edge.

    In video each frame starts from the last.

    \b
    Example:
      facetool snake photos/ --init face --mask masks/
    """
    from facetool.pipeline.contouring import Contourer
    from facetool.pipeline.outlines import Outlines
    from facetool.pipeline.outputs import Destination, check_records_output

    if mask and not settings.closed:
        raise UsageError("an open curve encloses nothing for --mask")
    if init.startswith("line:") and settings.closed:
        raise UsageError("a line is no closed curve: give --curve open or --curve fixed")
    starts = Outlines.parse(init)
    inputs.also_reads(starts.path)
    check_records_output(output, inputs)
    places = (mask, ".png"), (svg, ".svg"), (animation, ".gif")
    destinations = [Destination(place, inputs, (suffix,), suffix) if place else None for place, suffix in places]
    items = detector.complete(inputs.items()) if starts.given is None else inputs.items()
    contourer = Contourer(settings, method == "level-set", starts, selector, detector.xp, *destinations)
    batch.write(inputs, contourer.run(items), output)
