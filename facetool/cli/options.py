"""Options that several commands share. Each group reaches its command as one object."""

import functools
import inspect
import logging
import math
import sys
from collections.abc import Callable, Iterable
from contextlib import ExitStack, closing
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from facetool import __version__
from facetool.detect.settings import Settings
from facetool.pipeline.numbers import numbers
from facetool.pipeline.selection import Selector

if TYPE_CHECKING:
    from facetool.pipeline.detection import Detector
    from facetool.pipeline.inputs import Inputs
    from facetool.pipeline.item import Item

Command = Callable[..., Any]
Decorator = Callable[[Command], Command]
_MODEL_OPTIONS = "model", "detector", "landmark_model", "face_model"
_READ_OPTIONS = (*_MODEL_OPTIONS, "init", "trimap", "scribbles", "mask", "background")
_NO_BEARING = "paths", "jobs", "quiet", "resume", "cluster"  # on what is made of one input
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
    typed = (click.get_current_context().params.get(name) for name in _MODEL_OPTIONS)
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


def batch(command: Command) -> Command:
    """`inputs`, with the options for many of them."""

    @functools.wraps(command)
    def wrapper(inputs: "Inputs", resume: bool, shard: str | None, cluster: str | None, **values: Any) -> Any:
        from facetool.files import stamp
        from facetool.pipeline.batch import use_cluster
        from facetool.pipeline.journal import Journal
        from facetool.pipeline.shards import Shard

        context = click.get_current_context()
        bearing = {name: value for name, value in sorted(context.params.items()) if name not in _NO_BEARING}
        read = [stamp(value) for name, value in bearing.items() if value and name in _READ_OPTIONS]
        inputs.journal = Journal(str(context.command.name), [bearing, read, __version__], resume=resume)
        inputs.shard = Shard.parse(shard or "1/1")
        if cluster and backend() != "cpu":
            raise click.UsageError("--cluster computes on CPUs; to use several GPUs, give each a --shard")
        if cluster:
            use_cluster(cluster)
        return command(inputs=inputs, **values)

    decorated: Command = wrapper
    for option in (
        click.option("--cluster", metavar="ADDRESS", help="Process images on this Dask scheduler's workers."),
        click.option("--shard", metavar="I/N", help="Take only the Ith of N shares of the inputs."),
        click.option("--resume", is_flag=True, help="Skip the inputs that an earlier run has finished."),
        inputs,
    ):
        decorated = option(decorated)
    return decorated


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


def run(inputs: "Inputs", items: Iterable["Item"], consume: Callable[[Iterable["Item"]], None]) -> None:
    """Hand the items to `consume`, with progress, and end with the summary and the exit status."""
    from facetool.pipeline.batch import Report

    report = Report(inputs.count)
    # Closing the stages at once, whatever goes wrong, has them remove their unfinished files.
    with closing(report.watch(items)) as watched, ExitStack() as stack:
        consume(stack.enter_context(closing(inputs.journal.noting(watched))) if inputs.journal else watched)
    report.summarise()
    if report.failures:
        raise click.exceptions.Exit(1)


def write(inputs: "Inputs", items: Iterable["Item"], output: Path | None = None, suffix: str | None = None) -> None:
    """Run the batch, and write its records."""
    from facetool.pipeline.outputs import write_any

    run(inputs, items, lambda done: write_any((item.record for item in done), output, suffix))
