"""The 3D model, its rendering and Jacobians, and tracking against scenes whose parameters are known."""

import csv
import io
import json
import struct
from dataclasses import replace
from pathlib import Path

import h5py
import numpy as np
import pytest
import scipy.io
import synthetic
from conftest import cli, save
from PIL import Image
from scipy.spatial.transform import Rotation
from test_video import make_clip

import facetool
from facetool.io.mesh import read_obj
from facetool.models import registry
from facetool.pipeline.tracks import read_track
from facetool.reenact.camera import Camera, angles_of, rotation_of
from facetool.reenact.energy import LandmarkTerm, colour_term, landmark_candidates
from facetool.reenact.linear import blended
from facetool.reenact.mesh import subdivision
from facetool.reenact.raster import rasterised
from facetool.reenact.scene import Moment, Person


@pytest.fixture(scope="module")
def model():
    return registry.load("face").model


@pytest.fixture(scope="module")
def scene():
    return synthetic.scene(1)


def test_the_rasteriser_matches_ray_casting():
    random, camera = np.random.default_rng(0), Camera.of((30, 20), 25)
    points, triangles = (
        random.uniform((-60, -40, -150), (60, 40, -40), (36, 3)).astype(np.float32),
        np.arange(36, dtype=np.int32).reshape(-1, 3),
    )
    raster = rasterised(camera.project(points), triangles, (30, 20))
    y, x = np.indices((20, 30)).reshape(2, -1)
    rays = np.column_stack([x - 14.5, 9.5 - y, np.full(600, -25)]) / 25
    weights = np.linalg.solve(points[triangles].mT[:, None], rays[..., None])[..., 0]  # a ray as a sum of the corners
    hit = (weights >= 0).all(axis=2) & (np.linalg.det(points[triangles]) < 0)[:, None]
    nearness = np.where(hit, weights.sum(axis=2), 0).max(axis=0)
    np.testing.assert_allclose(raster.nearness.ravel(), nearness, atol=1e-6)
    np.testing.assert_allclose(
        blended(points, raster.vertices, raster.weights), rays[nearness > 0] / nearness[nearness > 0, None], atol=0.01
    )


def test_subdivision_is_loops():
    corners = np.float32([(1, 1, 1), (1, -1, -1), (-1, 1, -1), (-1, -1, 1)])
    finer = subdivision(np.array([(0, 1, 2), (0, 2, 3), (0, 3, 1), (1, 3, 2)]), 4)
    points = blended(corners, finer.vertices, finer.weights)
    np.testing.assert_allclose(points[:4], corners / 2)
    np.testing.assert_allclose(np.sort(abs(points[4:])), [(0, 0, 0.5)] * 6, atol=1e-7)
    assert len(finer.triangles) == 16 and (np.linalg.det(points[finer.triangles]) > 0).all()


def test_rotations_match_scipy():
    turn = Rotation.from_euler("YXZ", (30, -20, 10), degrees=True)
    np.testing.assert_allclose(rotation_of(turn.as_rotvec()), turn.as_matrix())
    np.testing.assert_allclose(angles_of(turn.as_matrix()), (30, -20, 10))


@pytest.mark.parametrize("term", ["colour", "landmarks"])
def test_the_jacobians_match_finite_differences(model, term):
    random = np.random.default_rng(0)
    person = Person(random.normal(size=80), random.normal(size=80), Camera.of((200, 200), 400))
    moment = Moment(
        rotation_of(np.array([0.1, 0.3, -0.1])),
        np.array([5, -8, -500.0]),
        random.uniform(0, 0.2, 52),
        random.normal(0.3, 0.2, (9, 3)),
    )
    y, x = np.indices((200, 200), np.float32) / 200
    image = np.dstack([x * y, x - y, 2 * y])
    points = model.surface.at(model.triangles[::150].copy(), np.full(model.triangles[::150].shape, 1 / 3, np.float32))
    marks = LandmarkTerm.of(
        landmark_candidates(model.surface, model.landmark_candidates), random.uniform(50, 150, (68, 2)), 0.9
    )

    def linearised(change):
        turn, shift, zoom, identity, expression, albedo, lighting = np.split(change, np.cumsum([3, 3, 1, 80, 52, 80]))
        camera = replace(person.camera, focal=400 * np.exp(zoom[0]))
        other = Person(person.identity + identity, person.albedo + albedo, camera)
        translation = (moment.translation + shift) * (1, 1, np.exp(zoom[0]))
        moved = Moment(
            rotation_of(turn) @ moment.rotation,
            translation,
            moment.expression + expression,
            moment.lighting + lighting.reshape(9, 3),
        )
        return (
            colour_term(points, image, camera, other, moved, moving=True)
            if term == "colour"
            else marks(camera, other, moved)
        )

    jacobian = linearised(np.zeros(246)).jacobian
    for first, end, size in (
        (0, 3, 1e-3),
        (3, 6, 0.3),
        (6, 7, 0.02),
        (7, 87, 0.005),
        (87, 139, 1e-3),
        (139, 219, 0.1),
        (219, 246, 0.1),
    ):
        change = np.zeros(246)
        change[first:end] = size * random.normal(size=end - first)
        measured = (linearised(change).residuals - linearised(-change).residuals) / 2
        assert (
            np.quantile(abs(jacobian @ change[: jacobian.shape[2]] - measured), 0.9) <= 0.02 * abs(measured).mean()
        ), first


def test_a_rendered_scene_is_recovered(scene):
    clip = make_clip("a.mp4", scene.frames)
    run = cli("track", clip, "--focal", synthetic.FOCAL, "-o", "a.npz")
    track = read_track(Path("a.npz"))
    angle, distance = synthetic.errors(scene, track)
    assert angle < 1 and distance < 1.5
    assert track.errors.mean() < 0.75 * facetool.track_face(clip, focal=synthetic.FOCAL, dense=False).errors.mean()

    table = cli("export", stdin=run.out).out
    assert table == cli("export", "a.npz").out
    rows = list(csv.DictReader(io.StringIO(table)))
    np.testing.assert_allclose([float(row["time"]) for row in rows], np.arange(36) / 25)
    np.testing.assert_allclose(
        [float(row["yaw"]) for row in rows], scene.rotations.as_euler("YXZ", degrees=True)[:, 0], atol=2.5
    )
    for name in "jawOpen", "eyeBlinkLeft", "mouthSmileRight", "browInnerUp":
        assert np.corrcoef([float(row[name]) for row in rows], scene.expressions[name])[0, 1] > 0.9, name

    cli("draw", "a.npz", "--textured", "--stride", 35, "-o", "drawn")
    difference = np.abs(np.array(Image.open("drawn/a-f000035.png"), float) - scene.frames[35])[150:220, 230:270]
    assert 1 < difference.mean() < 6
    cli("track", clip, "--focal", synthetic.FOCAL, "-o", "again.npz", "--jobs", 1)
    make_clip("a.mp4", scene.frames[::-1])
    assert "another clip" in cli("draw", "a.npz", "--end", 0.01, "-o", "b.png", status=1).err
    assert Path("again.npz").read_bytes() == Path("a.npz").read_bytes()


def test_gaps_cuts_and_occlusions_are_marked(scene):
    frames = [frame.copy() for frame in scene.frames[:14]]
    frames[0][:] = frames[4][:] = 0
    frames[7][205:250, 190:290] = 30, 60, 200
    frames[10:] = [np.roll(frame, 110, axis=1) for frame in frames[10:]]
    run = cli("track", make_clip("a.mp4", frames), "-o", "a.npz")
    states = {
        number: record["capture"]["state"]
        for number, record in enumerate(run.records)
        if record["capture"]["state"] != "tracked"
    }
    assert states == {0: "no face", 4: "no face", 5: "after a cut", 7: "occluded", 10: "after a cut"}
    track = read_track(Path("a.npz"))
    assert track.quality[7] < 0.7 < track.quality[8] and track.errors[13] < 2 * track.errors[2] and "no face" in run.err


def test_a_photo_gives_a_mesh(portrait, model):
    (record,) = cli("track", save("a.png", portrait), "-o", "a.npz", "--mesh", "a.obj").records
    assert abs(record["faces"][0]["pose"]["yaw"]) < 10 and record["faces"][0]["expression"]["mouthSmileLeft"] > 0.15
    vertices, triangles = read_obj(Path("a.obj"))
    np.testing.assert_allclose(vertices, model.mean + model.identity @ np.load("a.npz")["identity"], atol=0.001)
    np.testing.assert_array_equal(triangles, model.triangles)
    cli("track", "a.png", "-o", "a.npz", "--mesh", "a.glb")
    data = Path("a.glb").read_bytes()
    magic, version, length, text_length = struct.unpack_from("<4sIII", data)
    assert (magic, version, length) == (b"glTF", 2, len(data))
    assert json.loads(data[20 : 20 + text_length])["accessors"][0]["count"] == len(vertices)
    np.testing.assert_allclose(
        np.frombuffer(data, "<f4", vertices.size, 28 + text_length), vertices.ravel() / 1000, atol=1e-5
    )


def test_bad_input(portrait):
    assert "no face to track" in cli("track", make_clip("blank.mp4", [portrait * 0] * 3), "-o", "a.npz", status=1).err
    whole = Path(make_clip("a.mp4", [np.roll(portrait, shift, axis=1) for shift in range(30)])).read_bytes()
    Path("cut.mp4").write_bytes(whole[: len(whole) * 3 // 4])
    assert "cut off" in cli("track", "cut.mp4", "-o", "a.npz", status=1).err
    assert "one video" in cli("track", save("a.png", portrait), save("b.png", portrait), "-o", "a.npz", status=2).err
    arrays = dict(np.load(registry.BUNDLED / "face.npz"))
    for name, cause in ("expression", "not of the same vertices"), ("parts", "parts has the shape"):
        np.savez("bad.npz", **arrays | {name: arrays[name][1:]})
        assert cause in cli("track", "a.png", "--model", "bad.npz", "-o", "a.npz", status=1).err
    assert not Path("a.npz").exists()


def test_the_basel_formats(model, portrait):
    """On files that hold our own model in their layouts."""
    parts = {
        "shape": (model.mean, model.identity),
        "expression": (0 * model.mean, model.expression / 4),
        "color": (model.albedo_mean, model.albedo),
    }
    with h5py.File("basel.h5", "w") as file:
        for name, (mean, modes) in parts.items():
            lengths = np.linalg.norm(modes, axis=(0, 1)) + 1e-9
            file[f"{name}/model/mean"], file[f"{name}/model/pcaVariance"] = mean.ravel(), lengths**2
            file[f"{name}/model/pcaBasis"] = (modes / lengths).reshape(mean.size, -1)
        file["shape/representer/cells"] = model.triangles.T
    flat = {name: modes.reshape(model.mean.size, -1) for name, (_, modes) in parts.items()}
    front = {"meanshape": model.mean.ravel() / 100, "idBase": flat["shape"] / 100, "exBase": flat["expression"] / 100}
    front |= {"meantex": model.albedo_mean.ravel() * 255, "texBase": flat["color"] * 255}
    scipy.io.savemat("front.mat", front | {"tri": model.triangles + 1.0, "keypoints": model.landmarks + 1})
    for name in "basel.h5", "front.mat":
        cli("models", "import", name, "--name", "other", "--force")
        other = registry.load("face", "other").model
        np.testing.assert_allclose(other.identity, model.identity, atol=1e-4)
        assert np.linalg.norm(other.mean[other.landmarks] - model.mean[model.landmarks], axis=1)[17:].mean() < 3
    cli("track", save("a.png", portrait), "--model", "other", "-o", "a.npz")
    assert "digest" in cli("draw", "a.npz", "--face-model", "face", "-o", "b.png", status=1).err


def test_ict_has_no_albedo_and_takes_it_from_the_clip(shared):
    track = facetool.track_face(
        shared / "data/video/grid_bbaf2n.mpg", model=shared / "models/ict/ict_facekit_packed.npz"
    )
    assert (
        len(track.albedo) == 0
        and track.errors.mean() < 0.03
        and np.ptp(track.expressions[:, list(track.expression_names).index("jawOpen")]) > 0.05
    )
