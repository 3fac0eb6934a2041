"""The entry point: finds the command, and turns every way that it can end into a message and a status."""

import gc
import importlib
import logging
import os
import signal
import sys
from contextlib import suppress
from typing import NoReturn

import click

from facetool import __version__
from facetool.errors import FacetoolError, UsageError, out_of_memory

_COMMANDS = (
    "detect",
    "align-aam",
    "snake",
    "matte",
    "track",
    "reenact",
    "crop",
    "draw",
    "export",
    "eval",
    "train",
    "modes",
    "models",
    "info",
    "schema",
    "completions",
    "man",
)
_log = logging.getLogger("facetool")


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _COMMANDS:
            return None
        command: click.Command = importlib.import_module(f"facetool.cli.{cmd_name.replace('-', '_')}").command
        return command


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "show_default": True})
@click.version_option(__version__, prog_name="facetool")
def facetool() -> None:
    """A fast toolchain for faces. Commands read images, folders, videos or each other's records.

    \b
    Example:
      facetool detect photos/ | facetool crop -o crops/
    """


class _Signalled(BaseException):
    """Unwinds the command, which removes its unfinished files."""


def _raise_signalled(number: int, frame: object) -> NoReturn:
    signal.signal(number, signal.SIG_IGN)  # a second Ctrl-C must not cut the cleaning short
    raise _Signalled(number)


def main() -> NoReturn:
    # Work is spread over one pool of ours. These libraries' own threads would only contend with it.
    for variable in ("OPENBLAS_NUM_THREADS", "OPENCV_FOR_THREADS_NUM"):
        os.environ.setdefault(variable, "1")
    gc.set_threshold(100_000)  # imports make many objects and no garbage
    for stop in (signal.SIGINT, signal.SIGTERM):
        if signal.getsignal(stop) != signal.SIG_IGN:
            signal.signal(stop, _raise_signalled)
    handler = logging.StreamHandler()
    handler.setFormatter(logging.Formatter("facetool: %(message)s"))
    _log.addHandler(handler)
    _log.setLevel(logging.INFO)
    logging.getLogger("py.warnings").addHandler(logging.NullHandler())
    logging.captureWarnings(not sys.warnoptions)  # libraries warn programmers, of things such as odd EXIF

    try:
        status = _run()
    except _Signalled as signalled:
        status = -signalled.args[0]
    except BrokenPipeError:
        status = -signal.SIGPIPE
    if threads := sys.modules.get("facetool.compute.threads"):
        threads.finish()
    if status < 0:  # a shell or Make stops only if it sees the signal itself
        signal.signal(-status, signal.SIG_DFL)
        signal.raise_signal(-status)
    with suppress(OSError):
        sys.stdout.flush()
    os._exit(status)  # taking the interpreter apart would add a tenth to a short run


def _run() -> int:
    try:
        with facetool.make_context("facetool", sys.argv[1:]) as context:
            facetool.invoke(context)
    except click.exceptions.Exit as end:
        return end.exit_code
    except click.ClickException as error:
        error.show()
        return error.exit_code
    except FacetoolError as error:
        _log.error("%s", error)
        return 2 if isinstance(error, UsageError) else 1
    except MemoryError as error:
        _log.error("%s", out_of_memory(error))
        return 1
    except BrokenPipeError:
        raise
    except OSError as error:
        _log.error("%s", error)
        return 1
    except Exception as error:
        _log.error("internal error, which PYTHONDEVMODE=1 traces: %r", error, exc_info=sys.flags.dev_mode)
        return 1
    return 0
