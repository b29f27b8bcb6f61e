"""The agent that no other can beat, on the problems that `solve` covers."""

from active_env.arrays import Ints
from active_env.engine.state import State, check_state, on_each_member
from active_env.problem import Problem
from active_env.solvers import Solution, solve


class Optimal:
    """Takes the action with the least optimal cost-to-go. It solves each problem that it meets."""

    has_memory, sees_posterior = False, True

    def __init__(self) -> None:
        self._solution: Solution | None = None

    def prepare(self, problem: Problem) -> "Optimal":
        """Solve now, or raise `Unsolvable`."""
        self._solved(problem.typical)
        return self

    def _solved(self, problem: Problem) -> Solution:
        if self._solution is None or self._solution.problem is not problem.unmarked:
            self._solution = solve(problem)
        return self._solution

    @on_each_member
    def __call__(self, state: State) -> Ints:
        check_state(state)
        return self._solved(state.problem).best_actions(state)
