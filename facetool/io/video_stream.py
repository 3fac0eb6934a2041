"""Reads video that is still being made: from standard input, or from a camera."""

import itertools
import sys
from collections import deque
from collections.abc import Iterator
from io import BufferedReader
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import av

from facetool.compute.backend import Array
from facetool.errors import InputError
from facetool.io.sound import NOT_YET, Sound, in_step
from facetool.io.video import CONTAINERS, Frame, decoding, frames_in

_HINT = "; most MP4 files cannot be piped, but Matroska can"
_MOST_WAITING = 4096  # frames of sound, in case nothing takes them


def read_stream(source: BufferedReader | str) -> tuple[Iterator[Frame], Sound | None]:
    """The frames and the sound of a stream, or of "camera:" and its number. The sound arrives as frames are taken."""
    heard: deque[av.AudioFrame] = deque(maxlen=_MOST_WAITING)
    with decoding(_HINT):
        container = _camera(source.partition(":")[2]) if isinstance(source, str) else _piped(source)
    audio = container.streams.best("audio")

    def listen(packet: av.Packet[Any]) -> None:
        if packet.stream is audio and not packet.is_corrupt:
            heard.extend(packet.decode())

    def frames() -> Iterator[Frame]:
        with decoding(_HINT), container:
            yield from frames_in(container, Path(source if isinstance(source, str) else "-"), listen)

    def arrived() -> Iterator[av.AudioFrame | Array]:
        while True:
            yield heard.popleft() if heard else NOT_YET

    first = next(rest := frames())
    return itertools.chain([first], rest), in_step(arrived(), first.clip.start) if audio else None


def _piped(file: BufferedReader) -> Any:
    # A plain `read` would wait for a full buffer, and FFmpeg would listen for 5 seconds before it began.
    options = {"format_whitelist": f"{CONTAINERS},nut", "analyzeduration": "300000"}
    return av.open(file if file.seekable() else SimpleNamespace(read=file.read1), "r", options=options)


def _camera(number: str) -> Any:
    if not number.isdecimal():
        raise InputError("a camera is named by its number, as in camera:0")
    try:
        if sys.platform == "darwin":
            return av.open(number, format="avfoundation", options={"framerate": "30"})
        return av.open(f"/dev/video{number}", format="v4l2")
    except (av.FFmpegError, ValueError) as error:
        raise InputError(f"the camera cannot be opened ({getattr(error, 'strerror', error)})") from error
