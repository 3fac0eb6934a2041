"""Closed-form matting, against SciPy's sparse LU and against composites whose layers are known."""

import shutil
from pathlib import Path

import av
import cv2
import numpy as np
import pytest
import reference
import skimage.data
from conftest import cli, files_in, save
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image
from test_video import make_clip

import facetool
from facetool.matte import closed_form, multigrid
from facetool.nn.unet import Unet, random_unet

Y, X = np.indices((90, 130))
DISTANCE = np.hypot(X - 60, Y - 45)
ALPHA = ((30 - DISTANCE) / 8).clip(0, 1)
FRONT, BACK = np.dstack([200 + 0 * X, 40 + Y, 30 + 0 * X]), np.dstack([20 + 0 * X, 90 + X // 2, 220 + 0 * X])
PHOTO = np.rint(ALPHA[..., None] * FRONT + (1 - ALPHA[..., None]) * BACK).astype(np.uint8)
TRIMAP = np.select([DISTANCE < 18, DISTANCE > 34], [255, 0], 128).astype(np.uint8)


def alpha_of(*options, photo=PHOTO):
    cli("matte", save("photo.png", photo), "--alpha", "alpha.png", *options)
    return np.array(Image.open("alpha.png")) / 255


@pytest.mark.parametrize("solver", ["direct", "multigrid"])
@pytest.mark.parametrize(("radius", "epsilon", "floats"), [(1, 1e-7, False), (2, 1e-4, False), (1, 1e-7, True)])
def test_both_solvers_match_sparse_lu(solver, radius, epsilon, floats):
    image = np.ascontiguousarray(skimage.data.chelsea()[60:160, 120:250])
    image = image / 255 * 0.97 if floats else image
    trimap = np.full(image.shape[:2], 128, np.uint8)
    trimap[40:45, 30:80], trimap[5:90, 110:113] = 255, 0
    found = facetool.estimate_alpha(image, trimap, radius=radius, epsilon=epsilon, solver=solver)
    np.testing.assert_allclose(found, reference.alpha(image, trimap, radius, epsilon), atol=5e-4)


@settings(max_examples=40)
@given(
    st.integers(0, 10**6), st.integers(3, 70), st.integers(3, 70), st.sampled_from([1, 2, 256]), st.floats(0.01, 0.99)
)
def test_any_pattern_of_unknowns_on_flat_colour_graphics_and_noise(seed, height, width, colours, share):
    random = np.random.default_rng(seed)
    image = (random.integers(0, colours, (height, width, 3)) * (255 // max(colours - 1, 1))).astype(np.uint8)
    blobs = cv2.GaussianBlur(random.random((height, width)), (0, 0), random.uniform(0.1, 4))
    trimap = np.where(blobs < np.quantile(blobs, share), 128, random.choice([0, 255], blobs.shape)).astype(np.uint8)
    trimap[0, 0], trimap[-1, -1], trimap[1, 1] = 0, 255, 128
    np.testing.assert_allclose(facetool.estimate_alpha(image, trimap), reference.alpha(image, trimap), atol=1e-3)


def test_the_solver_is_chosen_by_memory_and_never_returns_unconverged(monkeypatch):
    monkeypatch.setattr(closed_form, "_MOST_DIRECT_BYTES", 1000)
    solution = closed_form.solve_alpha(PHOTO, TRIMAP, closed_form.Settings())
    assert solution.solver == "multigrid" and np.abs(solution.alpha - reference.alpha(PHOTO, TRIMAP)).max() < 1e-3
    monkeypatch.setattr(multigrid, "_MOST_ITERATIONS", 2)
    with pytest.raises(facetool.FacetoolError, match="did not converge"):
        facetool.estimate_alpha(PHOTO, TRIMAP)


def test_the_outputs():
    given = save("photo.png", PHOTO), "--trimap", save("trimap.png", TRIMAP)
    run = cli("matte", *given, "-o", "cut.png", "--alpha", "a.png", "--alpha-format", 16, "--save-trimap", "t.png")
    cli("matte", *given, "--alpha", "a.npz", "--jobs", 1)
    exact, cut = np.load("a.npz")["alpha"], np.array(Image.open("cut.png"))
    np.testing.assert_array_equal(exact, facetool.estimate_alpha(PHOTO, TRIMAP))
    np.testing.assert_allclose(np.array(Image.open("a.png")) / 65535, exact, atol=1e-5)
    np.testing.assert_array_equal(Image.open("t.png"), TRIMAP)
    np.testing.assert_array_equal(cut, facetool.cut_out(PHOTO, exact))
    assert not cut[cut[..., 3] == 0].any()  # the background is gone from the file
    mixed = (ALPHA > 0.2) & (ALPHA < 0.8)
    assert np.abs(cut[..., :3] - FRONT)[mixed].mean() < 4 < 40 < np.abs(PHOTO - FRONT)[mixed].mean()  # no halo

    (figures,) = cli("eval", "--truth", save("true.png", (DISTANCE < 26).astype(np.uint8) * 255), stdin=run.out).records
    assert figures["sad"] == pytest.approx(np.abs(exact - (DISTANCE < 26)).sum() / 1000, abs=1e-4)
    assert figures["mse"] == pytest.approx(((exact - (DISTANCE < 26)) ** 2).mean(), abs=1e-5)
    assert figures["gradient"] > 0.01


@pytest.mark.parametrize(
    ("background", "expected"),
    [("#00ff00", (0, 255, 0)), ("0,255,0", (0, 255, 0)), ("wall.png", (9, 9, 9)), ("blur", BACK)],
)
def test_new_backgrounds(background, expected):
    save("wall.png", np.full((20, 50, 3), 9, np.uint8))
    cli(
        "matte",
        save("photo.png", PHOTO),
        "--trimap",
        save("t.png", TRIMAP),
        "-o",
        "new.png",
        "--background",
        background,
    )
    assert (
        np.abs(np.array(Image.open("new.png")) - (ALPHA[..., None] * FRONT + (1 - ALPHA[..., None]) * expected)).mean()
        < 2
    )


def test_trimaps_as_people_save_them():
    clean = alpha_of("--trimap", save("t.png", TRIMAP))
    blue = np.where(TRIMAP[..., None] == 128, (0, 0, 255), TRIMAP[..., None]).astype(np.uint8)
    files = [
        save("t.jpg", TRIMAP, quality=75), save("soft.png", cv2.GaussianBlur(TRIMAP, (0, 0), 0.5)),
        save("blue.png", blue),
        save("light.png", np.where(TRIMAP == 128, 205, TRIMAP)), save("deep.png", TRIMAP.astype(np.uint16) * 257),
    ]  # fmt: skip
    for file in files:
        assert np.abs(alpha_of("--trimap", file) - clean).max() < 0.02, file


def test_scribbles_as_people_save_them():
    photo, layer = PHOTO.copy(), np.zeros((90, 130, 4), np.uint8)
    photo[42:48, 48:54] = 0  # black within the foreground is no stroke
    layer[34:39, 48:72], layer[5:85, 105:110], layer[5:85, 10:15] = 255, (0, 0, 0, 255), (0, 0, 0, 255)
    marked = np.where(layer[..., 3:], layer[..., :3], photo)
    expected = reference.alpha(photo, np.where(layer[..., 3], layer[..., 0], 128))
    for file, tolerance in (
        (save("layer.png", layer), 0.003),
        (save("m.png", marked), 0.003),
        (save("m.jpg", marked, quality=90), 0.05),
    ):
        assert np.abs(alpha_of("--scribbles", file, photo=photo) - expected).max() < tolerance, file


def test_a_rough_mask_is_refined_and_grey_and_transparency_are_kept():
    assert np.abs(alpha_of("--mask", save("m.png", np.hypot(X - 61, Y - 44) < 26), "--band", 8) - ALPHA).max() < 0.05
    trimap = "--trimap", save("t.png", TRIMAP)
    assert np.abs(alpha_of(*trimap, photo=PHOTO[..., 0]) - ALPHA).max() < 0.02
    holed = np.dstack([PHOTO, np.where(DISTANCE < 5, 0, 255).astype(np.uint8)])
    assert np.abs(alpha_of(*trimap, photo=holed) - ALPHA * (DISTANCE >= 5)).max() < 0.05


def test_folders_are_matched_by_name_and_each_fault_is_named():
    trimaps = {
        "a/good": TRIMAP,
        "small": TRIMAP[:50],
        "dark": TRIMAP.clip(0, 128),
        "known": (TRIMAP > 0) * np.uint8(255),
    }
    for name, trimap in trimaps.items():
        save(f"in/{name}.png", PHOTO)
        save(f"trimaps/{name}.bmp", trimap)
    save("in/alone.png", PHOTO)
    run = cli("matte", "in", "--trimap", "trimaps", "--alpha", "out", status=1)
    errors = {record["name"]: record.get("error", "") for record in run.records}
    assert "130×50" in errors["small.png"] and "130×90" in errors["small.png"]
    assert "no foreground" in errors["dark.png"] and "no trimap" in errors["alone.png"]
    assert files_in("out") == ["a/good.png", "known.png"]
    before = Path("trimaps/a/good.bmp").read_bytes()
    shutil.copy("in/known.png", "t.png")
    for wrong in (
        ("--trimap", "trimaps", "--alpha", "trimaps"),
        ("--trimap", "t.png", "--alpha", "t.png"),
        ("-o", "x.jpg"),
        (),
    ):
        cli("matte", "in/known.png", *wrong, status=2)
    assert Path("trimaps/a/good.bmp").read_bytes() == before


def test_a_portrait_needs_no_trimap(portrait):
    save("in/a.png", portrait)
    save("in/b.png", PHOTO)
    person, nobody = cli("matte", "in", "-o", "out", status=1).records
    assert "--trimap" in nobody["error"] and person["matte"]["from"] == "face" and not person["matte"]["unsure"]
    alpha = np.array(Image.open("out/a.png"))[..., 3] / 255
    hair, face, collar, wall = alpha[35:60, 125:165], alpha[90:160, 115:170], alpha[205:, 100:190], alpha[:170, 225:270]
    assert min(hair.mean(), face.mean(), collar.mean()) > 0.97 and wall.mean() < 0.03
    np.testing.assert_allclose(facetool.estimate_alpha(portrait), alpha, atol=0.1)


def test_a_video_gets_a_new_background(portrait):
    make_clip("a.mp4", [portrait * 0, portrait, portrait])
    cli("matte", "a.mp4", "--background", "lime", "-o", "b.mp4")
    with av.open("b.mp4") as video:
        frames = [frame.to_ndarray(format="rgb24") for frame in video.decode(video=0)]
    assert frames[0][..., 1].min() > 240
    assert len(frames) == 3 and np.abs(frames[2][20:150, 235:265] - np.array([0, 255, 0])).mean() < 10


def test_the_unet_gradients_match_finite_differences():
    random = np.random.default_rng(0)
    network, inputs = random_unet(3, random), random.normal(size=(2, 16, 32, 3)).astype(np.float32)
    weights, traces = random.normal(size=(2, 16, 32)).astype(np.float32), []
    Unet(network).forward(inputs, traces)
    for layer, gradient in zip(network, Unet(network).backward(traces, weights), strict=True):
        step, values = 1e-3 * gradient.weights / np.linalg.norm(gradient.weights), []
        for way in 1, -2, 1:
            layer.weights[:] += way * step
            values.append((Unet(network).forward(inputs) * weights).sum(dtype=float))
        assert values[0] - values[1] == pytest.approx(2 * (step * gradient.weights).sum(), rel=0.05)


def test_real_photos_match_sparse_lu(shared):
    folder = shared / "data/matting"
    photo, marked = (facetool.read_image(folder / f"levin/dandelion_clipped{end}.bmp") for end in ("", "_m"))
    trimap = np.where((photo != marked).any(axis=2), 255 * (marked[..., 0] > 127), 128)
    assert np.abs(facetool.estimate_alpha(photo, scribbles=marked) - reference.alpha(photo, trimap)).max() < 1 / 255
    photo, trimap = (facetool.read_image(folder / f"alphamatting/{part}/GT01.png") for part in ("input", "trimap1"))
    assert np.abs(facetool.estimate_alpha(photo, trimap) - reference.alpha(photo, trimap[..., 0])).max() < 1 / 255
