import math
import sys
from collections import deque
from pathlib import Path
from typing import TYPE_CHECKING

import click

from facetool.cli import batch, options
from facetool.errors import UsageError
from facetool.pipeline.selection import Selector
from facetool.reenact.settings import REGIONS, SOUNDS, Settings

if TYPE_CHECKING:
    from facetool.pipeline.detection import Detector


def _settings(strength: float, regions: str, sound: str, side_by_side: bool, duration: float | None) -> Settings:
    return Settings(strength, regions, sound, side_by_side, math.inf if duration is None else duration)


@click.command("reenact")
@click.option(
    "--source",
    required=True,
    metavar="FILE|-|camera:N",
    help="Gives the expressions: a video, a track, a CSV of weights, or a stream.",
)
@click.option("--target", required=True, metavar="FILE", help="Is shown with them: a video, a photo or a track.")
@click.option(
    "-o", "--output", required=True, metavar="FILE|FOLDER|-", help="A video, a GIF, a folder of frames, or a stream."
)
@options.group(
    "settings",
    _settings,
    click.option("--strength", default=Settings.strength, help="From 0, which holds the neutral face, to 2."),
    click.option("--regions", default=",".join(REGIONS), metavar="NAMES", help="The parts that follow the source."),
    click.option("--sound", type=click.Choice(SOUNDS), default=Settings.sound, help="Whose sound the video has."),
    click.option("--side-by-side", is_flag=True, help="Show the source beside the result or, for a table, the target."),
    click.option("--duration", type=float, metavar="SECONDS", help="Where to stop.  [default: at the source's end]"),
)
@click.option(
    "--fps",
    type=float,
    metavar="RATE",
    help="Of a table's rows if they have no time, and of a photo that it drives.  [default: the target's, or 25]",
)
@options.picture_format
@options.face("largest")
@click.option("--source-face", default="largest", metavar="WHICH", help="As --face, in the source.")
@click.option("--source-video", type=options.PATH, metavar="FILE", help="The source track's clip, if it has moved.")
@click.option("--target-video", type=options.PATH, metavar="FILE", help="The target track's clip, if it has moved.")
@options.root
@click.option("--model", metavar="NAME|PATH", help="The 3D face model.  [default: a track's, or the bundled one]")
@options.landmark_model
@options.detector()
@options.running
def command(
    source: str, target: str, output: str, settings: Settings, fps: float | None, picture_format: str,
    selector: Selector, source_face: str, source_video: Path | None, target_video: Path | None, root: Path | None,
    model: str | None, landmark_model: str | None, detector: "Detector",
) -> None:  # fmt: skip
    """Give one person's expressions to another's video or photo.

    Use it only with the consent of the people shown. The result is marked as synthetic, and the records go to
    standard output.

    \b
    Example:
      facetool reenact --source driver.mp4 --target portrait.jpg -o out.mp4
    """
    from facetool.pipeline.alignment import Aligner
    from facetool.pipeline.casting import CAMERA, Cast, Side
    from facetool.pipeline.outputs import Destination
    from facetool.pipeline.places import Places
    from facetool.pipeline.screening import SUFFIXES, screened

    if output == "-" and sys.stdout.isatty():
        raise UsageError("-o - writes video; pipe it to a player")
    if source.startswith(CAMERA) and output != "-" and settings.duration == math.inf:
        raise UsageError("a camera has no end; say how long to record with --duration")
    cast = Cast(
        Side("source", source, Selector(source_face), source_video, root or Path()),
        Side("target", target, selector, target_video, root or Path()),
        model, Aligner(landmark_model, detector=detector), fps,
    )  # fmt: skip
    places = Places([*cast.files, *options.model_files()])
    destination = None if output == "-" else Destination(output, places, SUFFIXES, f".{picture_format}")
    items = screened(cast, settings, destination)
    if destination:
        batch.write(None, items)
    else:
        batch.run(None, items, lambda done: deque(done, 0).clear())
