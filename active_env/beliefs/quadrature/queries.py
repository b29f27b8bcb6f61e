"""Compiled questions to a settled mesh. Each is compiled only when an agent first asks it."""

import numpy as np

from active_env._compiled import compiled, kernel
from active_env._compiled.lanes import WIDTH, load, minimum, single, store, total, where_positive
from active_env.arrays import Floats, Ints, Singles
from active_env.beliefs.quadrature.mesh import Mesh, n_nodes, weigh
from active_env.beliefs.quadrature.resolution import importance
from active_env.beliefs.quadrature.signals import ROUGHEST
from active_env.beliefs.quadrature.tiles import NOT_BUILT

_WIDEST_STEP = 1.6  # from node to node, in units of the noise, that a sum over the nodes smooths


@kernel
def node_weights(mesh: Mesh, rows: Ints, out: Singles) -> None:
    """The posterior mass at each node, for all the slots of one row after another."""
    place = 0
    for row in rows:
        weigh(mesh, row)
        for slot in range(mesh.n_slots[row]):
            for node in range(0, out.shape[1], WIDTH):
                store(out, (place, node), load(mesh.weights, (slot, node)) * (1 / mesh.mass[row]))
            place += 1


@kernel
def aliasing(mesh: Mesh, rows: Ints, least: float, out: Singles) -> int:
    """Row × source: roughly the share of the cost that a reading seems to explain but does not.

    It tells one node from the next where the source's signal steps by more than its noise, or
    zigzags. Nodes lighter than `least` count as thinned. See `QuadratureBelief.with_tables`.
    """
    parts, order = len(mesh.moments.parts), mesh.rule.order
    for at, row in enumerate(rows):
        weigh(mesh, row)
        out[at] = 0
        for slot in range(mesh.n_slots[row]):
            mass = share = single(0.0)
            for node in range(0, n_nodes(mesh), WIDTH):
                mass += load(mesh.weights, (slot, node))
                share += load(mesh.weights, (slot, node)) * importance(mesh, slot, node)
            if total(mass) < 1e-4 * mesh.mass[row]:
                continue
            place = mesh.tiles.place[mesh.slots.tile[row, slot]]
            if place == NOT_BUILT:
                return at
            own = total(share) / mesh.mass[row] / (1 + parts)
            thinning = max(1.0, n_nodes(mesh) * least / (2 * own)) ** (1 / parts)
            for source in range(0, out.shape[1], WIDTH):
                step = load(mesh.tables.roughness, (place, 0, source)) * thinning
                error = where_positive(step - _WIDEST_STEP, minimum(step, ROUGHEST), 0.0)
                error += load(mesh.tables.roughness, (place, 1, source))
                error = error * (own * own * thinning / order)
                store(out, (at, source), load(out, (at, source)) + error)
    return len(rows)


@compiled
def invert_cdf(
    polynomials: Floats, start: Floats, width: Floats, first_slot: Ints, levels: Floats
) -> Floats:
    """Where the mass reaches each level, given each slot's mass up to a point of its [−1, 1]."""
    points = np.empty((len(first_slot) - 1, len(levels)))
    for row in range(len(points)):
        slots = np.arange(first_slot[row], first_slot[row + 1])
        slots = slots[polynomials[slots].sum(axis=1) > 0]
        for index in range(len(levels)):
            low, high = 0.0, 1.0
            for _ in range(52):
                middle, mass = (low + high) / 2, 0.0
                for slot in slots:
                    if middle > start[slot]:
                        x, value = min(2 * (middle - start[slot]) / width[slot] - 1, 1.0), 0.0
                        for power in range(polynomials.shape[1] - 1, -1, -1):
                            value = value * x + polynomials[slot, power]
                        mass += value
                low, high = (middle, high) if mass < levels[index] else (low, middle)
            points[row, index] = (low + high) / 2
    return points
