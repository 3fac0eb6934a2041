"""The SIMD schedule and the dense one against plain NumPy."""

import os
import subprocess
import sys

import numpy as np
import pytest
import reference
from hypothesis import given
from hypothesis import strategies as st
from test_nn import rough_network

from facetool.compute import target
from facetool.detect.dense import DenseNets
from facetool.detect.model import ARCHITECTURES, Mtcnn
from facetool.detect.pyramid import Pyramid
from facetool.detect.streaming import StreamingNets
from facetool.detect.suppression import suppress
from facetool.geometry.resample import crops

MODEL = Mtcnn(*(rough_network(name, np.random.default_rng(5)) for name in ARCHITECTURES))
SCHEDULES = {"streaming": StreamingNets(MODEL), "dense": DenseNets(MODEL, np)}


def noise(height, width):
    return np.random.default_rng(height).integers(0, 256, (height, width, 3), np.uint8)


@pytest.mark.parametrize("schedule", SCHEDULES)
@pytest.mark.parametrize(("height", "width", "min_face"), [(20, 20, 20), (37, 420, 20), (700, 25, 20), (31, 45, 7)])
def test_pnet_over_the_pyramid(schedule, height, width, min_face):
    image, pyramid = noise(height, width), Pyramid.of(width, height, min_face, 0.709)
    (cells, outputs), _ = SCHEDULES[schedule].scan([image, image[::-1].copy()], [pyramid] * 2, -1e9)
    levels = [
        reference.forward(MODEL.pnet, reference.resampled(image, (0, 0, width, height), *size)[None])[0]
        for size in pyramid.sizes
    ]
    assert cells.tolist() == [
        [level, *cell] for level, values in enumerate(levels) for cell in np.ndindex(values.shape[:2])
    ]
    np.testing.assert_allclose(outputs, np.vstack([values.reshape(-1, 5) for values in levels]), atol=2e-4)


@pytest.mark.parametrize("schedule", SCHEDULES)
@pytest.mark.parametrize("net", ["rnet", "onet"])
def test_nets_on_crops_within_and_beyond_the_image(schedule, net):
    image, random, side = noise(90, 130), np.random.default_rng(6), ARCHITECTURES[net].side
    corners = random.uniform(-60, 140, (19, 2))
    squares = np.hstack([corners, corners + np.exp(random.uniform(1, 6, (19, 1)))])
    expected = reference.forward(
        getattr(MODEL, net), [reference.resampled(image, square, side, side) for square in squares]
    )
    *_, outputs = SCHEDULES[schedule].classify(net, [noise(9, 9), image, image], [squares[:2], squares[:0], squares])
    np.testing.assert_allclose(outputs, expected[:, 0, 0], atol=2e-4)


def test_training_crops_are_what_the_nets_see():
    image, square = noise(50, 70), np.array([-5.5, 3.2, 44.5, 53.2])
    seen = (crops(image, square[None], 24)[0] - 127.5) / 128
    np.testing.assert_allclose(seen, reference.resampled(image, square, 24, 24), atol=0.51 / 128)


@given(st.integers(0, 2**32), st.integers(0, 60), st.floats(0.05, 0.9), st.booleans())
def test_suppression_is_the_greedy_one(seed, count, most, of_smaller):
    random = np.random.default_rng(seed)
    corners, scores = random.uniform(0, 60, (count, 2)), random.random(count)
    boxes = np.hstack([corners, corners + random.uniform(2, 40, (count, 2))])
    assert suppress(boxes, scores, most, of_smaller=of_smaller).tolist() == reference.suppress(
        boxes, scores, most, of_smaller
    )


@pytest.mark.parametrize(("choice", "lanes"), [("avx2", 8), ("sse", 4)])
def test_narrower_vectors_give_the_same(choice, lanes):
    if lanes >= target.LANES:
        pytest.skip("this CPU has no wider vectors, so the tests above have run these")
    command = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", __file__, "-k", "streaming"]
    done = subprocess.run(command, env=os.environ | {"FACETOOL_SIMD": choice}, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout
