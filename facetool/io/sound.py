"""Reads a clip's sound, as stereo at one rate and with silence in any gaps."""

import itertools
from collections.abc import Iterable, Iterator
from fractions import Fraction

import av
import numpy as np

from facetool.compute.backend import Array
from facetool.io.video import Clip, open_video

SAMPLE_RATE = 48_000
Sound = Iterator[Array]
"""Pieces of (2, samples) float32. A stream gives an empty one while the next has not arrived."""
NOT_YET = np.zeros((2, 0), np.float32)


def read_sound(clip: Clip, start: Fraction) -> Sound | None:
    """From so many seconds after the clip's first frame on."""

    def decoded() -> Iterator[av.AudioFrame]:
        with open_video(clip.path) as container:
            stream = container.streams.best("audio")
            if isinstance(stream, av.AudioStream) and stream.codec_context is not None:
                yield from container.decode(stream)

    sound = in_step(decoded(), clip.start + start)
    return None if (first := next(sound, None)) is None else itertools.chain([first], sound)


def in_step(frames: Iterable[av.AudioFrame | Array], start: Fraction) -> Sound:
    """Of decoded frames, between which NOT_YET may stand, from `start` on the file's clock."""
    resampler, position = av.AudioResampler("fltp", "stereo", SAMPLE_RATE), round(start * SAMPLE_RATE)
    for decoded in itertools.chain(frames, [None]):
        if isinstance(decoded, np.ndarray):
            yield decoded
            continue
        for frame in resampler.resample(decoded):
            samples = frame.to_ndarray()
            gap = 0 if frame.time is None else round(frame.time * SAMPLE_RATE) - position
            if gap > SAMPLE_RATE // 100:  # less is the rounding of stamps
                yield silence(gap)
                position += gap
            elif gap < -SAMPLE_RATE // 100:
                samples = samples[:, -gap:]
            if samples.size:
                yield samples
                position += samples.shape[1]


def silence(samples: int) -> Array:
    return np.broadcast_to(np.float32(0), (2, samples))
