"""Writes video that browsers and QuickTime play: H.264, with AAC sound."""

import sys
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from fractions import Fraction
from pathlib import Path

import av
import numpy as np
from av.container import OutputContainer
from av.video.reformatter import ColorRange, Colorspace, Interpolation, VideoReformatter

from facetool.compute.backend import Array
from facetool.errors import FacetoolError
from facetool.files import atomic_write
from facetool.io.signature import SIGNATURE
from facetool.io.sound import NOT_YET, SAMPLE_RATE, Sound, silence
from facetool.io.suffixes import WRITTEN_VIDEOS
from facetool.io.video import Format

AddFrame = Callable[[Array, Fraction, Fraction], None]
"""Takes RGB pixels, and the seconds from which and until which they show."""
_TICK = Fraction(1, 360_000)  # a whole number of these makes a frame at every common rate


@contextmanager
def video_writer(
    path: Path | None, form: Format, shape: tuple[int, ...], sound: Sound | None, comment: str = SIGNATURE
) -> Iterator[AddFrame]:
    """With no path, Matroska goes to standard output and no frame is held back. The sound ends with the picture."""
    try:
        with _opened(path) as out:
            out.metadata["comment"] = comment
            video, audio = _add_video(out, form, shape, live=path is None), _Audio(out, sound)

            lengths: deque[int] = deque()

            def encode(frame: av.VideoFrame | None) -> None:
                for packet in video.encode(frame):
                    packet.duration = lengths.popleft()  # the encoder would give each the average
                    out.mux(packet)

            def add(pixels: Array, start: Fraction, end: Fraction) -> None:
                lengths.append(round(end / _TICK) - round(start / _TICK))
                encode(_video_frame(pixels, form, start))
                audio.write_until(end)

            yield add
            encode(None)
            audio.finish()
    except BrokenPipeError:
        raise
    except av.FFmpegError as error:
        raise FacetoolError(f"cannot write {path or 'the video'}: {error.strerror}") from error


@contextmanager
def _opened(path: Path | None) -> Iterator[OutputContainer]:
    options = {"fflags": "+bitexact"}  # no random identifiers
    if path is None:
        options |= {"live": "1", "cluster_time_limit": "0", "flush_packets": "1", "max_interleave_delta": "100000"}
        with av.open(f"pipe:{sys.stdout.fileno()}", "w", "matroska", options) as out:
            yield out
        return
    # With its index at the start, a video plays while it downloads. FFmpeg needs the file's name to move it there.
    options |= {"movflags": "faststart", "movie_timescale": str(SAMPLE_RATE)} if path.suffix.lower() != ".mkv" else {}
    with (
        atomic_write(path) as file,
        av.open(f"file:{file.name}", "w", WRITTEN_VIDEOS[path.suffix.lower()], options) as out,
    ):
        yield out


def _add_video(out: OutputContainer, form: Format, shape: tuple[int, ...], *, live: bool) -> av.VideoStream:
    # Without B-frames, packets come in the order of their frames, and so each can be given its own length.
    options = {"crf": "18", "preset": "veryfast", "bf": "0"} | ({"tune": "zerolatency"} if live else {})
    stream = out.add_stream("libx264", form.rate, options)
    assert isinstance(stream, av.VideoStream)
    codec = stream.codec_context
    codec.height, codec.width = (length + length % 2 for length in shape[:2])
    codec.pix_fmt, codec.time_base, codec.sample_aspect_ratio = "yuv420p", _TICK, form.pixel_aspect
    codec.colorspace, codec.color_primaries, codec.color_trc = form.colours
    codec.thread_type, codec.thread_count = "SLICE" if live else "FRAME", 4  # the bytes depend on the count
    return stream


def _video_frame(pixels: Array, form: Format, start: Fraction) -> av.VideoFrame:
    height, width = pixels.shape[:2]
    if height % 2 or width % 2:  # H.264 needs even sizes, and padding moves no point
        pixels = np.pad(pixels, ((0, height % 2), (0, width % 2), (0, 0)), mode="edge")
    matrix = form.colours[0] if form.colours[0] in list(Colorspace) else Colorspace.ITU601
    frame = VideoReformatter().reformat(
        av.VideoFrame.from_numpy_buffer(np.ascontiguousarray(pixels), format="rgb24"), format="yuv420p",
        dst_colorspace=matrix, dst_color_range=ColorRange.MPEG, interpolation=Interpolation.AREA, threads=1,
    )  # fmt: skip
    frame.pts, frame.time_base = round(start / _TICK), _TICK
    return frame


class _Audio:
    """Encodes the sound, if there is any, in step with the frames."""

    def __init__(self, out: OutputContainer, sound: Sound | None) -> None:
        self._out, self._pieces, self._pending, self._written, self._wanted = out, sound or iter(()), NOT_YET, 0, 0
        self._stream = None if sound is None else out.add_stream("aac", SAMPLE_RATE, layout="stereo")

    def write_until(self, time: Fraction) -> None:
        self._wanted = round(time * SAMPLE_RATE)
        while self._stream is not None and (lacking := self._wanted - self._written) > 0:
            piece = self._pending if self._pending.size else next(self._pieces, silence(lacking))
            if not piece.size:
                return
            samples, self._pending = np.split(piece, [lacking], axis=1)
            frame = av.AudioFrame.from_ndarray(np.ascontiguousarray(samples), format="fltp", layout="stereo")
            frame.sample_rate, frame.pts = SAMPLE_RATE, self._written
            self._out.mux(self._stream.encode(frame))
            self._written += frame.samples

    def finish(self) -> None:
        self.write_until(Fraction(self._wanted, SAMPLE_RATE))
        self._pieces = iter(())
        self.write_until(Fraction(self._wanted, SAMPLE_RATE))
        if self._stream is not None:
            self._out.mux(self._stream.encode())
