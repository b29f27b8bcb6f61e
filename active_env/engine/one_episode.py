"""Agents from rules that are written for one episode at a time."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from active_env.arrays import Floats
from active_env.engine.state import Agent, State, on_each_member


class _OneEpisode:
    """One row of a State: every field without its first axis."""

    def __init__(self, state: State, row: int, draws: list[Floats]) -> None:
        self._state, self._row, self._draws, self._drawn = state, row, draws, 0
        self.problem, self.stop = state.problem, state.stop

    def __getattr__(self, name: str) -> Any:
        if not callable(value := getattr(self._state, name)):
            return value[self._row] if isinstance(value, np.ndarray | tuple) else value
        method = getattr(self._state.subset([self._row]), name)
        return lambda *arguments, **options: method(*arguments, **options)[0]

    def uniform(self) -> float:
        if self._drawn == len(self._draws):
            self._draws.append(self._state.uniform())
        self._drawn += 1
        return float(self._draws[self._drawn - 1][self._row])


def per_episode(rule: Callable[[Any], int]) -> Agent:
    """Make an agent of a rule over one episode, whose State has no first axis.

    >>> agent = per_episode(lambda state: state.stop if state.cost < 0.01 else 1)
    """

    @on_each_member
    def agent(state: State) -> ArrayLike:
        draws: list[Floats] = []
        return [rule(_OneEpisode(state, row, draws)) for row in range(len(state))]

    agent.__name__ = getattr(rule, "__name__", "agent")
    return agent
