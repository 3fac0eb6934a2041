"""Manual pages, in roff."""

from collections.abc import Iterable, Iterator
from typing import Any

from facetool import __version__
from facetool.cli.shell.outline import Command

_STATUSES = {"0": 'All done. "No face" is a result.', "1": "Some input failed.", "2": "Wrong usage."}
_FILES = {
    ".jsonl": "Records, one JSON object on a line. This is what commands pipe to each other.",
    ".json": "The same records as one array.",
    ".npz": "NumPy arrays with a kind and a version: records, a track, an alpha matte or a model. Nothing is pickled.",
    ".csv": "A row for each face, from export. reenact reads a table with a column for each expression unit.",
    ".pts, .asf, .xml": "Landmarks in iBUG's format, which counts pixels from 1, in IMM's, and in dlib's.",
    "File lists": "Paths that each end in a NUL, as from find -print0, or in a line break.",
}


def pages(root: Command, schema: dict[str, Any]) -> dict[str, str]:
    """By their paths below a folder of manuals."""
    found = {f"man1/{'-'.join(command.words)}.1": _of_command(command) for command in root.walk()}
    found["man5/facetool-formats.5"] = _of_formats(schema)
    return {path: "\n".join([*lines, ""]) for path, lines in found.items()}


def _of_command(command: Command) -> Iterator[str]:
    yield from _heading("-".join(command.words), 1, command.summary)
    yield from (".SH SYNOPSIS", f".B {_text(' '.join(command.words))}", _text(command.usage), ".SH DESCRIPTION")
    yield "\n.PP\n".join(map(_text, command.paragraphs))
    yield from _terms("COMMANDS", ((f"{'-'.join(child.words)}(1)", child.summary) for child in command.children))
    yield from _terms("OPTIONS", ((f"{', '.join(one.flags)} {one.value}".strip(), one.help) for one in command.options))
    yield from _terms("EXIT STATUS", _STATUSES.items())
    yield from (".SH EXAMPLES", ".nf", *map(_text, command.examples), ".fi")
    yield from (".SH SEE ALSO", _text("facetool(1), " * (len(command.words) > 1) + "facetool-formats(5)"))


def _of_formats(schema: dict[str, Any]) -> Iterator[str]:
    yield from _heading("facetool-formats", 5, "The records and files that facetool reads and writes.")
    yield from (".SH DESCRIPTION", _text(f"{schema['description']} `facetool schema` prints the JSON Schema."))
    yield from _terms("FILES", _FILES.items())
    for name, part in {"record": schema, **schema["$defs"]}.items():
        yield from _terms(name.upper(), ((key, own["description"]) for key, own in part.get("properties", {}).items()))
    yield from (".SH SEE ALSO", "facetool(1)")


def _heading(name: str, section: int, summary: str) -> Iterator[str]:
    yield f'.TH {_text(name.upper())} {section} "" "facetool {__version__}"'
    yield from (".nh", ".ad l", ".SH NAME", rf"{_text(name)} \- {_text(summary.rstrip('.'))}")


def _terms(title: str, terms: Iterable[tuple[str, str]]) -> Iterator[str]:
    for number, (term, meaning) in enumerate(terms):
        yield from [f".SH {title}"] * (number == 0)
        yield from filter(None, (".TP", rf"\fB{_text(term)}\fR", _text(meaning)))


def _text(text: str) -> str:
    escapes = {"\\": r"\e", "-": r"\-", "'": r"\(aq", "`": r"\(ga"}
    plain = "".join(escapes.get(c, c if c.isascii() else rf"\[u{ord(c):04X}]") for c in text)
    return r"\&" + plain if plain.startswith(".") else plain
