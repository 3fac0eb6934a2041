import json
import signal
import subprocess
import threading
from fractions import Fraction
from pathlib import Path

import av
import cv2
import numpy as np
import pytest
import synthetic
from conftest import FACETOOL, cli, files_in, heed_signals, save
from PIL import Image
from test_video import make_clip

import facetool
from facetool.io.video import read_frames
from facetool.pipeline.tracks import write_track

TALK = "time,jawOpen,eyeBlinkLeft,eyeBlinkRight\n0,0,0,0\n0.12,0.5,0,0\n0.24,0,1,1\n"


@pytest.fixture(scope="session")
def cast(tmp_path_factory, portrait):
    """A rendered person who talks, with a beep from 0.3 s on, and a photo. Each has a track."""
    folder = tmp_path_factory.mktemp("cast")
    scene = synthetic.scene(1, count=24, occluder=False)
    make_clip(str(folder / "talk.mp4"), scene.frames, sound=True)
    save(folder / "photo.png", cv2.resize(portrait, None, fx=2, fy=2, interpolation=cv2.INTER_CUBIC))
    for name in "talk.mp4", "photo.png":
        write_track((folder / name).with_suffix(".npz"), facetool.track_face(folder / name))
    return folder, scene


def reenact(source, target, output="out.mp4", *more, **checks):
    return cli("reenact", "--source", source, "--target", target, "-o", output, *more, **checks)


def frames_of(path):
    return [frame.picture().pixels for frame in read_frames(Path(path))]


def gaps(pixels):
    """Between the lips and between the lids, in eye spans, as landmarks fitted afresh have them."""
    points = facetool.align_landmarks(pixels).points[0]
    lips, lids, span = (np.linalg.norm(points[a] - points[b]) for a, b in ((62, 66), (37, 41), (36, 45)))
    return lips / span, lids / span


def ends(path):
    with av.open(path) as video:
        return [float((stream.start_time + stream.duration) * stream.time_base) for stream in video.streams]


def test_a_clip_drives_a_photo_with_its_sound(cast):
    folder, scene = cast
    records = reenact(folder / "talk.mp4", folder / "photo.png").records
    assert [record["reenact"]["frame"] for record in records] == list(range(24))
    lips, lids = np.transpose([gaps(pixels) for pixels in frames_of("out.mp4")])
    assert np.corrcoef(lips, scene.expressions["jawOpen"])[0, 1] > 0.85
    assert lids.argmin() == scene.expressions["eyeBlinkLeft"].argmax() and lids.min() < 0.7 * np.median(lids)
    with av.open("out.mp4") as video:
        assert "synthetic" in video.metadata["comment"]
        assert [stream.codec_context.name for stream in video.streams] == ["h264", "aac"]
        pieces = list(video.decode(audio=0))
    loud = np.abs(np.hstack([piece.to_ndarray()[0] for piece in pieces])) > 0.1
    assert pieces[0].time + loud.argmax() / 48000 == pytest.approx(0.3, abs=0.005)
    data = Path("out.mp4").read_bytes()
    assert data.index(b"moov") < data.index(b"mdat")
    reenact(folder / "talk.npz", folder / "photo.npz", "again.mp4", "--jobs", 1)
    assert Path("again.mp4").read_bytes() == data


def test_a_large_photo_makes_a_video_that_players_can_show(portrait):
    save("a.jpg", cv2.resize(portrait, (3000, 2400), interpolation=cv2.INTER_CUBIC))
    facetool.reenact_video({"jawOpen": [0, 0.6]}, "a.jpg", "a.mp4")
    closed, wide = frames_of("a.mp4")
    assert closed.shape == (1536, 1920, 3) and gaps(wide)[0] > gaps(closed)[0] + 0.1


def test_only_the_chosen_regions_change(cast):
    folder, _ = cast
    photo, points = facetool.read_image(folder / "photo.png"), np.load(folder / "photo.npz")["landmarks"][0]
    weights = {"jawOpen": [0.5], "eyeBlinkLeft": [1], "eyeBlinkRight": [1]}
    (_, mouth), (_, eyes) = (
        next(facetool.reenact_frames(weights, folder / "photo.npz", regions=[name])) for name in ("mouth", "eyes")
    )
    nose, size = round(points[30, 1]), np.ptp(points[:, 0])
    assert (mouth[: round(points[41, 1])] == photo[: round(points[41, 1])]).all() and gaps(mouth)[0] > 0.12
    assert (eyes[nose + 15 :] == photo[nose + 15 :]).all() and gaps(eyes)[1] < 0.6 * gaps(photo)[1]
    changed = np.argwhere((mouth != photo).any(axis=2))[:, ::-1]
    assert (changed > points.min(axis=0) - 0.3 * size).all() and (changed < points.max(axis=0) + 0.45 * size).all()


def test_strength_scales_the_change_and_an_open_mouth_is_no_black_hole(cast):
    folder, _ = cast
    frames = [next(facetool.reenact_frames({"jawOpen": [0.4]}, folder / "photo.npz", strength=s))[1] for s in (0, 1, 2)]
    closed, parted, wide = (gaps(pixels)[0] for pixels in frames)
    assert closed < 0.06 < parted < wide - 0.05
    (left, top), (right, bottom) = facetool.align_landmarks(frames[2]).points[0][[61, 65]].astype(int)
    inside = frames[2][top:bottom, left:right].mean(axis=2)
    assert inside.min() > 15 and inside.max() > 150


def test_the_target_keeps_its_times_and_the_sound_ends_with_the_picture(cast):
    folder, _ = cast
    stamps = np.cumsum([0, *np.tile([20, 90, 33], 8)])[:24].tolist()
    reenact(folder / "talk.npz", make_clip("uneven.mp4", synthetic.scene(2, 24, occluder=False).frames, stamps))
    assert [frame.time for frame in read_frames(Path("out.mp4"))] == [Fraction(s, 1000) for s in stamps if s < 960]
    picture, sound = ends("out.mp4")
    assert 0.96 <= picture < 1.05 and sound == pytest.approx(picture, abs=0.001)


def test_a_short_target_plays_back_and_forth_and_faceless_frames_pass(cast):
    folder, scene = cast
    frames = [pixels * np.uint8(index != 0) for index, pixels in enumerate(scene.frames[:5])]
    run = reenact(folder / "talk.npz", make_clip("short.mp4", frames), "frames", "--duration", 0.4)
    assert [record["frame"] for record in run.records] == [0, 1, 2, 3, 4, 3, 2, 1, 0, 1]
    assert "back and forth" in run.err and '2 of 10 frames are left as they were: "no face in the target"' in run.err
    assert files_in("frames") == [f"short-f{number:06d}.png" for number in range(10)]
    assert (facetool.read_image("frames/short-f000008.png") == frames_of("short.mp4")[0]).all()
    assert "synthetic" in Image.open("frames/short-f000001.png").info["Comment"]


def test_an_occluder_is_left_alone(cast):
    folder, _ = cast
    still = facetool.read_image(folder / "photo.png")
    x, y = np.load(folder / "photo.npz")["landmarks"][0, 54].astype(int)
    frames = [still.copy() for _ in range(30)]
    frames[15][y + 8 : y + 38, x : x + 30] = 30, 90, 200
    make_clip("a.mp4", frames)
    made, given = (
        [pixels for _, pixels in facetool.reenact_frames({"jawOpen": [0.5] * 30}, "a.mp4")],
        frames_of("a.mp4"),
    )
    patch = np.s_[y + 8 : y + 38, x : x + 30]
    assert (made[15][patch] == given[15][patch]).all() and (made[2][patch] != given[2][patch]).mean() > 0.5


@pytest.mark.parametrize(
    "saved",
    [
        "\ufeff" + TALK.replace("\n", "\r\n"),
        "\n" + TALK.replace(",", ";").replace(".", ",") + ";;;\n\n",
        TALK.replace(",", "\t").replace("jawOpen", " Jaw_Open "),
    ],
)
def test_a_table_as_spreadsheets_save_it(cast, saved):
    Path("clean.csv").write_text(TALK)
    Path("saved.csv").write_bytes(saved.encode())
    clean, other = (
        [p for _, p in facetool.reenact_frames(f"{n}.csv", cast[0] / "photo.npz")] for n in ("clean", "saved")
    )
    assert len(clean) == 7 and np.array_equal(clean, other)


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ("a,b\n1,2\n", "names no unit"),
        ("jawOpen\n", "no rows"),
        ("jawOpen\n0\n50\n", "line 3: jawOpen is 50, but it runs from 0 to 1"),
        ("jawOpen\nnan\n", "line 2: jawOpen must be a number"),
        ("time,jawOpen\n1,0\n1,0\n", "line 3: the time"),
        ("time,jawOpen\n0,0,5\n", "line 2 has 3 cells"),
    ],
)
def test_a_bad_table_is_named(cast, table, message):
    Path("a.csv").write_text(table)
    with pytest.raises(facetool.FacetoolError, match=f"a.csv: .*{message}"):
        list(facetool.reenact_frames("a.csv", cast[0] / "photo.npz"))


def test_exported_tables_and_records_drive_as_their_track_does(cast):
    folder, scene = cast
    cli("export", folder / "talk.npz", "-o", "talk.csv")
    by_table = reenact("talk.csv", folder / "photo.npz", "a.gif").records
    by_records = reenact(
        "-", folder / "photo.npz", stdin=cli("export", folder / "talk.npz", "--format", "jsonl").out
    ).records
    opened = [[record["reenact"]["expression"]["jawOpen"] for record in one] for one in (by_table, by_records)]
    assert (
        opened[0] == pytest.approx(opened[1], abs=0.002)
        and np.corrcoef(opened[0], scene.expressions["jawOpen"])[0, 1] > 0.9
    )
    assert len(ends("out.mp4")) == 2
    with Image.open("a.gif") as gif:
        assert gif.n_frames == 24 and b"synthetic" in gif.info["comment"]
        gif.seek(23)
        assert np.abs(np.array(gif.convert("RGB"), int) - frames_of("out.mp4")[23]).mean() < 6


def test_a_stream_is_answered_before_it_ends(cast):
    folder, scene = cast
    data = Path(make_clip("a.mkv", scene.frames * 3, sound=True)).read_bytes()
    command = [FACETOOL, "reenact", "--source", "-", "--target", folder / "photo.npz", "-o", "-", "--side-by-side"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as child:
        answered = threading.Event()

        def feed():
            child.stdin.write(data[: len(data) // 2])
            child.stdin.flush()
            early.append(answered.wait(60))
            child.stdin.write(data[len(data) // 2 :])
            child.stdin.close()

        early, made = [], []
        threading.Thread(target=feed).start()
        with av.open(f"pipe:{child.stdout.fileno()}", options={"analyzeduration": "100000"}) as video:
            assert len(video.streams.audio) == 1
            for frame in video.decode(video=0):
                made.append(frame.to_ndarray(format="rgb24"))
                if len(made) == 20:
                    answered.set()
    assert child.returncode == 0 and early == [True] and len(made) == 72 and made[0].shape == (480, 640 + 600, 3)
    lips = [gaps(np.ascontiguousarray(pixels[:, 640:]))[0] for pixels in made[48:]]
    assert np.corrcoef(lips, scene.expressions["jawOpen"])[0, 1] > 0.8


def test_a_track_of_another_clip_or_model_is_refused_by_name(cast):
    folder, _ = cast
    arrays = dict(np.load(folder / "talk.npz"))
    np.savez("other.npz", **arrays | {"digest": np.array("0" * 12)})
    assert "other.npz: the track was made with" in reenact("other.npz", folder / "photo.npz", status=1).err
    wrong = reenact(
        folder / "photo.npz", folder / "talk.npz", "out.mp4", "--target-video", folder / "photo.png", status=1
    )
    assert "talk.npz is the track of another clip" in wrong.err
    np.savez("moved.npz", **arrays | {"source": np.array("gone.mp4")})
    assert "--source-video" in reenact("moved.npz", folder / "photo.npz", status=1).err
    reenact("moved.npz", folder / "photo.npz", "out.mp4", "--sound", "none", "--duration", 0.1)
    assert len(ends("out.mp4")) == 1
    assert "is an input" in reenact(folder / "talk.npz", folder / "photo.npz", folder / "talk.mp4", status=2).err
    Path("talk.jsonl").write_text(cli("export", folder / "talk.npz", "--format", "jsonl").out)
    assert "is an input" in reenact("talk.jsonl", folder / "photo.npz", folder / "talk.mp4", status=2).err
    assert (
        "no expressions"
        in reenact("-", folder / "photo.npz", stdin=cli("detect", folder / "photo.png").out, status=1).err
    )
    assert "camera cannot be opened" in reenact("camera:987", folder / "photo.npz", "-", status=1).err


def test_an_interrupted_run_leaves_no_video(cast):
    Path("a.csv").write_text("time,jawOpen\n0,0\n3000,1\n")
    command = [FACETOOL, "reenact", "--source", "a.csv", "--target", cast[0] / "photo.npz", "-o", "out/a.mp4"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, preexec_fn=heed_signals) as child:
        assert json.loads(child.stdout.readline())["reenact"]["state"] == "reenacted"
        child.send_signal(signal.SIGINT)
        child.stdout.read()
    assert child.returncode == -signal.SIGINT and files_in("out") == []
