"""Agents from rules that are written for one episode at a time."""

from collections.abc import Callable
from typing import Any

from numpy.typing import ArrayLike

from active_env.arrays import Floats
from active_env.state import Agent, State


class _OneEpisode:
    """One row of a State: every field without its first axis."""

    def __init__(self, state: State, row: int, draws: list[Floats]) -> None:
        self._state, self._row, self._draws, self._drawn = state, row, draws, 0
        self.problem, self.stop = state.problem, state.stop

    def __getattr__(self, name: str) -> Any:
        return getattr(self._state, name)[self._row]

    def _alone(self) -> State:
        state = self._state
        return State(state._belief, state._rows[self._row : self._row + 1], state._observe)

    def quantile(self, q: ArrayLike) -> Any:
        return self._alone().quantile(q)[0]

    def fisher_at(self, theta: ArrayLike) -> Any:
        return self._alone().fisher_at(theta)[0]

    def none_fits(self, false_alarm: float = 0.05) -> bool:
        return bool(self._state.none_fits(false_alarm)[self._row])

    def uniform(self) -> float:
        if self._drawn == len(self._draws):
            self._draws.append(self._state.uniform())
        self._drawn += 1
        return float(self._draws[self._drawn - 1][self._row])


def per_episode(rule: Callable[[Any], int]) -> Agent:
    """Make an agent of a rule over one episode, whose State has no first axis.

    >>> agent = per_episode(lambda state: state.stop if state.cost < 0.01 else 1)
    """

    def agent(state: State) -> ArrayLike:
        draws: list[Floats] = []
        return [rule(_OneEpisode(state, row, draws)) for row in range(len(state))]

    agent.__name__ = getattr(rule, "__name__", "agent")
    return agent
