"""Options that several commands share. Each group reaches its command as one object."""

import functools
import inspect
import logging
import math
import sys
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from facetool.detect.settings import Settings
from facetool.pipeline.numbers import numbers
from facetool.pipeline.selection import Selector

if TYPE_CHECKING:
    from facetool.pipeline.detection import Detector
    from facetool.pipeline.inputs import Inputs

Command = Callable[..., Any]
Decorator = Callable[[Command], Command]
MODEL_OPTIONS = "model", "detector", "landmark_model", "face_model"
PATH = click.Path(path_type=Path, readable=False)


def group(name: str | None, build: Callable[..., Any], *options: Decorator) -> Decorator:
    """Adds the options, and gives the command `build(*their values)` as the argument `name`."""

    def decorate(command: Command) -> Command:
        @functools.wraps(command)
        def wrapper(**values: Any) -> Any:
            built = build(**{key: values.pop(key) for key in inspect.signature(build).parameters})
            return command(**values, **({name: built} if name else {}))

        decorated: Command = wrapper
        for option in reversed(options):
            decorated = option(decorated)
        return decorated

    return decorate


def backend() -> str:
    return str(click.get_current_context().params["backend"])


def _set_up(jobs: int | None, backend: str, quiet: bool) -> None:
    from facetool.compute import threads
    from facetool.compute.backend import namespace

    namespace(backend)  # a missing GPU is reported before any work
    threads.set_thread_count(jobs)
    if quiet:
        logging.getLogger("facetool").setLevel(logging.WARNING)


running = group(
    None,
    _set_up,
    click.option(
        "-j", "--jobs", type=click.IntRange(1, 1024), metavar="N", help="Threads.  [default: one for each core]"
    ),
    click.option(
        "--backend",
        type=click.Choice(["cpu", "gpu"]),
        default="cpu",
        envvar="FACETOOL_BACKEND",
        show_envvar=True,
        help="Where to compute.",
    ),
    click.option("-q", "--quiet", is_flag=True, help="Show only warnings and errors."),
)


def _inputs(paths: tuple[str, ...], root: Path | None, start: float, end: float | None, stride: int) -> "Inputs":
    from facetool.pipeline.frames import Span
    from facetool.pipeline.inputs import Inputs

    if not paths and (sys.stdin is None or sys.stdin.isatty()):
        raise click.UsageError("name images, folders, videos or record files, or pipe in records or a list of files")
    inputs = Inputs(paths, root, Span(start, math.inf if end is None else end, stride))
    inputs.also_reads(*model_files())
    return inputs


def model_files() -> list[Path]:
    """Those that options name. A model's name may also be that of an output folder."""
    typed = (click.get_current_context().params.get(name) for name in MODEL_OPTIONS)
    if not (choices := list(filter(None, typed))):
        return []
    from facetool.models.registry import installed

    return [Path(choice) for choice in choices if choice not in installed()]


root = click.option("--root", type=PATH, metavar="FOLDER", help="Where the relative sources of records are.")
inputs = group(
    "inputs",
    _inputs,
    click.argument("paths", nargs=-1, type=click.Path(readable=False, allow_dash=True), metavar="[INPUT]..."),
    root,
    click.option("--start", type=float, default=0, metavar="SECONDS", help="Video: where to begin."),
    click.option("--end", type=float, metavar="SECONDS", help="Video: where to stop."),
    click.option("--stride", type=click.IntRange(1), default=1, metavar="N", help="Video: take every Nth frame."),
)


def _detector(detector: str | None, min_face: float, factor: float, thresholds: str, quarter_turns: bool) -> "Detector":
    from facetool.pipeline.detection import Detector

    first, second, third = numbers(thresholds, 3, "--thresholds")
    chosen = Detector(detector, Settings(min_face, factor, (first, second, third), quarter_turns), backend())
    if detector:
        _ = chosen.loaded  # a wrong name is reported before any work
    return chosen


def detector(flag: str = "--detector") -> Decorator:
    return group(
        "detector",
        _detector,
        click.option(flag, "detector", metavar="NAME|PATH", help="The face detector.  [default: the bundled one]"),
        click.option(
            "--min-face", default=float(Settings.min_face), metavar="PIXELS", help="The smallest face to look for."
        ),
        click.option("--factor", default=Settings.factor, help="The scale between pyramid levels."),
        click.option(
            "--thresholds",
            default=",".join(map(str, Settings.thresholds)),
            metavar="P,R,O",
            help="The probability needed to pass each net.",
        ),
        click.option("--quarter-turns", is_flag=True, help="Also find faces that lie sideways or upside down."),
    )


def face(default: str = "all") -> Decorator:
    return group(
        "selector",
        lambda face: Selector(face),
        click.option(
            "--face",
            default=default,
            metavar="WHICH",
            help="all, best, largest, main (the large, sure ones) or track:N.",
        ),
    )


records_output = click.option(
    "-o",
    "--output",
    type=PATH,
    metavar="FILE",
    callback=lambda context, option, path: None if str(path) == "-" else path,
    help="Write the records to a .jsonl, .json, .npz or .csv file.  [default: standard output]",
)
landmark_model = click.option(
    "--landmark-model", metavar="NAME|PATH", help="Fits the landmarks that are lacking.  [default: the bundled one]"
)
picture_format = click.option(
    "--format",
    "picture_format",
    type=click.Choice(["png", "jpg", "webp", "tif"]),
    default="png",
    help="Of the pictures written to a folder.",
)
