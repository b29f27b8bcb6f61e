"""The agent that no other can beat, on the problems that `solve` covers."""

import numpy as np

from active_env.arrays import Ints
from active_env.problem import Problem
from active_env.solvers import Solution, solve
from active_env.state import State


class Optimal:
    """Takes the action with the least optimal cost-to-go. It solves each problem that it meets."""

    def __init__(self) -> None:
        self._solution: Solution | None = None

    def prepare(self, problem: Problem) -> "Optimal":
        """Solve now, or raise `Unsolvable`."""
        self._solved(problem)
        return self

    def _solved(self, problem: Problem) -> Solution:
        if self._solution is None or self._solution.problem is not problem:
            self._solution = solve(problem)
        return self._solution

    def __call__(self, state: State) -> Ints:
        values = self._solved(state.problem).action_values(state)
        # Searching from the end makes a tie a stop.
        return np.asarray(state.stop - np.where(state.mask, values, np.inf)[:, ::-1].argmin(axis=1))
