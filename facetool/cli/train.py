from pathlib import Path

import click

from facetool.align.settings import FEATURES, METHODS, WARPS, Design
from facetool.cli import options
from facetool.errors import UsageError
from facetool.files import identity
from facetool.pipeline.numbers import numbers


@click.group("train")
def command() -> None:
    """Train a model on your own images.

    \b
    Example:
      facetool train aam labelled/ -o landmarks.npz
    """


def _check_output(context: click.Context, option: click.Parameter, path: Path) -> Path:
    if path.suffix.lower() != ".npz" or path.is_dir():
        raise UsageError(f"-o names the model's .npz file, not {path}")
    return path


def _keep_inputs(output: Path, *inputs: str) -> None:
    if output.exists() and identity(output) in map(identity, inputs):
        raise UsageError(f"{output} is an input; write the model somewhere else")


_data = click.argument("data", nargs=-1, required=True, type=click.Path(readable=False, allow_dash=True))
_output = click.option(
    "-o", "--output", required=True, type=options.PATH, callback=_check_output, metavar="FILE.npz", help="The model."
)
_root = click.option("--root", type=options.PATH, metavar="FOLDER", help="Where the images of the label files are.")
_seed = click.option("--seed", type=click.IntRange(0), default=0, help="The same seed and data give the same model.")


@command.command("mtcnn")
@_data
@_output
@_root
@click.option(
    "--teacher", metavar="NAME|PATH", help="A detector to learn from. It labels the images that have no labels."
)
@click.option("--from", "start", metavar="NAME|PATH", help="A detector to go on from.  [default: random weights]")
@click.option(
    "--altered",
    type=click.FloatRange(0, 1),
    default=1.0,
    metavar="SHARE",
    help="Of views that may be rolled and damaged.",
)
@click.option("--samples", default="10e6,2e6,6e5", metavar="P,R,O", help="How many samples each net is shown.")
@click.option(
    "--hard-mining",
    type=click.FloatRange(0.05, 1),
    default=0.7,
    metavar="SHARE",
    help="The share of each batch, hardest first, that teaches face or not. 1 turns mining off.",
)
@click.option(
    "--learning-rate", type=click.FloatRange(0, min_open=True), default=3e-3, metavar="RATE", help="At its peak."
)
@_seed
@click.option("--resume/--restart", default=True, help="Go on from the checkpoint beside the model, if there is one.")
@options.running
def train_mtcnn(
    data: tuple[str, ...], output: Path, root: Path | None, teacher: str | None, samples: str, hard_mining: float,
    start: str | None, altered: float, learning_rate: float, seed: int, resume: bool,
) -> None:  # fmt: skip
    """Train a face detector.

    DATA is WIDER FACE lists (.txt), JSON labels or records; with --teacher, also images and folders.

    \b
    Example:
      facetool train mtcnn photos/ --teacher mtcnn --from mtcnn --samples 0,0,500 -o tuned.npz
    """
    from facetool.detect.model import ARCHITECTURES
    from facetool.detect.training.trainer import Plan
    from facetool.pipeline.detection import Detector
    from facetool.pipeline.train_mtcnn import train
    from facetool.pipeline.training_set import read_items

    counts = [int(count) for count in numbers(samples, 3, "--samples")]
    if min(counts) < (0 if start else 1):
        raise UsageError(f"--samples takes three positive numbers, or also 0 with --from, not {samples}")
    _keep_inputs(output, *data, teacher or "", start or "")
    plan = Plan(dict(zip(ARCHITECTURES, counts, strict=True)), seed, learning_rate, hard_mining, altered)
    taught_by, first = (Detector(model, backend=options.backend()) if model else None for model in (teacher, start))
    for detector in filter(None, (taught_by, first)):
        _ = detector.loaded
    train(read_items(data, root), output, plan, taught_by, first, options.backend(), resume=resume)


def _landmark_command(method: str) -> None:
    @command.command(
        method,
        help=f"""Train a landmark model whose default method is {method}.

        DATA is folders of images with .pts or .asf files, dlib XML, or records. The model holds every method.

        \b
        Example:
          facetool train {method} labelled/ -o landmarks.npz
        """,
    )
    @_data
    @_output
    @_root
    @click.option("--features", type=click.Choice(FEATURES), default=Design.features, help="What the methods look at.")
    @click.option(
        "--holistic/--patches", default=Design.holistic, help="The AAM's texture: one warped whole, or patches."
    )
    @click.option(
        "--warp", type=click.Choice(WARPS), default=Design.warp, help="Piecewise affine or thin-plate spline."
    )
    @click.option(
        "--steps", type=click.IntRange(1), metavar="N", help="Of the regression.  [default: by the set's size]"
    )
    @_seed
    @options.running
    def train_landmarks(
        data: tuple[str, ...], output: Path, root: Path | None, features: str, holistic: bool, warp: str,
        steps: int | None, seed: int,
    ) -> None:  # fmt: skip
        from facetool.align.training.trainer import Plan
        from facetool.models import registry
        from facetool.pipeline.train_landmarks import labelled_in, train_on

        _keep_inputs(output, *data)
        plan = Plan(Design(method, features, holistic, warp), seed, steps)
        registry.save(output, "landmarks", train_on(labelled_in(data, root), plan, options.backend()))


for _method in METHODS:
    _landmark_command(_method)
