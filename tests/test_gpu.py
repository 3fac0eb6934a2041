"""The gpu back end gives what the cpu one does: on a GPU (`pytest -m gpu`), and everywhere under a stand-in.

Nothing here needs PyAV or third-party data.
"""

import json
import operator
import shutil
import subprocess
import sys
from pathlib import Path

import cv2
import numpy as np
import pytest
import skimage.data
import synthetic
from click.testing import CliRunner
from conftest import cli, lines, save
from test_matte import PHOTO, TRIMAP
from test_nn import rough_network
from test_train_landmarks import leaf, write_set

import facetool
from facetool.align.settings import METHODS
from facetool.cli.main import facetool as command_line
from facetool.compute import backend, cpu
from facetool.compute.tree import moved_to
from facetool.models import registry
from facetool.nn.layers import Layers
from facetool.nn.network import converted
from facetool.reenact.camera import Camera
from facetool.reenact.scene import Person, Sighting
from facetool.reenact.solver import Level, Solver

pytestmark = pytest.mark.xdist_group("gpu")  # the last test compiles what the others have launched
# Serial or small: suppression, a snake's curve, a model's set-up, and the crops of faces that go to disk.
ON_THE_HOST = {"_suppress", "_stiffness", "_advance", "_find_crossing", "_distances", "_normals", "_crop"}
OF_THE_MODEL = {"_nearest", "_blend", "_chain", "_rasterise"}  # warps, subdivision, 68 landmarks, the mask's chart


@pytest.fixture(params=["stand-in", pytest.param("real", marks=pytest.mark.gpu)])
def both(request, monkeypatch):
    """Runs `work(backend)` on the GPU and then on the CPU."""
    pytest.importorskip("cupy", reason="the gpu extra is not installed")
    if request.param == "stand-in":
        import stand_in

        from facetool.compute import gpu

        monkeypatch.setitem(sys.modules, "cupy", stand_in.cupy)
        monkeypatch.setattr(gpu, "launch", stand_in.launch)
    try:
        backend.namespace("gpu")
    except facetool.FacetoolError as error:
        pytest.skip(str(error))

    def run(work):
        on_host, launch = set(), cpu.launch
        with monkeypatch.context() as patch:
            patch.setattr(cpu, "launch", lambda body, *rest: (on_host.add(body.__name__), launch(body, *rest)))
            ours = work("gpu")
        assert on_host <= ON_THE_HOST | OF_THE_MODEL
        return ours, work("cpu")

    return run


def records(*arguments):
    def work(name):
        done = CliRunner().invoke(command_line, [*map(str, arguments), "--backend", name], catch_exceptions=False)
        assert done.exit_code in (0, 1), done.stderr
        return [json.loads(line) for line in done.stdout.splitlines()]

    return work


def of_faces(found, *fields):
    values = [face for record in found for face in record.get("faces", ())]
    for field in fields:
        values = [value[field] for value in values]
    return values


@pytest.fixture
def folder(portrait, pair):
    for name, pixels in ("a", portrait), ("b", pair), ("c", portrait[:9, :9]), ("d", np.rot90(portrait)):
        save(f"in/{name}.png", pixels)
    Path("in/broken.png").write_text("no picture")
    return "in"


def test_detect_in_one_batch(both, folder):
    ours, theirs = both(records("detect", folder, "--quarter-turns"))
    assert [bool(record.get("faces")) for record in ours] == [True, True, False, False, True]
    np.testing.assert_allclose(of_faces(ours, "keypoints"), of_faces(theirs, "keypoints"), atol=0.1)


@pytest.mark.parametrize("variant", ["project-out", "alternating"])
def test_align_in_one_batch(both, folder, variant):
    ours, theirs = (
        of_faces(one, "landmarks", "points") for one in both(records("align-aam", folder, "--variant", variant))
    )
    assert len(ours) >= 3
    np.testing.assert_allclose(ours[:3], theirs[:3], atol=0.3)


@pytest.mark.parametrize("force", ["gvf", "gradient"])
def test_contours(both, force):
    cell, start, pins = skimage.data.cell(), "circle:428,375,80", {"repulsions": [(300, 300, 1)], "termination": 0.1}
    ours, theirs = both(lambda name: facetool.active_contour(cell, start, points=50, force=force, backend=name, **pins))
    np.testing.assert_allclose(ours.points.mean(axis=0), theirs.points.mean(axis=0), atol=0.3)
    assert ours.points.std(axis=0) == pytest.approx(theirs.points.std(axis=0), abs=0.3)
    save("cell.png", cell)
    found = both(records("snake", "cell.png", "--init", start, "--method", "level-set", "--force", force))
    ours, theirs = (cv2.contourArea(np.float32(one[0]["contours"][0]["points"])) for one in found)
    assert ours == pytest.approx(theirs, rel=0.01)


def test_matte(both, portrait):
    ours, theirs = both(lambda name: facetool.estimate_alpha(PHOTO, TRIMAP, backend=name))
    np.testing.assert_allclose(ours, theirs, atol=1e-3)

    def cut_out(name):
        records("matte", save("a.png", portrait), "-o", "out.png")(name)
        return facetool.read_image("out.png").astype(float)

    assert np.abs(np.subtract(*both(cut_out))).mean() < 0.1


def test_track(both, portrait):
    ours, theirs = both(lambda name: facetool.track_face(save("a.png", portrait), backend=name))
    np.testing.assert_allclose(ours.rotations, theirs.rotations, atol=0.01)
    np.testing.assert_allclose(ours.errors, theirs.errors, rtol=0.05)


def test_keyframes_in_one_batch(both):
    model, frames = registry.load("face").model, synthetic.scene(0, count=3, occluder=False).frames
    keys = [Sighting.of(frame, facetool.align_landmarks(frame).points[0].astype(float), 1) for frame in frames]
    person = Person(np.zeros(model.identity.shape[2]), np.zeros(model.albedo.shape[2]), Camera.of(synthetic.SIZE, 600))

    def fitted(name):
        solver = Solver(model, moved_to(backend.namespace(name), model.surface), 600)
        moments = [solver.first_guess(key, person) for key in keys]
        found = solver.solve(keys, person, moments, 3, [Level(1, 4, 1, moving=False), Level(1, 4, 1)]).person
        return np.r_[found.identity, found.albedo]

    np.testing.assert_allclose(*both(fitted), atol=0.05)


def test_reenact(both, portrait):
    track, weights = facetool.track_face(save("a.png", portrait)), {"jawOpen": [0, 0.9], "eyeBlinkLeft": [1, 0]}
    ours, theirs = both(lambda name: [pixels for _, pixels in facetool.reenact_frames(weights, track, backend=name)])
    np.testing.assert_allclose(np.array(ours, int), theirs, atol=2)


def test_gradients(both):
    random = np.random.default_rng(4)
    network, inputs = rough_network("onet", random), random.normal(size=(4, 48, 48, 3)).astype(np.float32)

    def gradient(name):
        xp = backend.namespace(name)
        layers, traces = Layers(converted(network, xp.asarray)), []
        return backend.to_host(layers.backward(traces, layers.forward(xp.asarray(inputs), traces))[0].weights)

    ours, theirs = both(gradient)
    np.testing.assert_allclose(ours, theirs, atol=1e-3 * np.abs(theirs).max())


def test_training_a_detector(both, portrait):
    labels = Path("labels.jsonl")
    labels.write_text(lines(*records("detect", save("a.png", portrait), save("b.png", portrait[:, ::-1]))("cpu")))

    def trained(name):
        records(
            "train", "mtcnn", labels, "--from", "mtcnn", "--samples", "64,64,64", "--learning-rate", 1e-5, "-o", "m.npz"
        )(name)
        return facetool.detect_faces(portrait, model="m.npz", backend=name).keypoints[0]

    np.testing.assert_allclose(*both(trained), atol=1)


def test_training_and_fitting_every_method(both):
    write_set(16)
    image, points = leaf(100)
    start = "regressed:" + ",".join(map(str, np.r_[points.min(axis=0), points.max(axis=0)]))

    def errors(name):
        records("train", "aam", "set", "--steps", 10, "-o", "m.npz")(name)
        fits = (facetool.align_landmarks(image, model="m.npz", init=start, method=m, backend=name) for m in METHODS)
        return [np.linalg.norm(fit.points[0] - points, axis=1).mean() for fit in fits]

    np.testing.assert_allclose(*both(errors), atol=0.5)


def test_a_gpu_that_is_out_of_memory_says_so(both, folder, monkeypatch):
    from facetool.detect.dense import DenseNets

    def too_much(self, images, *rest):
        if any(image.shape[1] > 400 for image in images):
            raise sys.modules["stand_in"].OutOfMemoryError
        return scan(self, images, *rest)

    import stand_in  # noqa: F401

    scan = DenseNets.scan
    monkeypatch.setattr(DenseNets, "scan", too_much)
    (small, large, *_), _ = both(records("detect", folder))
    assert len(small["faces"]) == 1 and "GPU is out of memory" in large["error"] and "--backend cpu" in large["error"]


@pytest.mark.parametrize(
    ("module", "message"),
    [
        ("raise ImportError", "install facetool's 'gpu' extra"),
        ("class cuda:\n class runtime:\n  def getDeviceCount(): raise RuntimeError", "check the NVIDIA driver"),
        ("class cuda:\n class runtime:\n  getDeviceCount = int\ndef ones(_): raise ImportError", "CUDA 13 toolkit"),
    ],
)
def test_what_is_missing_is_named(module, message, portrait):
    Path("cupy.py").write_text(module)
    assert message in cli("detect", save("a.png", portrait), "--backend", "gpu", env={"PYTHONPATH": "."}, status=1).err


def test_the_stand_in_is_as_strict_as_cupy():
    pytest.importorskip("cupy", reason="the gpu extra is not installed")
    from stand_in import cupy

    device, host = cupy.ones(3), np.ones(3)
    for mixing in operator.add, operator.matmul, lambda a, b: np.stack([a, b]), lambda a, b: np.asarray([a, b]):
        for pair in (device, host), (host, device):
            with pytest.raises(TypeError):
                mixing(*pair)
    with pytest.raises(TypeError):
        range(device.argmax())
    assert not hasattr(cupy, "recarray") and not hasattr(device, "ctypes")


def test_the_kernels_that_were_launched_compile_for_sm_90():
    cupy = pytest.importorskip("cupy", reason="the gpu extra is not installed")
    import stand_in
    from cupyx.jit import _compile, _cuda_types

    from facetool.compute import gpu

    if not stand_in.LAUNCHED:
        pytest.skip("the other tests of this file launch the kernels")
    sources = []
    for (body, _), arguments in stand_in.LAUNCHED.items():
        kinds = [
            _cuda_types.CArray(value.dtype, value.ndim, True, True)
            if isinstance(value, np.ndarray)
            else _cuda_types.Scalar(type(value))
            for value in arguments
        ]
        result = _compile.transpile(gpu.entry(body)._func, ["__global__"], "numpy", kinds, _cuda_types.void)
        sources.append(f"namespace kernel{len(sources)} {{\n{result.code}\n}}")
    if not shutil.which("nvcc"):
        pytest.skip("the kernels transpile, but there is no nvcc to compile them")
    headers = "complex.cuh", "carray.cuh", "atomics.cuh", "math_constants.h", "float16.cuh"
    Path("kernels.cu").write_text("".join(f'#include "cupy/{name}"\n' for name in headers) + "\n".join(sources))
    include = Path(cupy.__file__).parent / "_core/include"
    folders = [include, *(include / "cupy/_cccl" / name for name in ("cub", "thrust", "libcudacxx"))]
    flags = "-arch=sm_90", "--cubin", "--std=c++17", "-DCUPY_JIT_MODE", "-DCUPY_JIT_NVCC"
    command = ["nvcc", *flags, *(f"-I{folder}" for folder in folders), "kernels.cu"]
    built = subprocess.run(command, capture_output=True, text=True)
    assert built.returncode == 0, built.stderr[-4000:]
