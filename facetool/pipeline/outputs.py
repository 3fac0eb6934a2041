"""Names the files that a command writes for its inputs, so that none overwrites another or an input."""

import itertools
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack
from pathlib import Path, PurePosixPath

from facetool.compute.backend import Array
from facetool.errors import InputError, UsageError
from facetool.files import atomic_write, folded, identity
from facetool.io import suffixes
from facetool.io.picture import Picture
from facetool.io.schema import Record
from facetool.io.signature import SIGNATURE
from facetool.pipeline.batch import guarded
from facetool.pipeline.item import Item
from facetool.pipeline.places import Places

_LONGEST_STEM = 220  # bytes, which leaves room for the endings within the usual limit of 255


class Destination:
    """The value of a picture option: one file if it has such a suffix, and otherwise a folder."""

    def __init__(self, typed: str, inputs: Places, written: Sequence[str], suffix: str = ".png") -> None:
        self.path = Path(typed)
        typed_suffix = "" if typed.endswith(("/", os.sep)) or self.path.is_dir() else self.path.suffix.lower()
        self.is_file = typed_suffix in written
        if not self.is_file and (typed_suffix in suffixes.MEDIA | suffixes.RECORDS | {".csv"} or self.path.is_file()):
            raise UsageError(f"{typed} must be a folder, or a file that ends in {', '.join(written)}")
        self.suffix = self.path.suffix if self.is_file else suffix
        self.is_video = self.suffix.lower() in suffixes.WRITTEN_VIDEOS
        self._inputs = inputs
        self._taken: set[str] = set()
        self._clip: tuple[str, int] = ("", 0)  # the last source, and which of its candidate names it got
        inputs.leave_out(self.path, is_folder=not self.is_file)

    def __getstate__(self) -> dict[str, object]:
        """A cluster's worker gets what a stage reads. Names are given out by the command."""
        return {name: value for name, value in vars(self).items() if not name.startswith("_")}

    def assign(self, items: Iterable[Item], count: Callable[[Record], int] = lambda record: 1) -> Iterator[Item]:
        """The items, each with `count(record)` paths in `item.targets[self.path]`."""
        for item in self._fitting(items):
            if not item.failed:
                with guarded(item):
                    item.targets[self.path] = self.claim(item.record, count(item.record))
                    # A new input may have taken its name.
                    item.done &= item.written.issuperset(map(str, item.targets[self.path]))
            yield item

    def film(self, items: Iterable[Item], pixels_of: Callable[[Item], Array]) -> Iterator[Item]:
        """The items, whose frames of one clip are written here as a video with the clip's sound."""
        from facetool.io.sound import read_sound
        from facetool.io.video_writer import video_writer

        with ExitStack() as stack:
            last = None
            for item in items:
                if not item.failed:
                    frame, pixels = item.frame, pixels_of(item)
                    if frame is None or (last and (frame.clip != last.clip or frame.index <= last.index)):
                        raise UsageError(f"{self.path} takes the frames of one video, in order; name a folder")
                    if last is None:
                        if identity(item.path) == identity(self.path):
                            raise UsageError(f"{self.path} is an input; write the output somewhere else")
                        start, form, sound = frame.time, frame.clip.format, read_sound(frame.clip, frame.time)
                        add = stack.enter_context(video_writer(self.path, form, pixels.shape, sound))
                    add(pixels, frame.time - start, frame.time - start + 1 / form.rate)
                    last = frame
                yield item

    def _fitting(self, items: Iterable[Item]) -> Iterator[Item]:
        """The items, once it is certain that they have room here."""
        items = iter(items)
        first = list(itertools.islice(items, 2 if self.is_file else 0))
        if len(first) > 1:
            raise UsageError(f"{self.path} is one file, but there are several images or frames; name a folder")
        return itertools.chain(first, items)

    def claim(self, record: Record, count: int) -> list[Path]:
        endings = [f"-face{number}" if number > 1 else "" for number in range(1, max(count, 1) + 1)]
        if self.is_file:
            paths = [self.path.with_stem(self.path.stem + ending) for ending in endings]
            if any(map(self._inputs.includes, paths)):
                raise UsageError(f"{self.path} would overwrite an input; write it somewhere else")
            return paths[:count]

        parts = [part for part in PurePosixPath(record["name"]).parts if part.strip("/") not in ("", "..")]
        name = PurePosixPath(*parts or ["unnamed"])
        folder = self.path / name.parent
        frame = f"-f{record['frame']:06d}" if "frame" in record else ""
        for choice in itertools.count(self._clip[1] if frame and self._clip[0] == record["source"] else 0):
            stem = os.fsdecode(os.fsencode(name.name if choice else name.stem)[:_LONGEST_STEM])
            stem += f"-{choice}" if choice > 1 else ""
            paths = [folder / f"{stem}{frame}{ending}{self.suffix}" for ending in endings]
            if not any(folded(path) in self._taken or path.is_dir() or self._inputs.includes(path) for path in paths):
                break
        if not all(path.resolve().is_relative_to(self.path.resolve()) for path in paths):
            raise InputError(f"a link leads {paths[0]} out of {self.path}")
        self._clip = record["source"], choice
        self._taken.update(map(folded, paths))  # even with no face, so that names do not depend on the pixels
        return paths[:count]


def save(path: Path, picture: Picture, comment: str = SIGNATURE) -> None:
    from facetool.io.images import encode_image

    encoded = encode_image(picture, path.suffix, comment)
    with atomic_write(path) as file:
        file.write(encoded)


def check_records_output(path: Path | None, inputs: Places) -> None:
    """Refuse to write records over an input, or over what is plainly a picture or a label."""
    if path is None:
        return
    if path.is_dir() or path.suffix.lower() in suffixes.MEDIA | suffixes.POINTS:
        raise UsageError(f"-o names a file for the records here, such as faces.jsonl, not {path}")
    inputs.leave_out(path)


def write_any(records: Iterable[Record], path: Path | None, suffix: str | None = None) -> None:
    """Write records in the format of the suffix, by default the path's."""
    from facetool.io.records import write_records
    from facetool.io.table import write_table

    suffix = suffix or (path.suffix.lower() if path else "")
    if suffix == ".csv":
        write_table(records, path)
    else:
        write_records(records, path, suffix)
