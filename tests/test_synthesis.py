"""The parts of reenactment, against plain references."""

import itertools

import numpy as np
import pytest
from scipy.interpolate import CubicHermiteSpline

from facetool.models import registry
from facetool.reenact.face_model import SKIN
from facetool.reenact.synthesis import mouths, painting
from facetool.reenact.synthesis.mask import Mask
from facetool.reenact.synthesis.painting import Patch, grid_triangles, paint
from facetool.reenact.synthesis.performance import Performer
from facetool.reenact.synthesis.transfer import transfer_matrix


@pytest.fixture(scope="module")
def people():
    model, random = registry.load("face").model, np.random.default_rng(0)
    return [Performer.of(model, random.normal(size=model.identity.shape[2]).astype("f")) for _ in range(2)]


def weights(performer, **units):
    return np.array([units.get(name, 0) for name in performer.model.expression_names], "f")


def test_transfer_is_the_least_squares_match_of_deformation_gradients(people):
    (source, target), model = people, people[0].model
    change = weights(source, jawOpen=0.3, mouthSmileLeft=0.5, browInnerUp=0.4)
    triangles = model.triangles[(model.parts[model.triangles] == SKIN).all(axis=1)]

    def frames(points):
        a, b = (points[triangles[:, k]] - points[triangles[:, 0]] for k in (1, 2))
        return np.stack([a, b, np.cross(a, b) / np.linalg.norm(np.cross(a, b), axis=1, keepdims=True)], axis=2)

    rest, goal = (model.mean + model.identity @ who.identity for who in people)
    gradients = frames(rest + model.expression @ change) @ np.linalg.inv(frames(rest))
    edges = np.stack([model.expression[triangles[:, k]] - model.expression[triangles[:, 0]] for k in (1, 2)], axis=2)
    wanted = (gradients @ frames(goal) - frames(goal))[..., :2]
    exact = np.linalg.lstsq(edges.reshape(-1, len(change)), wanted.ravel(), rcond=1e-2)[0]
    ours = transfer_matrix(source, 0 * change, target, 0 * change) @ change
    error, copying = (np.linalg.norm(edges @ (one - exact)) for one in (ours, change))
    assert error < 0.4 * copying
    assert transfer_matrix(source, change, source, change) == pytest.approx(np.eye(len(change)), abs=1e-4)


def test_neutral_comes_from_the_whole_clip_and_not_its_first_frame(people):
    performer = people[0]
    clip = [weights(performer, jawOpen=0.6, eyeBlinkLeft=1, eyeBlinkRight=1)] * 3
    clip += [weights(performer, jawOpen=0.3 * (n % 3), browInnerUp=0.2) for n in range(30)]
    rest = performer.neutral(performer.plain(np.array(clip)))
    assert rest[: performer.units] == pytest.approx(weights(performer, browInnerUp=0.2), abs=1e-6)


def test_the_masks_edges_follow_the_lips_and_the_lids(people):
    mask = Mask.of(people[0])
    edges = {
        frozenset(pair)
        for triangle in mask.triangles.tolist()
        for pair in zip(triangle, np.roll(triangle, 1), strict=True)
    }
    for line in (line for opening in (mask.mouth, *mask.eyes) for line in opening):
        assert all(frozenset(pair) in edges for pair in itertools.pairwise(line))
    assert sum(mask.regions.values()) == pytest.approx(1)


@pytest.mark.parametrize("tiled", [False, True])
def test_painting_is_catmull_rom_sampling_and_covers_each_pixel_once(tiled, monkeypatch):
    monkeypatch.setattr(painting, "on_gpu", lambda array: tiled)
    random = np.random.default_rng(0)
    texture, canvas = random.integers(60, 200, (30, 40, 3), np.uint8), np.full((20, 21, 3), 100, np.uint8)
    points = np.dstack(np.meshgrid(*[np.linspace(-3, 24, 6)] * 2)).reshape(-1, 2) + random.uniform(-1, 1, (36, 2))
    origin, triangles = np.zeros(2), np.tile(grid_triangles(6, 6), (2, 1))
    paint(Patch(canvas, origin), points, Patch(texture, origin), points + np.array([5.25, 3.5]), triangles, 0.5, 1.2)
    expected = texture.astype(float)
    for axis, places in (0, np.arange(20) + 3.5), (1, np.arange(21) + 5.25):
        slopes = np.gradient(expected, axis=axis)
        expected = CubicHermiteSpline(range(expected.shape[axis]), expected, slopes, axis)(places)
    assert np.abs(canvas - (50 + 0.6 * expected)).max() < 0.51


def test_retrieval_passes_through_an_in_between_frame_and_settles():
    line = np.linspace(0, 2, 41)[:, None] * np.ones(3)
    distances = np.abs(line[:, 0] - line[:, :1])
    bank = mouths.Mouths([None] * 41, line, *mouths.clusters(line, mouths.CLUSTERS), 0 * distances, distances**2)
    assert len(bank.centres) == 10
    first = bank.retrieve(line[10], None)
    assert first[10] == 1
    later = bank.retrieve(line[18], first)
    assert set(np.flatnonzero(later)) == {10, 14, 18}
    for _ in range(8):
        later = bank.retrieve(line[18], later)
    assert later[18] > 0.9
