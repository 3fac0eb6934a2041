import click


@click.command("completions")
@click.argument("shell", type=click.Choice(["bash", "zsh", "fish"]))
@click.pass_context
def command(context: click.Context, shell: str) -> None:
    """Print a shell's completion script.

    Save it as ~/.local/share/bash-completion/completions/facetool, as _facetool in a folder of zsh's $fpath, or as
    ~/.config/fish/completions/facetool.fish.

    \b
    Example:
      facetool completions zsh > _facetool
    """
    from facetool.cli.shell.completions import script
    from facetool.cli.shell.outline import outline

    click.echo(script(shell, outline(context.find_root().command)), nl=False)
