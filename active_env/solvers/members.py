"""The optimum of a family's episodes: each member's own."""

import functools
from typing import Any

import numpy as np

from active_env.arrays import Floats, Tables
from active_env.engine.play import members_of
from active_env.engine.state import State
from active_env.problem import Problem
from active_env.problem.family import Family
from active_env.solvers import is_quick, plan, solve, solve_if_quick
from active_env.solvers.base import Solution, Unsolvable


class MemberSolutions(Solution):
    """Solves members as they are met, and holds one at a time. J* is the mean over the episodes."""

    method = "solving each member"

    def __init__(self, family: Family, episodes: int) -> None:
        self.problem, self._episodes = family.unmarked, episodes
        self.members = members_of(self.problem, episodes)
        self._optima: dict[Any, tuple[float, float]] = self.problem.shared.setdefault(Solution, {})
        self._last: Solution | None = None

    def of(self, member: Problem) -> Solution:
        if self._last is None or self._last.problem is not member.unmarked:
            self._last = solve(member)
            self._optima[member.place] = self._last.value, self._last.error
        return self._last

    def seconds(self) -> float:
        return sum(plan(member).seconds() for member in self.members)

    def compute(self) -> Tables:
        for member in self.members:
            if member.place not in self._optima:
                self.of(member)
        counts = np.bincount(np.arange(self._episodes) % len(self.members))
        value, error = np.average([self._optima[one.place] for one in self.members], 0, counts)
        return {"value": value, "error": error}

    @functools.cached_property
    def tables(self) -> Tables:  # type: ignore[override]
        return self.compute()

    def _action_values(self, state: State) -> Floats:
        return self.of(state.problem).allowed_values(state)

    allowed_values = _action_values

    def action_values(self, state: State) -> Floats:
        return self.of(state.problem).action_values(state)

    def __reduce__(self) -> tuple[Any, ...]:
        return MemberSolutions, (self.problem, self._episodes)

    def __repr__(self) -> str:
        return f"<Solutions of {len(self.members)} members of {self.problem}>"


def solution_for(problem: Problem, episodes: int, wait: bool) -> Solution | None:
    """What regret is measured against in so many episodes of a problem or a family.

    With `wait` it may raise `Unsolvable`. Without, it is None unless each problem is quick.
    """
    if not isinstance(problem, Family):
        return solve(problem) if wait else solve_if_quick(problem)
    solutions = MemberSolutions(problem, episodes)
    unsolved = (one for one in solutions.members if one.place not in solutions._optima)
    try:
        return solutions if all(wait or is_quick(one) for one in map(plan, unsolved)) else None
    except Unsolvable:
        if wait:
            raise
        return None
