"""Sub-space deformation transfer (Thies et al. 2016, section 8): the source's look as a look of the target."""

from dataclasses import dataclass

import numpy as np

from facetool.compute.backend import Array
from facetool.reenact.face_model import SKIN
from facetool.reenact.synthesis.performance import MOUTH, Performer

_RIDGE = 1e-4  # of the mean squared unit, which settles units that the skin cannot tell apart
_USUAL_LIDS = 8.0  # millimetres between open lids
_OPENNESS = (0.3, 1, 1.3), (0, 1, 1.5)  # as fitted and as it is: a fit falls short of closed lids and of wide ones


def transfer_matrix(source: Performer, source_rest: Array, target: Performer, target_rest: Array) -> Array:
    """From a change of the source's weights to that of the target's which deforms each triangle most alike.

    A triangle's deformation gradient takes its two edges and its normal at rest to the deformed ones. It is linear in
    the weights but for the normal, which is taken to first order, so the least-squares solution is one matrix.
    """
    model = target.model
    triangles = model.triangles[(model.parts[model.triangles] == SKIN).all(axis=1)]
    triangles = triangles[:: max(len(triangles) // 3000, 1)]

    def edges(values: Array) -> Array:
        return np.moveaxis(values[triangles[:, 1:]] - values[triangles[:, :1]], 1, -1).astype(float)

    from_edges, to_edges = (
        edges(model.mean + model.identity @ who.identity + model.expression @ rest[: who.units])
        for who, rest in ((source, source_rest), (target, target_rest))
    )
    moves = edges(model.expression)  # (triangles, 3, units, 2)
    normal = np.cross(from_edges[..., 0], from_edges[..., 1])
    normal /= np.linalg.norm(normal, axis=1, keepdims=True) + 1e-12
    duals = np.linalg.solve(from_edges.mT @ from_edges + 1e-9 * np.eye(2), from_edges.mT)
    turns = -duals.mT @ np.einsum("tk,tkue->teu", normal, moves)
    wanted = moves @ (duals @ to_edges)[:, None] + turns[..., None] * (normal[:, None] @ to_edges)[:, None]
    basis, goals = (np.moveaxis(part, 2, -1).reshape(-1, target.units) for part in (moves, wanted))
    gram = basis.T @ basis
    ridge = _RIDGE * gram.diagonal().mean() * np.eye(target.units)
    return np.linalg.solve(gram + ridge, basis.T @ goals + ridge)


@dataclass(frozen=True, eq=False)
class Transfer:
    source: Performer
    target: Performer
    target_rest: Array
    matrix: Array
    strength: float

    @classmethod
    def of(
        cls, source: Performer, source_rest: Array, target: Performer, target_rest: Array, strength: float
    ) -> "Transfer":
        return cls(source, target, target_rest, transfer_matrix(source, source_rest, target, target_rest), strength)

    def __call__(self, look: Array, source_rest: Array) -> Array:
        """The target's look for the source's."""
        source, target, change = self.source, self.target, self.strength * (look - source_rest)
        new = self.target_rest.copy()
        new[: target.units] += self.matrix @ change[: source.units]
        rises = source.offsets(change)[:, 1]  # sideways, the offsets say more of the pose than of the look
        rises[MOUTH] -= rises[MOUTH].mean()
        target.offsets(new)[:, 1] += rises
        # Lips and lids that meet in the source meet in the target, whatever their shapes.
        (lips, lids), (rest_lips, rest_lids) = source.gaps(look), source.gaps(source_rest)
        rest_lids = np.maximum(rest_lids, 0.5 * _USUAL_LIDS)
        openness = 1 + self.strength * (lids / rest_lids - 1)
        openness = np.interp(openness, *_OPENNESS)
        lips = self.strength * (lips - rest_lips).clip(0)
        return target.with_gaps(new, lips, openness * target.gaps(self.target_rest)[1].clip(0))
