"""Runs a command's items to their end, and gives it the options for very many of them."""

import functools
from collections.abc import Callable, Iterable
from contextlib import ExitStack, closing
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from facetool import __version__
from facetool.cli import options
from facetool.cli.options import Command

if TYPE_CHECKING:
    from facetool.pipeline.inputs import Inputs
    from facetool.pipeline.item import Item

_READ_OPTIONS = (*options.MODEL_OPTIONS, "init", "trimap", "scribbles", "mask", "background")
_NO_BEARING = "paths", "jobs", "quiet", "resume", "cluster"  # on what is made of one input


def many(command: Command) -> Command:
    """`inputs`, with the options for many of them."""

    @functools.wraps(command)
    def wrapper(inputs: "Inputs", resume: bool, shard: str | None, cluster: str | None, **values: Any) -> Any:
        from facetool.files import stamps
        from facetool.pipeline.batch import use_cluster
        from facetool.pipeline.journal import Journal
        from facetool.pipeline.shards import Shard

        context = click.get_current_context()
        typed = {name: value for name, value in sorted(context.params.items()) if name not in _NO_BEARING}
        bearing = {name: Path(value) if isinstance(value, str) else value for name, value in typed.items()}  # a/ is a
        read = [stamps(value) for name, value in bearing.items() if value and name in _READ_OPTIONS]
        inputs.journal = Journal(str(context.command.name), [bearing, read, __version__], resume=resume)
        inputs.shard = Shard.parse(shard or "1/1")
        if cluster and options.backend() != "cpu":
            raise click.UsageError("--cluster computes on CPUs; to use several GPUs, give each a --shard")
        if cluster:
            use_cluster(cluster)
        return command(inputs=inputs, **values)

    decorated: Command = wrapper
    for option in (
        click.option("--cluster", metavar="ADDRESS", help="Process images on this Dask scheduler's workers."),
        click.option("--shard", metavar="I/N", help="Take only the Ith of N shares of the inputs."),
        click.option("--resume", is_flag=True, help="Skip the inputs that an earlier run has finished."),
        options.inputs,
    ):
        decorated = option(decorated)
    return decorated


def run(inputs: "Inputs | None", items: Iterable["Item"], consume: Callable[[Iterable["Item"]], None]) -> None:
    """Hand the items to `consume`, with progress, and end with the summary and the exit status."""
    from facetool.pipeline.batch import Report

    report, journal = Report(inputs.count if inputs else None), inputs.journal if inputs else None
    # Closing the stages at once, whatever goes wrong, has them remove their unfinished files.
    with closing(report.watch(items)) as watched, ExitStack() as stack:
        consume(stack.enter_context(closing(journal.noting(watched))) if journal else watched)
    report.summarise()
    if report.failures:
        raise click.exceptions.Exit(1)


def write(
    inputs: "Inputs | None", items: Iterable["Item"], output: Path | None = None, suffix: str | None = None
) -> None:
    """Run the batch, and write its records."""
    from facetool.pipeline.outputs import write_any

    run(inputs, items, lambda done: write_any((item.record for item in done), output, suffix))
