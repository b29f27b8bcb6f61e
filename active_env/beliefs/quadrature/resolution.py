"""Which of an episode's tiles fail to resolve its posterior.

Two tests: the density must have no part in the highest Legendre polynomials, and no gap between
nodes may be able to hide a peak.
"""

import math

import numpy as np

from active_env._compiled import inlined, outlined
from active_env._compiled.lanes import (
    EXP_RANGE,
    WIDTH,
    Lanes,
    any_positive,
    double,
    flat,
    largest,
    load,
    maximum,
    minimum,
    single,
    total,
    where_positive,
)
from active_env.beliefs.quadrature.mesh import WHOLE, Mesh
from active_env.beliefs.quadrature.rule import NODES
from active_env.beliefs.quadrature.tiles import LOWEST_LOG
from active_env.problem.likelihoods.laws import IMPOSSIBLE, OUTSIDE_SLOPE

# A gap is rough if the log-density could rise this far above both its ends. It is refined unless
# even such a peak would hold a negligible share of the mass and of the variance.
_ROUGH = 0.7
# No peak is sought where the log of the prior is this much lower than under the posterior. Readings
# put one there less often than once in 10⁸, and models are often wild there.
_UNLIKELY = 25.0


@inlined
def _reach(far: Lanes, near: Lanes, across: Lanes, mind_cliffs: bool) -> Lanes:
    rise = maximum(near - far, 0.0)
    if not mind_cliffs:
        return rise
    # A step up from what is impossible does not go on, unless it is the slope towards a support.
    both_outside = IMPOSSIBLE / 2 - maximum(near, across)
    towards_support = where_positive(minimum(both_outside, rise - OUTSIDE_SLOPE / 100), rise, 0.0)
    return where_positive(far - IMPOSSIBLE / 2, rise, towards_support)


@inlined
def _hidden_height(mesh: Mesh, slot: int, node: int, axis: int, mind_cliffs: bool) -> Lanes:
    """How high a peak could reach in the rough gaps: where the slopes on both sides would meet."""
    stride, reach = mesh.rule.stride[axis], mesh.rule.reach
    heights, at = flat(mesh.heights), (slot + 1) * mesh.heights.shape[1] + node
    before, left = load(heights, (at - stride,)), load(heights, (at,))
    right, after = load(heights, (at + stride,)), load(heights, (at + 2 * stride,))
    from_left = left + _reach(before, left, right, mind_cliffs) * load(reach, (axis, 0, node))
    from_right = right + _reach(after, right, left, mind_cliffs) * load(reach, (axis, 1, node))
    bound = minimum(
        from_left + load(reach, (axis, 2, node)), from_right + load(reach, (axis, 3, node))
    )
    return where_positive(bound - maximum(left, right) - _ROUGH, bound, LOWEST_LOG)


@inlined
def _importance(mesh: Mesh, slot: int, node: int) -> Lanes:
    """1 + z²: weighing by it tests the mass and the variance at once."""
    importance = single(1.0)
    for part in range(len(mesh.moments.parts)):
        score = load(mesh.scores, (part, slot, node))
        importance += score * score
    return importance


@outlined
def _mean_log_prior(mesh: Mesh, row: int) -> float:
    sums = double(0.0)
    for slot in range(mesh.n_slots[row]):
        for node in range(0, len(mesh.rule.weight), WIDTH):
            log_prior = load(mesh.tiles.log_prior, (mesh.slots.tile[row, slot], node))
            sums += double(load(mesh.weights, (slot, node))) * log_prior
    return float(total(sums) / mesh.mass[row])


@outlined
def _hidden_mass(mesh: Mesh, tile: int, slot: int, axis: int, least_log_prior: float) -> float:
    highest, importance = single(LOWEST_LOG), single(0.0)
    for node in range(0, len(mesh.rule.weight), WIDTH):
        across = tile * mesh.tiles.log_prior.shape[1] + node + mesh.rule.stride[axis]
        log_prior = load(flat(mesh.tiles.log_prior), (across,))
        log_prior = maximum(load(mesh.tiles.log_prior, (tile, node)), log_prior)
        height = _hidden_height(mesh, slot, node, axis, True)
        height = where_positive(single(log_prior - least_log_prior), height, LOWEST_LOG)
        highest = maximum(height, highest)
        importance = maximum(
            where_positive(height + EXP_RANGE, _importance(mesh, slot, node), 0.0), importance
        )
    top = float(largest(highest))
    peak = math.exp(top) if top < 100 else 1e42 * top
    return float(peak * largest(importance) * mesh.tiles.volume[tile] / len(mesh.rule.weight))


@inlined
def mark_unresolved(mesh: Mesh, row: int) -> int:
    """Set `split_axis` from `heights`, `weights` and `scores`, and count the tiles to split."""
    rule, parts = mesh.rule, len(mesh.moments.parts)
    tolerance = rule.tolerance
    if mesh.n_slots[row] > 8 * parts:  # the errors of many tiles add up
        tolerance *= math.sqrt(8 * parts / mesh.n_slots[row])
    count, least_log_prior = 0, np.nan
    for slot in range(mesh.n_slots[row]):
        tile, worst, worst_axis = mesh.slots.tile[row, slot], tolerance * mesh.mass[row], WHOLE
        for axis in range(parts):
            lower = higher = single(0.0)
            hidden = single(LOWEST_LOG)
            for node in range(0, NODES[parts - 1], WIDTH):
                weight = load(mesh.weights, (slot, node)) * _importance(mesh, slot, node)
                lower += weight * load(rule.null, (axis, 0, node))
                higher += weight * load(rule.null, (axis, 1, node))
                hidden = maximum(_hidden_height(mesh, slot, node, axis, False), hidden)
            error = abs(total(lower)) + abs(total(higher))
            if any_positive(hidden + EXP_RANGE):
                if np.isnan(least_log_prior):
                    least_log_prior = _mean_log_prior(mesh, row) - _UNLIKELY
                mass = _hidden_mass(mesh, tile, slot, axis, least_log_prior)
                error += mass * tolerance / rule.negligible
            if error > worst and mesh.tiles.can_split[tile, axis]:
                worst, worst_axis = error, axis
        mesh.slots.split_axis[row, slot] = worst_axis
        count += worst_axis != WHOLE
    return count
