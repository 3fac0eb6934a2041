from dataclasses import replace

import numpy as np
import pytest
import reference

from facetool.detect.model import ARCHITECTURES
from facetool.nn import soap
from facetool.nn.layers import Layers
from facetool.nn.network import Layer, random_network


def rough_network(name, random):
    """With biases, and with slopes of both signs."""
    network = random_network(ARCHITECTURES[name].layers, 3, random)
    noise = lambda layer: random.normal(0, 0.3, layer.channels).astype(np.float32)  # noqa: E731
    slopes = [*map(noise, network[:-1]), network[-1].slope]
    return tuple(
        Layer(layer.weights, noise(layer), slope, layer.pool) for layer, slope in zip(network, slopes, strict=True)
    )


@pytest.mark.parametrize("name", ARCHITECTURES)
def test_gradients_match_finite_differences(name):
    random = np.random.default_rng(1)
    network, side = rough_network(name, random), ARCHITECTURES[name].side
    inputs = random.normal(size=(3, side, side, 3)).astype(np.float32)
    layers, traces = Layers(network), []
    outputs = layers.forward(inputs, traces)
    np.testing.assert_allclose(outputs, reference.forward(network, inputs), atol=1e-4)

    at_outputs = random.normal(size=outputs.shape).astype(np.float32)
    gradients = layers.backward(traces, at_outputs)
    for index, layer in enumerate(network):
        for part in ("weights", "bias", "slope"):
            direction = random.normal(size=getattr(layer, part).shape)
            losses = []
            for step in (1e-8, -1e-8):
                moved = replace(layer, **{part: getattr(layer, part) + step * direction})
                losses.append(
                    (reference.forward((*network[:index], moved, *network[index + 1 :]), inputs) * at_outputs).sum()
                )
            expected = (losses[0] - losses[1]) / 2e-8
            assert (getattr(gradients[index], part) * direction).sum() == pytest.approx(expected, rel=2e-3, abs=1e-4)


def test_a_larger_input_gives_a_map_of_outputs():
    random = np.random.default_rng(2)
    network, inputs = rough_network("pnet", random), random.normal(size=(2, 23, 37, 3)).astype(np.float32)
    np.testing.assert_allclose(Layers(network).forward(inputs), reference.forward(network, inputs), atol=1e-4)


def test_soap_beats_adam_on_an_ill_conditioned_regression(monkeypatch):
    def error_left():
        random = np.random.default_rng(3)
        mixing = np.linalg.qr(random.normal(size=(20, 20)))[0] * np.logspace(0, -2, 20)
        truth, network = random.normal(size=(20, 4)), random_network([(1, 4, 0)], 20, random)
        states = soap.initial_states(network)
        for number in range(1, 1201):
            inputs = (random.normal(size=(64, 20)) @ mixing.T).astype(np.float32)
            errors = (inputs @ (network[0].weights[0, 0] - truth) + network[0].bias).astype(np.float32)
            gradient = Layer((inputs.T @ errors)[None, None], errors.sum(axis=0), np.zeros(4, np.float32))
            network = soap.step(network, (gradient,), states, number, 0.1 * (1 - number / 1200))
        return np.abs(network[0].weights[0, 0] - truth).mean()

    rotated = error_left()
    monkeypatch.setattr(soap, "_LONGEST_ROTATED", 0)  # which leaves Adam
    assert rotated < min(0.1, error_left() / 3)
