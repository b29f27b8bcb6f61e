"""The values of states in which a masked source has been chosen.

Such a state is an ordinary one of a problem with less budget, which is solved when first needed.
Under beta the wasted prices matter too, because a miss costs a fixed total. Where they can add up
in too many ways to solve each, values are interpolated between a few sums.
"""

import functools
from collections.abc import Callable, Iterator

import numpy as np

from active_env.arrays import Floats, Ints
from active_env.engine.state import State
from active_env.problem import Problem

_KEPT_VALUES = 2**26
_MOST_SUMS = 16


def wasted(state: State, prices: Floats) -> tuple[Ints, Floats]:
    """How often each row has chosen a masked source, and what it paid for that."""
    again = state.counts - state.taught
    return again.sum(axis=1), again @ prices


class Repeats:
    def __init__(
        self, problem: Problem, states: int, induce: Callable[[int, float], Floats]
    ) -> None:
        self._prices = (
            np.unique(problem.price_table[0, problem.maskable]) if problem.beta else np.zeros(1)
        )
        self._values = functools.lru_cache(max(2, _KEPT_VALUES // states))(induce)
        self._most_sums = int(np.clip(_KEPT_VALUES / 2 / states / problem.budget, 2, _MOST_SUMS))

    def _sums(self, repeats: int) -> Floats:
        """What this many repeats can cost, or evenly spread stand-ins."""
        sums = np.zeros(1)
        for _ in range(repeats):
            sums = np.unique(np.add.outer(sums, self._prices).round(12))
            if len(sums) > self._most_sums or len(sums) == 1:
                ends = repeats * self._prices[[0, -1]]
                return np.unique(np.linspace(ends[0], ends[1], self._most_sums))
        return sums

    def tables(self, repeats: Ints, paid: Floats) -> Iterator[tuple[Ints, Floats, Floats]]:
        """Rows that have repeats, one table's share in their values, and that table."""
        for count in np.unique(repeats[repeats > 0]).tolist():
            rows, sums = np.flatnonzero(repeats == count), self._sums(count)
            for total, at_sums in zip(sums.tolist(), np.eye(len(sums)), strict=True):
                share = np.interp(paid[rows], sums, at_sums)
                if (needed := share > 1e-9).any():
                    yield rows[needed], share[needed], self._values(count, total)
