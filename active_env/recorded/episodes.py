"""The engine, with recorded readings in place of drawn ones."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from active_env.arrays import Floats, Ints
from active_env.chance import Stream
from active_env.engine import rules
from active_env.engine.episodes import Episodes
from active_env.engine.play import default_batch_size, play
from active_env.engine.state import Agent, State
from active_env.experiment.findings import explains_readings
from active_env.problem import Problem
from active_env.recorded.recording import Recording

Describe = Callable[[State], Floats]  # what to keep of each row at the end of its episode


class Outcomes(NamedTuple):
    """One value a subject."""

    n_samples: Ints
    total_cost: Floats
    posterior_cost: Floats
    wasted: Ints
    descriptions: Floats


class RecordedEpisodes(Episodes):
    """Episode i is subject i. A source is masked once the subject has no more readings of it."""

    def __init__(
        self, problem: Problem, size: int, recording: Recording, describe: Describe
    ) -> None:
        self._subjects, self._describe = recording.subjects, describe
        self._keys, self._values = recording.sorted()
        self._left: Ints | None = None  # by row and source
        super().__init__(problem, size)
        self._left = np.zeros((size, problem.n_sources), np.int32)
        # By subject, at the end of its episode:
        self.descriptions: dict[int, Floats] = {}
        self.wasted = np.zeros(len(self._subjects), np.int64)

    def run(self, order: int, rows: Ints | None = None) -> None:
        if self._left is None or rows is None or order not in (rules.START, rules.ACT):
            super().run(order, rows)
        elif order == rules.START:
            super().run(order, rows)
            self._load(rows, self._left)
        else:
            self._act(rows, self._left)

    def _load(self, rows: Ints, left: Ints) -> None:
        sources = self.problem.n_sources
        for row in rows:
            base = self.ledger.episode[row] * sources
            first, end = self._keys.searchsorted([base, base + sources])
            left[row] = np.bincount(self._keys[first:end] - base, minlength=sources)
        places, unrecorded = np.nonzero(left[rows] == 0)
        self.withdraw(rows[places], unrecorded)

    def _act(self, rows: Ints, left: Ints) -> None:
        ledger, actions = self.ledger, self.actions[: len(rows)]
        places = np.flatnonzero((actions >= 0) & (actions < self.problem.n_sources))
        recorded = left[rows[places], actions[places]] > 0
        self.wasted[ledger.episode[rows[places[~recorded]]]] += 1
        places = places[recorded]
        readers, sources = rows[places], actions[places]
        ends = self._keys.searchsorted(
            ledger.episode[readers] * self.problem.n_sources + sources, "right"
        )
        self.given[:] = np.nan
        self.given[places] = self._values[ends - left[readers, sources]]
        left[readers, sources] -= 1
        super().run(rules.ACT, rows)
        if (last := (left[readers, sources] == 0) & ledger.available[readers, sources]).any():
            self.withdraw(readers[last], sources[last])
        self._conclude(rows[self.over[rows]])

    def _conclude(self, rows: Ints) -> None:
        if not len(rows):
            return
        for row, description in zip(rows, self._describe(self.state(rows)), strict=True):
            subject = self.ledger.episode[row]
            if not explains_readings(self, row):
                raise ValueError(f"no θ explains the readings of {self._subjects[subject]!r}")
            self.descriptions[subject] = description


def play_recording(
    problem: Problem, agent: Agent, recording: Recording, seed: int, describe: Describe
) -> Outcomes:
    subjects = range(len(recording.subjects))
    size = min(default_batch_size(problem), len(subjects))
    episodes = RecordedEpisodes(problem, size, recording, describe)
    played = play(episodes, agent, Stream.EXPERIMENT.key(seed), subjects, None)
    descriptions = np.array([episodes.descriptions[subject] for subject in subjects])
    return Outcomes(
        played.n_samples, played.total_cost, played.posterior_cost, episodes.wasted, descriptions
    )


def play_everything(recording: Recording, describe: Describe, seed: int = 0) -> Outcomes:
    """With all of each subject's readings, whatever the budget."""
    longest = int(np.bincount(recording.sorted()[0] // recording.problem.n_sources).max())
    problem = recording.problem.replace(budget=longest)
    return play_recording(problem, lambda state: state.mask.argmax(1), recording, seed, describe)
