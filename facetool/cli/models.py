import logging
import tempfile
from pathlib import Path

import click

from facetool.cli import options
from facetool.errors import InputError
from facetool.models.catalogue import PUBLISHED, download

_log = logging.getLogger(__name__)
_force = click.option("--force", is_flag=True, help="Replace an installed model of the same name.")


@click.group("models")
def command() -> None:
    """List, fetch and import models.

    \b
    Example:
      facetool models list
    """


@command.command("list")
def list_models() -> None:
    """Show each model's name, kind, state and place, with tabs between them.

    \b
    Example:
      facetool models list
    """
    from facetool.io.npz import kind_of
    from facetool.models import registry

    installed = registry.installed()
    for name, path in sorted(installed.items(), key=lambda entry: entry[1].parent != registry.BUNDLED):
        try:
            kind, state = kind_of(path), "bundled" if path.parent == registry.BUNDLED else "installed"
        except InputError:
            kind, state = "unknown", "damaged"
        click.echo(f"{name}\t{kind}\t{state}\t{click.format_filename(path)}")
    for name, model in PUBLISHED.items():
        if name not in installed:
            click.echo(f"{name}\t{model.kind}\tavailable\t{model.about}")


@command.command("get")
@click.argument("name", type=click.Choice(list(PUBLISHED)))
@click.option("--from", "mirror", metavar="URL", help="A mirror of the makers' folder. The files must be the same.")
@_force
def get(name: str, mirror: str | None, force: bool) -> None:
    """Fetch a model from its makers, check it and install it.

    \b
    Example:
      facetool models get zhang2016
    """
    from facetool.models import registry

    if name in registry.installed() and not force:
        _log.info("%s is already installed; --force fetches it again", name)
        return
    with tempfile.TemporaryDirectory() as folder:
        download(PUBLISHED[name], Path(folder), mirror)
        _log.info("installed %s as %s", name, registry.install(Path(folder), name, replace=True))


@command.command("import")
@click.argument("path", type=options.PATH)
@click.option("--name", help="The name to use with --model.  [default: that of the file or folder]")
@_force
def import_model(path: Path, name: str | None, force: bool) -> None:
    """Install a model under a name.

    PATH is one of facetool's own files, a folder of MTCNN's .caffemodel files, ICT-FaceKit's FaceXModel folder,
    a Basel .h5 file, or BFM_model_front.mat.

    \b
    Example:
      facetool models import detector.npz --name mine
    """
    from facetool.models import registry

    name = name or path.resolve().name.removesuffix(".npz")
    _log.info("installed %s as %s", name, registry.install(path, name, replace=force))
