"""Writes a GIF frame by frame, so that a long one needs no more memory than a short one."""

from typing import BinaryIO

import numpy as np
from PIL import GifImagePlugin, Image, ImageChops

from facetool.compute.backend import Array

# An ordered dither stands still from frame to frame, where error diffusion would shimmer.
_BAYER = np.array([[0, 8, 2, 10], [12, 4, 14, 6], [3, 11, 1, 9], [15, 7, 13, 5]], np.int16) // 2 - 3
_SHORTEST = 2  # hundredths of a second; browsers slow a shorter frame down


class GifWriter:
    def __init__(self, file: BinaryIO, comment: str) -> None:
        self._file, self._comment, self._shown = file, comment, 0
        self._last: Image.Image | None = None
        self._palette, self._usual_error = Image.new("P", (1, 1)), 0.0

    def add(self, pixels: Array, end: float) -> None:
        """Show the RGB pixels until so many seconds after the start."""
        if (length := round(100 * end) - self._shown) < _SHORTEST:
            return
        frame = self._quantised(pixels)
        if self._last is None:
            self._file.writelines(GifImagePlugin.getheader(frame, info={"loop": 0, "comment": self._comment})[0])
        shown = frame.convert("RGB")
        box = (
            (ImageChops.difference(shown, self._last).getbbox() or (0, 0, 1, 1)) if self._last else (0, 0, *frame.size)
        )
        options = {"duration": 10 * min(length, 65535), "include_color_table": True, "disposal": 1}
        self._file.writelines(GifImagePlugin.getdata(frame.crop(box), box[:2], **options))
        self._last, self._shown = shown, self._shown + length

    def finish(self) -> None:
        self._file.write(b";")

    def _quantised(self, pixels: Array) -> Image.Image:
        """The palette is kept until it stops fitting, as after a cut."""
        step = max(len(pixels) // 200, 1)
        small = Image.fromarray(pixels[::step, ::step])
        if self._last is None or self._error(small) > 1.5 * self._usual_error + 0.5:
            self._palette = small.quantize(method=Image.Quantize.MAXCOVERAGE, kmeans=2)
            self._usual_error = self._error(small)
        dither = _BAYER[np.ix_(*(np.arange(length) % 4 for length in pixels.shape[:2]))][..., None]
        return self._nearest(Image.fromarray((pixels + dither).clip(0, 255).astype(np.uint8)))

    def _nearest(self, image: Image.Image) -> Image.Image:
        return image.quantize(palette=self._palette, dither=Image.Dither.NONE)

    def _error(self, image: Image.Image) -> float:
        return float(np.asarray(ImageChops.difference(image, self._nearest(image).convert("RGB"))).mean())
