"""A quantity of the surface that is linear in some coefficients, and the kernels that read it between the vertices."""

from dataclasses import dataclass

import numpy as np

from facetool.compute.backend import Array, namespace_of
from facetool.compute.kernel import brief_kernel
from facetool.compute.tree import shaped


@dataclass(frozen=True, eq=False)
class Linear:
    mean: Array = shaped("points 3")
    modes: Array = shaped("points 3 modes")

    @classmethod
    def constant(cls, values: Array) -> "Linear":
        return cls(values, namespace_of(values).zeros((len(values), 3, 0), np.float32))

    def __call__(self, coefficients: Array) -> Array:
        weights = namespace_of(self.mean).asarray(coefficients, np.float32)
        modes = self.modes.reshape(*self.mean.shape[:-2], 3 * self.mean.shape[-2], weights.shape[-1])
        return self.mean + (modes @ weights[..., None]).reshape(self.mean.shape)

    def at(self, vertices: Array, weights: Array) -> "Linear":
        return Linear(blended(self.mean, vertices, weights), blended(self.modes, vertices, weights))

    def given(self, first: Array) -> "Linear":
        """With its first coefficients fixed."""
        whole = np.concatenate([first, np.zeros(self.modes.shape[2] - len(first))])
        return Linear(self(whole), namespace_of(self.mean).ascontiguousarray(self.modes[..., len(first) :]))

    def add_derivatives(self, outer: Array, out: Array, first: int) -> None:
        """The chain rule: add (points, rows, 3) × the modes to `out`'s columns from `first` on."""
        outer, count = namespace_of(outer).ascontiguousarray(outer, np.float32), self.mean.size // 3
        outer, modes, out = (part.reshape(count, *part.shape[-2:]) for part in (outer, self.modes, out))
        _chain(count, outer, modes, first, out)


def blended(values: Array, vertices: Array, weights: Array) -> Array:
    """For each row of vertices and weights, the weighted sum of their float32 values."""
    *points, corners = vertices.shape
    vertices, weights = vertices.reshape(-1, corners), weights.reshape(-1, corners)
    out = namespace_of(values).zeros((len(vertices), values[0].size), np.float32)
    _blend(len(vertices), values.reshape(len(values), out.shape[1]), vertices, weights, out)
    return out.reshape(*points, *values.shape[1:])


@brief_kernel
def _blend(job: int, values: Array, vertices: Array, weights: Array, out: Array) -> None:
    for corner in range(vertices.shape[1]):
        vertex, weight = vertices[job, corner], weights[job, corner]
        if weight != 0:
            for index in range(out.shape[1]):
                out[job, index] += weight * values[vertex, index]


@brief_kernel
def _chain(job: int, outer: Array, modes: Array, first: int, out: Array) -> None:
    for row in range(outer.shape[1]):
        x, y, z = outer[job, row, 0], outer[job, row, 1], outer[job, row, 2]
        for mode in range(modes.shape[2]):
            out[job, row, first + mode] += x * modes[job, 0, mode] + y * modes[job, 1, mode] + z * modes[job, 2, mode]
