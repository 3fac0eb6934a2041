import click


@click.command("schema")
def command() -> None:
    """Print the JSON Schema of a record.

    \b
    Example:
      facetool schema > record.schema.json
    """
    from facetool.io.schema import JSON_SCHEMA

    click.echo(JSON_SCHEMA.read_bytes(), nl=False)
