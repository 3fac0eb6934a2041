"""Writes a reenactment as a video, a GIF or pictures, each marked as synthetic."""

import itertools
from collections.abc import Generator
from dataclasses import replace
from fractions import Fraction
from pathlib import Path

from facetool.compute.threads import ordered_map
from facetool.errors import UsageError
from facetool.files import atomic_write
from facetool.io import suffixes
from facetool.io.images import WRITTEN_SUFFIXES
from facetool.io.picture import Picture
from facetool.io.signature import SYNTHETIC
from facetool.pipeline.casting import Cast
from facetool.pipeline.item import Item
from facetool.pipeline.outputs import Destination, save
from facetool.pipeline.reenacting import Reenactment, Shot, reenact
from facetool.reenact.settings import Settings

_LONGEST_SIDE = 1920  # of a film made from a photo, which players could not show at a camera's size
SUFFIXES = (*suffixes.WRITTEN_VIDEOS, ".gif", *WRITTEN_SUFFIXES)


def screened(cast: Cast, settings: Settings, destination: Destination | None) -> Generator[Item, None, None]:
    """The items, as their frames are written. With no destination, video goes to standard output."""
    if destination is None or destination.is_video:
        return _filmed(reenact(cast, settings, _LONGEST_SIDE), destination.path if destination else None)
    if destination.suffix.lower() == ".gif":
        return _animated(reenact(cast, settings, _LONGEST_SIDE), destination.path)
    return _pictured(reenact(cast, settings), destination)


def _filmed(result: Reenactment, path: Path | None) -> Generator[Item, None, None]:
    from facetool.io.video import Format
    from facetool.io.video_writer import video_writer

    first, clip = next(result.shots), result.footage.clip
    form = replace(clip.format if clip else Format(), rate=Fraction(1 / result.interval).limit_denominator(1001))
    with video_writer(path, form, first.pixels.shape, result.sound, SYNTHETIC) as add:
        for shot in itertools.chain([first], result.shots):
            add(shot.pixels, shot.start, shot.end)
            yield _noted(shot, path or "-")


def _animated(result: Reenactment, path: Path) -> Generator[Item, None, None]:
    from facetool.io.gif import GifWriter

    with atomic_write(path) as file:
        gif = GifWriter(file, SYNTHETIC)
        for shot in result.shots:
            gif.add(shot.pixels, float(shot.end))
            yield _noted(shot, path)
        gif.finish()


def _pictured(result: Reenactment, destination: Destination) -> Generator[Item, None, None]:
    profile = None if result.footage.clip else next(result.footage.items()).picture().profile
    first = list(itertools.islice(result.shots, 2))
    if destination.is_file and len(first) > 1:
        raise UsageError(f"{destination.path} is one picture, but there are several frames; name a video or a folder")

    def named(shot: Shot) -> tuple[Shot, Path]:
        record = shot.item.record
        return shot, destination.claim(record | {"frame": record["reenact"]["frame"]}, 1)[0]

    def saved(job: tuple[Shot, Path]) -> Item:
        save(job[1], Picture(job[0].pixels, profile), SYNTHETIC)
        return _noted(*job)

    yield from ordered_map(saved, map(named, itertools.chain(first, result.shots)))


def _noted(shot: Shot, path: Path | str) -> Item:
    shot.item.record["reenact"] = {"path": str(path)} | shot.item.record["reenact"]
    return shot.item
