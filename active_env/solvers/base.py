"""What every solver gives: the optimal value, and the value of each action in any state."""

import weakref
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any

import numpy as np

from active_env.arrays import Floats, Ints, Tables
from active_env.engine.rules import goal_of
from active_env.engine.state import State
from active_env.problem import Problem
from active_env.problem.aims.variance import Variance


class Unsolvable(ValueError):
    """The problem is too large for the solvers, or of no kind that they know."""


class Solution(ABC):
    """A solved problem. Making one only checks its size; `solve` then fills `tables`."""

    method: str
    states: int  # grid points, where the state is continuous
    tables: Tables

    def __init__(self, problem: Problem) -> None:
        self.problem = problem
        self.stop_values: Callable[..., Floats] = goal_of(problem).final_payment
        # An agent and the measure of its regret ask about the same State.
        self._answers: weakref.WeakKeyDictionary[State, Floats] = weakref.WeakKeyDictionary()

    @staticmethod
    def serves(problem: Problem) -> bool:
        """Whether it knows the problem's aim and rules."""
        return type(problem.aim) is Variance and not problem.readings and problem.allowed is None

    @staticmethod
    def fits(problem: Problem) -> bool:
        """Whether the problem is of this kind, whatever its size."""
        return False

    @abstractmethod
    def seconds(self) -> float:
        """Roughly how long `compute` takes. It is judged from sizes, so it never varies."""

    @abstractmethod
    def compute(self) -> Tables:
        """The arrays to keep, `value` and `error` among them."""

    @abstractmethod
    def _action_values(self, state: State) -> Floats:
        """n×(K+1), with ∞ for a masked source."""

    @property
    def value(self) -> float:
        """J*, the least expected total cost."""
        return float(self.tables["value"])

    @property
    def error(self) -> float:
        """An estimate of the numerical error in `value`, from a comparison of two resolutions."""
        return float(self.tables["error"])

    def action_values(self, state: State) -> Floats:
        """n×(K+1): the expected cost still to pay after each action, if all later ones are optimal.

        It counts the action's own price, and not the prices already paid.
        """
        return self.allowed_values(state)

    def allowed_values(self, state: State) -> Floats:
        """`action_values` with ∞ for masked sources, whose values take further solving."""
        if state not in self._answers:
            asked, solved = state.problem.unmarked, self.problem
            if asked is not solved and asked.cache_key != solved.cache_key:
                raise ValueError(f"this solves {solved}, but the State is of another: {asked}")
            state.require_current("action values")
            values = self._answers[state] = self._action_values(state)
            values[state.n_samples == solved.budget, :-1] = np.inf
            if state.is_masked or solved.readings:
                values[~state.mask] = np.inf
            values.flags.writeable = False
        return self._answers[state]

    def best_actions(self, state: State) -> Ints:
        """n: the allowed action of least value. A tie with stopping is a stop."""
        return np.asarray(state.stop - self.allowed_values(state)[:, ::-1].argmin(axis=1))

    def __reduce__(self) -> tuple[Any, ...]:
        """Workers read the tables from the cache."""
        from active_env.solvers import solve

        return solve, (self.problem,)

    def __repr__(self) -> str:
        return f"<Solution of {self.problem}: J* = {self.value:.6g} ± {self.error:.1g}>"


def too_large(problem: Problem, states: float, remedy: str) -> Unsolvable:
    size = f"{states:.3g}" if np.isfinite(states) else "over 1e+308"
    return Unsolvable(f"{problem} is too large to solve, with {size} states: {remedy}")
