"""Reads video: frames as they are displayed, each with its own time."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path
from typing import Any, cast

import av
import cv2
import numpy as np
from av.container import InputContainer
from av.sidedata.sidedata import Type as SideData
from av.video.reformatter import Interpolation, VideoReformatter

from facetool.errors import InputError
from facetool.files import reading
from facetool.io.picture import Orientation, Picture, check_size

# Containers only: a playlist under a video's name would have FFmpeg open other files and addresses.
CONTAINERS = "mov,matroska,avi,mpeg,mpegts,mpegvideo,asf,flv,ogg,mxf,yuv4mpegpipe"
_MISSING_SECONDS = 0.5  # a file that ends this long before it says it does was cut off
_EXACT_COLOUR = Interpolation.BILINEAR | Interpolation.ACCURATE_RND | Interpolation.FULL_CHR_H_INT


@dataclass(frozen=True)
class Format:
    """What a video that is made from another takes over, so that players show both alike."""

    rate: Fraction = Fraction(25)  # frames a second, on average
    pixel_aspect: Fraction = Fraction(1)  # width over height, as displayed
    colours: tuple[int, int, int] = 1, 1, 1  # FFmpeg's numbers for the matrix, primaries and transfer: BT.709


@dataclass(frozen=True)
class Clip:
    """What the frames of one video share."""

    path: Path
    start: Fraction  # the first frame's time on the file's clock, which the sound uses too
    format: Format
    orientation: Orientation


@dataclass(frozen=True)
class Frame:
    clip: Clip
    index: int
    time: Fraction  # seconds since the first frame
    decoded: av.VideoFrame

    def picture(self) -> Picture:
        # FFmpeg converts exactly to planes in a third of the time that it takes to do so to packed RGB.
        planar = VideoReformatter().reformat(self.decoded, format="gbrp", interpolation=_EXACT_COLOUR, threads=1)
        green, blue, red = (
            np.frombuffer(cast(bytes, plane), np.uint8).reshape(plane.height, -1)[:, : plane.width]
            for plane in planar.planes
        )
        return Picture(self.clip.orientation.apply(cv2.merge([red, green, blue])))


@contextmanager
def open_video(path: Path) -> Iterator[InputContainer]:
    with reading(), path.open("rb") as file:
        if not file.read(1):
            raise InputError("the file is empty")
    with decoding(), av.open(f"file:{path}", options={"format_whitelist": CONTAINERS}) as video:
        yield video


@contextmanager
def decoding(hint: str = "") -> Iterator[None]:
    try:
        yield
    except av.FFmpegError as error:
        raise InputError(f"the video is damaged, cut off or in an unknown format ({error.strerror}){hint}") from error


def read_frames(path: Path) -> Iterator[Frame]:
    """Every frame in order. If the file is damaged, the InputError comes after the frames that are whole."""
    with open_video(path) as container:
        yield from frames_in(container, path)


def frames_in(container: InputContainer, path: Path, listen: Callable[[Any], None] | None = None) -> Iterator[Frame]:
    """`listen` is given a live stream's other packets."""
    stream = container.streams.best("video")
    if not isinstance(stream, av.VideoStream) or stream.codec_context is None:
        raise InputError("the file holds no video that facetool can decode")
    check_size(stream.codec_context.width, stream.codec_context.height)
    stream.codec_context.thread_type = "SLICE" if listen else "AUTO"  # the latter holds frames back
    clip, time = None, Fraction(0)
    for index, decoded in enumerate(_decode(container, stream, listen)):
        stamp = None if decoded.pts is None or not stream.time_base else decoded.pts * stream.time_base
        if clip is None:
            clip = _clip(path, stream, decoded, stamp or Fraction(0))
        elif stamp is not None and stamp - clip.start > time:
            time = stamp - clip.start
        else:  # AVI and joined files have missing or unordered stamps
            time += 1 / clip.format.rate
        yield Frame(clip, index, time, decoded)
    if clip is None:
        raise InputError("the video has no frames")


def _decode(
    container: InputContainer, stream: av.VideoStream, listen: Callable[[Any], None] | None
) -> Iterator[av.VideoFrame]:
    reached, whole = 0.0, True
    for packet in container.demux():
        stamp = packet.dts if packet.pts is None else packet.pts
        if stamp is not None:
            reached = max(reached, float((stamp + (packet.duration or 0)) * packet.time_base))
        if packet.stream is stream:
            whole = not packet.is_corrupt if packet.size else whole
            if not packet.is_corrupt:
                yield from stream.decode(packet)
        elif listen:
            listen(packet)
    if not whole or reached < (container.duration or 0) / av.time_base - _MISSING_SECONDS:
        raise InputError(f"the video is cut off after {reached:.1f} seconds")


def _clip(path: Path, stream: av.VideoStream, first: av.VideoFrame, start: Fraction) -> Clip:
    orientation = Orientation()
    if matrix := first.side_data.get(SideData.DISPLAYMATRIX):
        # A stored (x, y) is displayed at (a x + c y, b x + d y).
        a, b, _, c, d = np.frombuffer(bytes(matrix), np.int32)[:5].tolist()
        orientation = Orientation(True, c < 0, b < 0) if abs(b) > abs(a) else Orientation(False, a < 0, d < 0)
    stated = stream.sample_aspect_ratio or 1, stream.average_rate or stream.guessed_rate or 25
    aspect, rate = (Fraction(value.numerator, value.denominator) for value in stated)
    colours = Format.colours if first.format.is_rgb else (first.colorspace, first.color_primaries, first.color_trc)
    return Clip(path, start, Format(rate, 1 / aspect if orientation.transpose else aspect, colours), orientation)
