"""What `evaluate` notes of an agent's decisions while it plays."""

import numpy as np

from active_env._compiled import kernel
from active_env.arrays import Bools, Floats, Ints, Singles
from active_env.engine.state import State
from active_env.problem import Problem
from active_env.solvers import Solution

MAX_COUNTED_STEPS = 200


class RegretMeter:
    """Adds up, by episode, how much more each chosen action costs than the best one."""

    def __init__(self, solution: Solution, numbers: range) -> None:
        self._solution, self._first = solution, numbers.start
        # Stopping early, stopping late, and the wrong source.
        self.parts = np.zeros((3, len(numbers)), np.float32)

    def __call__(self, state: State, actions: Ints) -> None:
        values = self._solution.allowed_values(state)
        if state.problem.has_masks and not state.mask[np.arange(len(state)), actions].all():
            values = np.where(state.mask, values, self._solution.action_values(state))
        _add_regret(values, state.mask, actions, state.episode - self._first, self.parts)


@kernel
def _add_regret(values: Floats, mask: Bools, actions: Ints, places: Ints, parts: Singles) -> None:
    stop = values.shape[1] - 1
    for row in range(len(actions)):
        chosen = values[row, actions[row]]
        reading = np.inf if actions[row] == stop else chosen
        for source in range(stop):
            reading = min(reading, values[row, source]) if mask[row, source] else reading
        if actions[row] == stop:
            parts[0, places[row]] = max(chosen - reading, 0.0)
        else:
            parts[1, places[row]] += max(reading - values[row, stop], 0.0)
            parts[2, places[row]] += chosen - reading


class ReadCounter:
    """Counts the episodes that read each source at each of the first steps."""

    def __init__(self, problem: Problem) -> None:
        steps = min(problem.budget, MAX_COUNTED_STEPS)
        self._counts = np.zeros((steps + 1, problem.n_sources + 1), np.int64)
        self.reads = self._counts[:-1, :-1]

    def __call__(self, state: State, actions: Ints) -> None:
        cells = np.minimum(state.n_samples, len(self.reads)) * (state.stop + 1) + actions
        np.add.at(self._counts.reshape(-1), cells, 1)
