"""A network's forward pass and its gradients, on either back end.

A convolution, its gradient at the weights and its gradient at the input are all one gathered product.
Between layers the channels are padded with zeros to a multiple of BLOCK.
"""

from functools import cached_property, lru_cache
from typing import Any, NamedTuple

from facetool.compute.backend import Array, namespace_of
from facetool.compute.kernel import empty_on
from facetool.nn.activation import Activated, activate, activation_gradients
from facetool.nn.matmul import BLOCK, tap_offsets, window_offsets
from facetool.nn.network import Layer, Network
from facetool.nn.product import gathered_product


class Trace(NamedTuple):
    """What one layer's gradients need from the forward pass."""

    inputs: Array
    activated: Activated


class Layers:
    """A network laid out for one set of weights, on the back end that they are on."""

    def __init__(self, network: Network) -> None:
        self._layers = [PaddedLayer(layer) for layer in network]
        self._channels = network[-1].channels

    def forward(self, inputs: Array, traces: list[Trace] | None = None) -> Array:
        """The outputs for float32 (samples, rows, columns, channels). `traces` is filled for `backward`."""
        for layer in self._layers:
            activated = layer.forward(inputs)
            if traces is not None:
                traces.append(Trace(inputs, activated))
            inputs = activated.outputs
        return inputs[..., : self._channels]

    def backward(self, traces: list[Trace], at_outputs: Array) -> Network:
        """The gradient at every parameter, in the shape of the network."""
        gradient = _padded(at_outputs, traces[-1].activated.outputs.shape)
        gradients: list[Layer] = []
        for layer, trace in zip(reversed(self._layers), reversed(traces), strict=True):
            at_sums, at_parameters = layer.backward(trace, gradient)
            gradients.insert(0, at_parameters)
            if trace is not traces[0]:
                gradient = layer.input_gradient(at_sums, trace.inputs.shape)
        return tuple(gradients)


class PaddedLayer:
    """One layer, laid out for one set of weights."""

    def __init__(self, layer: Layer) -> None:
        self._layer, self._xp = layer, namespace_of(layer.weights)
        self._size, _, self._inputs, self._outputs = layer.weights.shape
        channels = -(-self._outputs // BLOCK) * BLOCK
        matrix = layer.weights.reshape(-1, self._outputs)
        self._weights = _padded(matrix, (len(matrix), channels))
        self._bias, self._slope = _padded(layer.bias, (channels,)), _padded(layer.slope, (channels,))

    def forward(self, inputs: Array) -> Activated:
        rows, taps = _offsets(self._xp, inputs.shape, self._size, self._inputs)
        sums = gathered_product(inputs, rows, taps, self._weights)
        return activate(sums.reshape(self._sums_shape(inputs)), self._bias, self._slope, self._layer.pool)

    def backward(self, trace: Trace, gradient: Array) -> tuple[Array, Layer]:
        shape, pool, used = self._sums_shape(trace.inputs), self._layer.pool, slice(self._outputs)
        at_sums, at_bias, at_slope = activation_gradients(gradient, trace.activated, self._slope, pool, shape)
        rows, taps = _offsets(self._xp, trace.inputs.shape, self._size, self._inputs)
        at_weights = gathered_product(trace.inputs, taps, rows, at_sums.reshape(len(rows), -1))
        return at_sums, Layer(at_weights[:, used].reshape(self._layer.weights.shape), at_bias[used], at_slope[used])

    def input_gradient(self, at_sums: Array, shape: tuple[int, ...]) -> Array:
        """The full convolution with the weights turned about."""
        if at_sums.shape[1:3] == (1, 1):  # fully connected: the border below would be nearly all of the work
            size, weights = 1, self._transposed.reshape(self._outputs, -1)
        else:
            size, weights, border = self._size, self._turned, self._size - 1
            at_sums = bordered(at_sums, border)
        rows, taps = _offsets(self._xp, at_sums.shape, size, self._outputs)
        return gathered_product(at_sums, rows, taps, weights).reshape(shape)

    @cached_property
    def _transposed(self) -> Array:
        shape = self._outputs, self._size, self._size, -(-self._inputs // BLOCK) * BLOCK
        return _padded(self._layer.weights.transpose(3, 0, 1, 2), shape)

    @cached_property
    def _turned(self) -> Array:
        turned = self._transposed[:, ::-1, ::-1].transpose(1, 2, 0, 3)
        return _padded(turned, turned.shape).reshape(-1, turned.shape[3])

    def _sums_shape(self, inputs: Array) -> tuple[int, ...]:
        samples, height, width, _ = inputs.shape
        return samples, height - self._size + 1, width - self._size + 1, len(self._bias)


def bordered(images: Array, border: int) -> Array:
    """With so many zeros around each image."""
    if not border:
        return images
    samples, height, width, channels = images.shape
    out = empty_on(images, (samples, height + 2 * border, width + 2 * border, channels))
    out[:, :border] = out[:, -border:] = out[:, :, :border] = out[:, :, -border:] = 0
    out[:, border:-border, border:-border] = images
    return out


def _padded(array: Array, shape: tuple[int, ...]) -> Array:
    padded = empty_on(array, shape)
    padded[..., : array.shape[-1]] = array
    padded[..., array.shape[-1] :] = 0
    return padded


@lru_cache(maxsize=64)
def _offsets(xp: Any, shape: tuple[int, ...], size: int, channels: int) -> tuple[Array, Array]:
    return window_offsets(shape, size, xp), xp.asarray(tap_offsets(shape[2], shape[3], size, channels))
