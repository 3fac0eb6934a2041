"""Landmarks on faces, with the bundled model."""

import csv
import io
from pathlib import Path

import cv2
import numpy as np
import pytest
from conftest import ASTRONAUT_KEYPOINTS, cli, lines, save
from PIL import Image
from test_video import make_clip

import facetool
from facetool.align.smoothing import smoothed

KEYPOINTS = ASTRONAUT_KEYPOINTS - (80, 0)


def keypoints_of(points):
    points = np.array(points)
    return np.array([points[36:42].mean(axis=0), points[42:48].mean(axis=0), points[30], points[48], points[54]])


def moved(image, degrees=0, zoom=1, shift=(0, 0)):
    matrix = cv2.getRotationMatrix2D((145, 120), degrees, zoom) + np.column_stack([np.zeros((2, 2)), shift])
    return cv2.warpAffine(
        image, matrix, image.shape[1::-1], flags=cv2.INTER_CUBIC
    ), lambda points: points @ matrix[:, :2].T + matrix[:, 2]


def test_the_pipe(portrait):
    run = cli("align-aam", stdin=cli("detect", save("a.png", portrait)).out)
    assert run.out == cli("align-aam", "a.png").out
    landmarks = run.records[0]["faces"][0]["landmarks"]
    assert (landmarks["scheme"], landmarks["method"], landmarks["init"]) == ("ibug68", "aam", "regressed")
    assert landmarks["quality"] > 0.7 and landmarks["iterations"] > 0 and landmarks["start"] != landmarks["points"]
    np.testing.assert_allclose(keypoints_of(landmarks["points"]), KEYPOINTS, atol=4)
    np.testing.assert_allclose(facetool.align_landmarks(portrait).points[0], landmarks["points"], atol=0.05)
    cli("draw", "-o", "drawn.png", stdin=run.out)
    x, y = np.rint(landmarks["points"][8]).astype(int)
    assert (np.array(Image.open("drawn.png"))[y, x] != portrait[y, x]).any()


@pytest.mark.parametrize(
    "options",
    [{"method": "aam"}, {"variant": "alternating"}, {"method": "asm"}, {"method": "rlms"}, {"method": "combined"}],
    ids=str,
)
def test_every_method_improves_on_a_displaced_start(portrait, options):
    best = facetool.align_landmarks(portrait).points[0]
    fit = facetool.align_landmarks(
        portrait, init=(best - best.mean(axis=0)) * 1.06 + best.mean(axis=0) + (4, -4), **options
    )
    assert (
        np.linalg.norm(fit.points[0] - best, axis=1).mean() < 0.5 * np.linalg.norm(fit.starts[0] - best, axis=1).mean()
    )


@pytest.mark.parametrize(
    ("degrees", "zoom", "shift"), [(30, 1, (0, 0)), (0, 0.5, (0, 0)), (0, 1, (-112, 0)), (-15, 2, (0, 0))]
)
def test_the_fit_follows_a_turn_a_zoom_and_a_face_partly_outside(portrait, degrees, zoom, shift):
    image, carry = moved(portrait, degrees, zoom, shift)
    expected = carry(facetool.align_landmarks(portrait).points[0])
    assert np.linalg.norm(facetool.align_landmarks(image).points[0] - expected, axis=1).mean() < 2.5 * zoom


@pytest.mark.parametrize("method", ["aam", "asm", "rlms", "combined"])
def test_a_lost_fit_has_a_low_quality_and_is_finite(astronaut, method):
    for image in astronaut[250:], np.zeros((250, 400, 3), np.uint8):
        fit = facetool.align_landmarks(image, init="box:100,50,220,170", method=method)
        assert np.isfinite(fit.points).all() and 0 <= fit.quality[0] < 0.4


def test_a_face_with_only_a_box_and_no_face_at_all(portrait):
    record = {"source": str(save("a.png", portrait)), "faces": [{"box": [100, 65, 190, 178], "note": 1}]}
    boxed, empty = cli("align-aam", stdin=lines(record, record | {"faces": []})).records
    np.testing.assert_allclose(keypoints_of(boxed["faces"][0]["landmarks"]["points"]), KEYPOINTS, atol=4)
    assert boxed["faces"][0]["note"] == 1 and empty["faces"] == []
    assert facetool.align_landmarks(portrait * 0).points.shape == (0, 68, 2)


def test_exports_and_scores(portrait):
    run = cli("align-aam", save("in/a.png", portrait))
    points = np.array(run.records[0]["faces"][0]["landmarks"]["points"])
    cli("export", "--format", "pts", "-o", "in", stdin=run.out)
    np.testing.assert_allclose(np.loadtxt("in/a.pts", skiprows=3, max_rows=68), points + 1)
    assert "may be its label" in cli("export", "--format", "pts", "-o", "in", stdin=run.out, status=1).err
    (row,) = csv.DictReader(io.StringIO(cli("export", stdin=run.out).out))
    assert [float(row["x_67"]), float(row["y_67"])] == points[67].tolist()
    cli("export", "-o", "a.npz", stdin=run.out)
    np.testing.assert_array_equal(np.load("a.npz")["landmarks"], [points])
    assert cli("export", "a.npz", "--format", "jsonl").records == run.records

    record, span = run.records[0], np.linalg.norm(points[36] - points[45])
    points[48:] += (0, 0.068 * span)
    record["faces"][0]["landmarks"]["points"] = points.tolist()
    Path("in/b.pts").write_bytes(Path("in/a.pts").read_bytes())
    save("in/b.png", portrait * 0)
    (figures,) = cli("eval", "--truth", "in", "--plot", "curve.png", stdin=lines(record)).records
    assert (figures["faces"], figures["missed"], figures["failure_rate"]) == (2, 1, 0.5)
    assert (figures["mean_error"], figures["auc"]) == pytest.approx((0.02, 0.375), abs=1e-4)
    assert [figures["regions"][name]["mean_error"] for name in ("lips", "eyes")] == pytest.approx([0.068, 0], abs=1e-4)
    assert Image.open("curve.png").width > 500


@pytest.mark.parametrize("warp", ["affine", "tps"])
def test_the_shape_normalised_crop_does_not_depend_on_the_pose(portrait, warp):
    points = facetool.align_landmarks(portrait).points[0]
    sheared = np.array([[1.5, 0.3, -60], [-0.2, 1.7, 10]])
    face = {"box": [0, 0, 9, 9], "landmarks": {"points": (points @ sheared[:, :2].T + sheared[:, 2]).tolist()}}
    record = {
        "source": str(save("a.png", cv2.warpAffine(portrait, sheared, (400, 400), flags=cv2.INTER_CUBIC))),
        "faces": [face],
    }
    cli("crop", "--align", "shape", "--warp", warp, "--size", 100, "--margin", 0, "-o", "b.png", stdin=lines(record))
    expected = facetool.normalise_shape(portrait, points, warp=warp, size=100, margin=0)
    assert np.abs(np.array(Image.open("b.png"), float) - expected)[20:75, 20:80].mean() < 3 < expected.std()


def test_a_synthesised_face_is_a_face_with_its_own_landmarks():
    picture, points = facetool.synthesise([1.5, -1], size=200)
    assert np.linalg.norm(facetool.align_landmarks(picture).points[0] - points, axis=1)[17:].mean() < 3
    assert np.abs(points - facetool.synthesise([], size=200)[1]).max() > 3
    cli("modes", "--instance", "1.5,-1", "--size", 200, "-o", "one.png")
    np.testing.assert_array_equal(np.array(Image.open("one.png"))[..., 0], picture)
    cli("modes", "--count", 2, "--size", 40, "-o", "all.png")
    assert Image.open("all.png").size == (200, 80)


@pytest.mark.parametrize("piped", [False, True])
def test_video_starts_from_the_last_fit_and_recovers(portrait, piped):
    random, base = np.random.default_rng(0), facetool.align_landmarks(portrait).points[0]
    steps = [moved(portrait, 0.5 * n, 1, (1.5 * n, 0)) for n in range(16)]
    frames = [
        (image + random.normal(0, 6, image.shape)).clip(0, 255).astype(np.uint8) * (n != 10)
        for n, (image, _) in enumerate(steps)
    ]
    make_clip("a.mp4", frames)

    def fitted(*options):
        records = (
            cli("align-aam", *options, stdin=cli("detect", "a.mp4").out)
            if piped
            else cli("align-aam", "a.mp4", *options)
        ).records
        assert records[10]["faces"] == [] and {face["track"] for record in records for face in record["faces"]} == {1}
        fits = [record["faces"][0]["landmarks"] for record in records if record["faces"]]
        assert [number for number, fit in enumerate(fits) if fit["init"] != "previous"] == [0, 10]
        return np.array([fit["points"] - carry(base) for fit, (_, carry) in zip(fits, steps[:10], strict=False)])

    smooth, raw = fitted(), fitted("--no-smooth")
    assert np.linalg.norm(smooth, axis=2).mean() < 1.5
    assert np.abs(np.diff(smooth, axis=0)).mean() < 0.9 * np.abs(np.diff(raw, axis=0)).mean()


def test_smoothing_keeps_a_blink_and_adds_no_lag():
    times, shape = np.arange(7) / 30, np.exp(1j * np.linspace(0, 6, 68)) * 50
    shapes = shape + 20 * times[:, None]
    shapes[3, 5] += 4j
    np.testing.assert_allclose(smoothed(times, shapes, 3), shapes[3], atol=0.25)


def test_the_bundled_model_on_lfpw(shared):
    faces = shared / "data/landmarks/lfpw/testset"
    (figures,) = cli("eval", faces, "--truth", faces).records
    assert figures["regions"]["inner"]["mean_error"] < 0.04 and figures["missed"] == 0
