"""The command line as plain data."""

import inspect
from collections.abc import Iterator
from typing import NamedTuple

import click


class Option(NamedTuple):
    flags: list[str]
    value: str  # its placeholder, or nothing for a switch
    choices: list[str]
    help: str

    @property
    def takes_files(self) -> bool:
        return any(word in self.value for word in ("FILE", "FOLDER", "PATH", "START", "IMAGE"))

    @property
    def summary(self) -> str:
        return self.help.split("  [")[0] if self.help[:1] != "[" else ""


class Command(NamedTuple):
    words: tuple[str, ...]  # from "facetool" on
    usage: str
    summary: str
    paragraphs: list[str]
    examples: list[str]
    options: list[Option]
    children: list["Command"]
    choices: list[str]  # of its argument
    takes_files: bool

    def walk(self) -> Iterator["Command"]:
        yield self
        for child in self.children:
            yield from child.walk()


def outline(command: click.Command, name: str = "facetool", parent: click.Context | None = None) -> Command:
    context = click.Context(command, parent, name, **command.context_settings)
    text, _, examples = inspect.cleandoc(command.help or "").partition("\b\nExample:")
    arguments = [one for one in command.params if isinstance(one, click.Argument)]
    choices = [choice for one in arguments for choice in _choices(one)]
    children = []
    if isinstance(command, click.Group):
        found = ((word, command.get_command(context, word)) for word in command.list_commands(context))
        children = [outline(child, word, context) for word, child in found if child]
    return Command(
        tuple(context.command_path.split()),
        " ".join(command.collect_usage_pieces(context)),
        command.get_short_help_str(200),
        [" ".join(paragraph.split()) for paragraph in text.split("\n\n") if paragraph.strip()],
        [line.strip() for line in examples.splitlines() if line.strip()],
        [_option(one, context) for one in command.get_params(context) if isinstance(one, click.Option)],
        children,
        choices,
        bool(arguments) and not choices,
    )


def _option(option: click.Option, context: click.Context) -> Option:
    flags = sorted(option.opts, key=len) + option.secondary_opts
    value = "" if option.is_flag else option.make_metavar(context)
    return Option(flags, value, _choices(option), (option.get_help_record(context) or ("", ""))[1])


def _choices(parameter: click.Parameter) -> list[str]:
    return list(map(str, parameter.type.choices)) if isinstance(parameter.type, click.Choice) else []
