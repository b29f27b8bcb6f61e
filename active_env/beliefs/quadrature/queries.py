"""Compiled questions to a settled mesh. Each is compiled only when an agent first asks it."""

import numpy as np

from active_env._compiled import compiled, kernel
from active_env._compiled.lanes import WIDTH, load, store
from active_env.arrays import Floats, Ints, Singles
from active_env.beliefs.quadrature.mesh import Mesh, weigh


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


@compiled
def invert_cdf(
    polynomials: Floats, start: Floats, width: Floats, first_slot: Ints, levels: Floats
) -> Floats:
    """Where the mass reaches each level, given each slot's mass up to a point of its [−1, 1]."""
    points = np.empty((len(first_slot) - 1, len(levels)))
    for row in range(len(points)):
        for index in range(len(levels)):
            low, high = 0.0, 1.0
            for _ in range(52):
                middle, mass = (low + high) / 2, 0.0
                for slot in range(first_slot[row], first_slot[row + 1]):
                    if middle > start[slot]:
                        x, value = min(2 * (middle - start[slot]) / width[slot] - 1, 1.0), 0.0
                        for power in range(polynomials.shape[1] - 1, -1, -1):
                            value = value * x + polynomials[slot, power]
                        mass += value
                low, high = (middle, high) if mass < levels[index] else (low, middle)
            points[row, index] = (low + high) / 2
    return points
