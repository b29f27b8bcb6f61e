"""Sufficient statistics of the readings behind a State."""

import numpy as np

from active_env._compiled import kernel
from active_env.arrays import Floats, Ints
from active_env.engine.state import State


def _history(state: State) -> tuple[Ints, Floats, Ints, Ints]:
    return *state.history_arrays(), state.n_samples


def outcome_counts(state: State, origin: Floats, cells: int) -> Ints:
    """n×cells. A reading's cell is its value + its source's `origin`."""
    counts = np.zeros((len(state), cells), np.int32)
    _count(*_history(state), origin, counts)
    return counts


def sums_of_squares(state: State, means: Floats) -> Floats:
    """K×n: each source's squared distances from its mean, added up."""
    sums = np.zeros((state.stop, len(state)))
    _add_squares(*_history(state), means, sums)
    return sums


@kernel
def _count(
    sources: Ints, readings: Floats, rows: Ints, n_samples: Ints, origin: Floats, counts: Ints
) -> None:
    for place in range(len(rows)):
        for time in range(n_samples[place]):
            cell = origin[sources[time, rows[place]]] + readings[time, rows[place]]
            if not np.isnan(cell):
                counts[place, int(cell + 0.5)] += 1


@kernel
def _add_squares(
    sources: Ints, readings: Floats, rows: Ints, n_samples: Ints, means: Floats, sums: Floats
) -> None:
    for place in range(len(rows)):
        for time in range(n_samples[place]):
            source = sources[time, rows[place]]
            sums[source, place] += (readings[time, rows[place]] - means[source]) ** 2
