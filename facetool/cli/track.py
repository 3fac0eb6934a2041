import logging
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING

import click

from facetool.cli import batch, options
from facetool.errors import UsageError
from facetool.pipeline.selection import Selector

if TYPE_CHECKING:
    from facetool.pipeline.detection import Detector
    from facetool.pipeline.inputs import Inputs
    from facetool.pipeline.item import Item

_log = logging.getLogger(__name__)


@click.command("track")
@click.option("-o", "--output", required=True, type=options.PATH, metavar="FILE.npz", help="The track.")
@click.option("--mesh", type=options.PATH, metavar="FILE", help="The person's neutral face in colour, as .obj or .glb.")
@click.option("--model", metavar="NAME|PATH", help="The 3D face model.  [default: the bundled one]")
@click.option(
    "--focal", type=click.FloatRange(10, 1e6), metavar="PIXELS", help="The focal length.  [default: estimated]"
)
@click.option("--dense/--landmarks-only", default=True, help="Whether the pixels bear on the geometry.")
@options.landmark_model
@options.face("largest")
@options.detector()
@options.inputs
@options.running
def command(
    inputs: "Inputs", output: Path, mesh: Path | None, model: str | None, focal: float | None, dense: bool,
    landmark_model: str | None, selector: Selector, detector: "Detector",
) -> None:  # fmt: skip
    """Fit a 3D face to a video or a photo: identity, pose, expression and lighting.

    The records go to standard output.

    \b
    Example:
      facetool track clip.mp4 -o clip.npz | facetool export -o table.csv
    """
    from facetool.io.mesh import SUFFIXES, write_mesh
    from facetool.io.records import write_records
    from facetool.models import registry
    from facetool.pipeline.alignment import Aligner
    from facetool.pipeline.capturing import Capturer
    from facetool.pipeline.tracks import records_of, write_track
    from facetool.reenact.track import STATES

    if output.suffix.lower() != ".npz" or (mesh and mesh.suffix.lower() not in SUFFIXES):
        raise UsageError(f"-o names an .npz file, and --mesh one that ends in {' or '.join(SUFFIXES)}")
    inputs.leave_out(output)
    capturer = Capturer(registry.load("face", model), selector, focal, dense, options.backend())

    def finish(items: Iterable["Item"]) -> None:
        write_track(output, track := capturer.track(items))
        if mesh:
            face = capturer.loaded.model
            write_mesh(mesh, face.mean + face.identity @ track.identity, face.triangles, track.texture)
        write_records(records_of(track, output), None)
        for index, state in enumerate(STATES):
            if state != "tracked" and (count := (track.states == index).sum()):
                _log.warning('%d of %d frames are marked "%s"', count, len(track.states), state)

    batch.run(inputs, Aligner(landmark_model, detector=detector).run(inputs.items(), refit=False), finish)
