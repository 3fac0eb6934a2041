from pathlib import Path

import click

from facetool.cli import options


@click.command("man")
@click.option("-o", "--output", required=True, type=options.PATH, metavar="FOLDER", help="A folder on the manpath.")
@click.pass_context
def command(context: click.Context, output: Path) -> None:
    """Write the manual pages: one for each command, and facetool-formats(5).

    \b
    Example:
      facetool man -o ~/.local/share/man
    """
    import json

    from facetool.cli.shell.outline import outline
    from facetool.cli.shell.pages import pages
    from facetool.files import atomic_write
    from facetool.io.schema import JSON_SCHEMA

    for path, text in pages(outline(context.find_root().command), json.loads(JSON_SCHEMA.read_bytes())).items():
        with atomic_write(output / path) as file:
            file.write(text.encode())
