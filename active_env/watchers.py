"""What `evaluate` notes of an agent's decisions while it plays."""

import numpy as np

from active_env.arrays import Ints
from active_env.problem import Problem
from active_env.solvers import Solution
from active_env.state import State

MAX_COUNTED_STEPS = 200


class RegretMeter:
    """Adds up, by episode, how much more each chosen action costs than the best one."""

    def __init__(self, solution: Solution, numbers: range) -> None:
        self._solution, self._first = solution, numbers.start
        # Stopping early, stopping late, and the wrong source.
        self.parts = np.zeros((3, len(numbers)), np.float32)

    def __call__(self, state: State, actions: Ints) -> None:
        values, rows = self._solution.allowed_values(state), np.arange(len(actions))
        if state.problem.once.any() and (used_up := ~state.mask[rows, actions]).any():
            values = np.where(used_up[:, None], self._solution.action_values(state), values)
        # Reducing over a short last axis is several times slower.
        stop, best_reading = values[:, -1], np.ascontiguousarray(values.T[:-1]).min(axis=0)
        chosen, stops = values[rows, actions], actions == state.stop
        early, late, wrong_source = self.parts
        places = state.episode - self._first
        early[places[stops]] = np.maximum(stop - best_reading, 0)[stops]
        late[places] += np.where(stops, 0, np.maximum(best_reading - stop, 0))
        wrong_source[places] += np.where(stops, 0, chosen - best_reading)


class ReadCounter:
    """Counts the episodes that read each source at each of the first steps."""

    def __init__(self, problem: Problem) -> None:
        steps = min(problem.budget, MAX_COUNTED_STEPS)
        self._counts = np.zeros((steps + 1, problem.stop + 1), np.int64)
        self.reads = self._counts[:-1, :-1]

    def __call__(self, state: State, actions: Ints) -> None:
        cells = np.minimum(state.n_samples, len(self.reads)) * (state.stop + 1) + actions
        np.add.at(self._counts.reshape(-1), cells, 1)
