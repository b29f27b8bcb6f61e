"""Every way to spread at most `budget` readings over cells, and backward induction over them.

A cell is one outcome of one source. States are numbered in the dictionary order of their counts,
so a reading always leads to a higher number.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy import special

from active_env._compiled import inlined, kernel
from active_env.arrays import Bools, Floats, Ints


class Lattice(NamedTuple):
    budget: int
    size: int
    # By cell:
    source: Ints
    after: Ints  # the first cell that is still open after a reading in this one
    # [cell, b]: the states of the later cells, summed over the budgets 0…b. With b readings left,
    # a count of n in this cell adds `skipped[cell, b] − skipped[cell, b − n]` to a state's number.
    skipped: Ints


def count_states(outcomes: Ints, once: Bools, budgets: list[int] | Ints) -> Floats:
    """The size of the lattice for each budget, without building it."""
    choices = np.zeros(min(max(budgets), once.sum()) + 1)  # by the number of once sources used
    choices[0] = 1
    with np.errstate(all="ignore"):
        for count in outcomes[once]:
            choices[1:] += count * choices[:-1]
        free = outcomes[~once].sum()
        left = np.array(budgets)[:, None] - np.arange(len(choices))
        states = np.where(left >= 0, choices * special.comb(left + free, free), 0)
        return np.asarray(states.sum(axis=1))


def new_lattice(source: Ints, once: Bools, budget: int) -> Lattice:
    """`source` gives each cell's source, in rising order."""
    cells = np.arange(len(source))
    after = np.where(once[source], np.searchsorted(source, source, side="right"), cells)
    ways = np.ones((len(cells) + 1, budget + 1), np.int64)  # from this cell on, by budget
    for cell in cells[::-1]:
        if after[cell] == cell:
            ways[cell] = ways[cell + 1].cumsum()
        else:
            ways[cell, 1:] = ways[cell + 1, 1:] + ways[after[cell], :-1]
    return Lattice(budget, int(ways[0, -1]), source.copy(), after, ways[1:].cumsum(axis=1))


def blocks(lattice: Lattice, size: int) -> Iterator[tuple[int, Ints]]:
    """All states' counts, a block at a time from the last, each with its first state's number."""
    counts = np.zeros(len(lattice.source), np.int32)
    for end in range(lattice.size, 0, -size):
        block = np.empty((min(size, end), len(counts)), np.int32)
        _walk_back(lattice, counts, block)
        yield end - len(block), block


@inlined
def _step_back(lattice: Lattice, counts: Ints) -> int:
    """Go to the state before, or from the first to the last, and return its readings."""
    cell, total = 0, 0
    for index in range(len(counts)):
        total += counts[index]
        cell = index + 1 if counts[index] else cell
    if total:
        counts[cell - 1] -= 1
        total -= 1
    while total < lattice.budget and cell < len(counts):
        taken = lattice.budget - total if lattice.after[cell] == cell else 1
        counts[cell] = taken
        total += taken
        cell = lattice.after[cell]
    return total


@kernel
def _walk_back(lattice: Lattice, counts: Ints, block: Ints) -> None:
    for row in range(len(block) - 1, -1, -1):
        _step_back(lattice, counts)
        for cell in range(len(counts)):
            block[row, cell] = counts[cell]


@inlined
def _look_ahead(
    lattice: Lattice, counts: Ints, log_mass: Floats, values: Floats, ahead: Floats
) -> int:
    """Set each source's expected value after its reading, ∞ if none is left. Return the state."""
    skipped, state, left = lattice.skipped, 0, lattice.budget
    for source in range(len(ahead)):
        ahead[source] = 0.0
    for cell in range(len(counts)):
        state += skipped[cell, left] - skipped[cell, left - counts[cell]]
        left -= counts[cell]
        if counts[cell] and lattice.after[cell] != cell:
            ahead[lattice.source[cell]] = np.inf
    if left == 0:
        for source in range(len(ahead)):
            ahead[source] = np.inf
        return state
    moved = state  # the number, once the later cells have one reading less to share
    for cell in range(len(counts) - 1, -1, -1):
        step = skipped[cell, left] - skipped[cell, left - 1]
        if ahead[lattice.source[cell]] < np.inf:
            chance = math.exp(log_mass[moved + step] - log_mass[state])
            last = lattice.source[cell] + 1 if values.shape[1] > 1 else 0
            ahead[lattice.source[cell]] += chance * values[moved + step, last]
        left += counts[cell]
        moved += step - skipped[cell, left] + skipped[cell, left - 1]
    return state


@kernel
def induce(
    lattice: Lattice,
    log_mass: Floats,
    prices: Floats,
    allowed: Bools,
    readings: int,
    values: Floats,
    counts: Ints,
    ahead: Floats,
) -> None:
    """Turn `values` from the cost of stopping into the optimal cost, for at most `readings`."""
    for state in range(lattice.size - 1, -1, -1):
        if _step_back(lattice, counts) < readings:
            _look_ahead(lattice, counts, log_mass, values, ahead)
            for last in range(len(allowed)):
                for source in range(len(prices)):
                    if allowed[last, source]:
                        values[state, last] = min(
                            values[state, last], prices[source] + ahead[source]
                        )


@kernel
def look_up(
    lattice: Lattice, counts: Ints, log_mass: Floats, values: Floats, states: Ints, ahead: Floats
) -> None:
    for row in range(len(counts)):
        states[row] = _look_ahead(lattice, counts[row], log_mass, values, ahead[row])
