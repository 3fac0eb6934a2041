"""How closely a reenactment follows its source, by MediaPipe's mesh, and its time beside a plain transcode.

pip install --no-deps mediapipe==0.10.21 "protobuf<5" absl-py attrs flatbuffers
python benchmarks/reenactment.py [following] [own] [speed] [memory] [sync]
"""

import itertools
import sys
import tempfile
from dataclasses import replace
from functools import cache
from pathlib import Path

import av
import mediapipe
import numpy as np
from common import FACETOOL, measured, peak_megabytes, process, row, shared, side_by_side, table
from tracking import TRANSCODE, long_clip

import facetool
from facetool.models import registry
from facetool.reenact.settings import REGIONS
from facetool.reenact.synthesis.puppet import Cue, Puppet
from facetool.reenact.synthesis.target import Target

LIPS = [61, 291, 0, 17]
CLIPS = "grid_bbaf2n", "grid_lbbc2a", "ravdess", "liveportrait", "carphone", "metrical", "pexels"
TURNS_AWAY = {"metrical": 4.8}  # seconds, after which the pose and not the face changes what is measured
UNCOVERED = {"pexels": 9.6}  # seconds, after which no hand is before the face
MOVES = 0.0, 0.008, 0.01  # the least spread, in eye spans, at which a source counts as moving its lips, lids and brows


def clip(name):
    return next(shared("data/video").glob(f"{name}*"))


def decoded(path):
    with av.open(path) as video:
        frames = list(video.decode(video=0))
    return np.array([frame.time - frames[0].time for frame in frames]), [f.to_ndarray(format="rgb24") for f in frames]


def meshes(frames):
    with mediapipe.solutions.face_mesh.FaceMesh(refine_landmarks=True) as labeller:
        found = (labeller.process(frame).multi_face_landmarks for frame in frames)
        points = [[(v.x, v.y) for v in one[0].landmark] if one else np.full((478, 2), np.nan) for one in found]
    return np.array(points) * frames[0].shape[1::-1]


@cache
def signals(path):
    """The times, and in eye spans the gap of the lips, that of the lids, and the height of the brows."""
    times, frames = decoded(path)
    points = meshes(frames)

    def apart(a, *b):
        return np.linalg.norm(points[:, a] - points[:, b].mean(axis=1), axis=1)

    lids, brows = apart(159, 145) + apart(386, 374), apart(105, 33, 133) + apart(334, 263, 362)
    return times, np.array([apart(13, 14), lids / 2, brows / 2]) / apart(33, 263)


def following(folder):
    for name in CLIPS:
        span = "--start", UNCOVERED.get(name, 0), "--end", TURNS_AWAY.get(name, 99)
        process(FACETOOL, "track", clip(name), "-o", folder / f"{name}-source.npz", *span)()
        process(FACETOOL, "track", clip(name), "-o", folder / f"{name}.npz", *span[:2])()
    table("Source, on each of the 6 others", "Lip gap, mean (worst)", "Eyelids", "Brows")
    everything = []
    for source in CLIPS:
        (source_times, given), start, found = signals(clip(source)), UNCOVERED.get(source, 0), []
        start = source_times[source_times >= start][0]
        for target in (name for name in CLIPS if name != source):
            tracks = "--source", folder / f"{source}-source.npz", "--target", folder / f"{target}.npz"
            process(FACETOOL, "reenact", *tracks, "-o", out := folder / f"{source}-{target}.mp4")()
            times, made = signals(out)
            wanted = np.array([np.interp(start + times, source_times, signal) for signal in given])
            seen = np.isfinite(made[0] + wanted[0]) & (times < TURNS_AWAY.get(target, 99))
            found.append(
                [
                    np.corrcoef(ours[seen], theirs[seen])[0, 1] if theirs[seen].std() > least else np.nan
                    for ours, theirs, least in zip(made, wanted, MOVES, strict=True)
                ]
            )
        row(source, *map(summary, np.transpose(found)))
        everything += found
    row("All", *map(summary, np.transpose(everything)))
    print(
        "Under the bars:",
        [
            f"{np.sum(part < bar)} of {np.isfinite(part).sum()}"
            for part, bar in zip(np.transpose(everything), (0.9, 0.8, 0.8), strict=True)
        ],
    )


def summary(values):
    return f"{np.nanmean(values):.2f} ({np.nanmin(values):.2f})" if np.isfinite(values).any() else "still"


def frozen_ending(path, frames, cut):
    """The frames from the cut on, with a neutral face in the true pose. Its mouth is from before the cut."""
    target = Target.of(registry.load("face").model, facetool.track_face(path))
    target = replace(target, rest=target.performer.neutral(target.looks[:cut]))
    vars(target)["clear"] = target.clear[target.clear < cut]
    puppet = Puppet.of(target, lambda indices: [(index, lambda i=index: frames[i]) for index in indices], REGIONS)
    mouth = puppet.cue(cut - 1, target.rest, 1, None).mouths
    return [puppet.render(frames[i], Cue(i, target.rest, 1, mouth)) for i in range(cut, len(frames))]


def own(folder):
    """The target is the first two thirds and the frozen ending, tracked afresh. The source is the true clip."""
    from test_video import make_clip

    table("The last third, around the mouth", "Reenacted", "Frozen", "Gain")
    for name in CLIPS[:-1]:
        frames = decoded(clip(name))[1][: round(25 * TURNS_AWAY.get(name, 99))]
        source, cut = make_clip(str(folder / f"{name}-a.mp4"), frames), 2 * len(frames) // 3
        target = make_clip(str(folder / f"{name}-b.mp4"), frames[:cut] + frozen_ending(source, frames, cut))
        process(FACETOOL, "reenact", "--source", source, "--target", target, "-o", folder / "out.mp4")()
        made, frozen, truth = (decoded(path)[1][cut:] for path in (folder / "out.mp4", target, source))
        ours, theirs = (mouth_psnr(one, truth, meshes(truth)) for one in (made, frozen))
        row(name, f"{ours:.1f} dB", f"{theirs:.1f} dB", f"{ours - theirs:+.1f} dB")


def mouth_psnr(frames, truth, points):
    errors = []
    for ours, true, mesh in zip(frames, truth, points, strict=True):
        margin = 0.15 * np.ptp(mesh[LIPS, 0])
        (left, top), (right, bottom) = np.int32([mesh[LIPS].min(axis=0) - margin, mesh[LIPS].max(axis=0) + margin])
        errors.append(((ours.astype(float) - true)[top:bottom, left:right] ** 2).mean())
    return 10 * np.log10(255**2 / np.mean(errors))


def speed(folder):
    table(
        "720p from tracks, whole process", "Frames a second", "A transcode's", "Time over a transcode's", "Peak memory"
    )
    for source, target, seconds in (
        ("liveportrait", "ravdess", 3),
        ("liveportrait", "ravdess", 12),
        ("ravdess", "liveportrait", 12),
        ("ravdess", "liveportrait", 48),
    ):
        for name in source, target:
            process(
                FACETOOL,
                "track",
                long_clip(folder / f"{name}.mp4", clip(name).name, seconds),
                "-o",
                folder / f"{name}.npz",
            )()
        command = (
            FACETOOL,
            "reenact",
            "--source",
            folder / f"{source}.npz",
            "--target",
            folder / f"{target}.npz",
            "-o",
            folder / "out.mp4",
        )
        transcode = process(sys.executable, "-c", TRANSCODE, folder / f"{target}.mp4", folder / "plain.mp4")
        ours, plain = side_by_side(process(*command), transcode, repeats=1 if seconds > 20 else 3)
        rates = (f"{25 * seconds / time:.0f}" for time in (ours, plain))
        row(f"{target}, {seconds} s", *rates, f"{ours / plain:.1f}×", f"{peak_megabytes(*command):.0f} MB")


def memory(folder):
    from test_video import make_clip

    table("360×288, driving itself from its track", "Seconds", "Peak memory")
    frames = decoded(clip("grid_bbaf2n"))[1]
    for minutes in 1, 10:
        there_and_back = list(itertools.islice(itertools.cycle(frames + frames[-2:0:-1]), 1500 * minutes))
        track = folder / "long.npz"
        process(FACETOOL, "track", make_clip(str(folder / "long.mp4"), there_and_back), "-o", track)()
        seconds, peak = measured(FACETOOL, "reenact", "--source", track, "--target", track, "-o", folder / "out.mp4")
        row(f"{minutes} min", f"{seconds:.0f}", f"{peak:.0f} MB")


def sync(folder):
    table("Source and target", "The sound ends after the picture by")
    for source, target in itertools.permutations(("ravdess", "grid_lbbc2a", "liveportrait"), 2):
        process(FACETOOL, "reenact", "--source", clip(source), "--target", clip(target), "-o", folder / "out.mp4")()
        with av.open(folder / "out.mp4") as video:
            picture, sound = (float((one.start_time + one.duration) * one.time_base) for one in video.streams)
        row(f"{source}, {target}", f"{1000 * (sound - picture):.1f} ms")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        for part in sys.argv[1:] or ("following", "own", "speed", "memory", "sync"):
            globals()[part](Path(temporary))
