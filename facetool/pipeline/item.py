"""What moves through a pipeline: a record, with its pixels if a stage asks for them."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from facetool import __version__
from facetool.compute.backend import Array
from facetool.errors import InputError
from facetool.io.picture import Picture
from facetool.io.schema import Record

if TYPE_CHECKING:
    from facetool.io.video import Frame


@dataclass(eq=False)
class Item:
    record: Record
    path: Path  # where the record's source is
    frame: "Frame | None" = None
    targets: dict[Path, list[Path]] = field(default_factory=dict)  # the files to write, by destination
    done: bool = False  # by an earlier run
    written: frozenset[str] = frozenset()  # by that run
    _picture: Picture | None = None
    _opaque: Array | None = None

    @property
    def failed(self) -> bool:
        return "error" in self.record

    @property
    def is_open(self) -> bool:
        """Whether the stages have work to do on it."""
        return not (self.failed or self.done)

    def picture(self) -> Picture:
        """The pixels, decoded once. The record gains their size, or must agree with it."""
        if self._picture is None:
            from facetool.io.images import read_image

            picture = self.frame.picture() if self.frame else read_image(self.path)
            width, height = picture.size
            stated = self.record.setdefault("width", width), self.record.setdefault("height", height)
            if stated != picture.size:
                raise InputError(f"it is {width}×{height} pixels, but its record was made for {stated[0]}×{stated[1]}")
            self._picture = picture
        return self._picture

    def pixels_on(self, xp: Any) -> Array:
        """The opaque RGB pixels on the back end, where they stay for the later stages."""
        if self._opaque is None:
            self._opaque = xp.asarray(self.picture().opaque())
        return self._opaque

    def release(self) -> None:
        """Free the pixels while the record waits for its turn to be written."""
        self._picture = self._opaque = None

    def credit(self, stage: str, **facts: Any) -> None:
        """Say in the record what produced a stage."""
        stages = self.record.setdefault("stages", {})
        stages.pop(stage, None)  # they stand in the order in which they last ran
        stages[stage] = {**facts, "version": __version__}
