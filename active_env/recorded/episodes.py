"""The engine, with recorded readings in place of drawn ones."""

import numpy as np

from active_env import rules
from active_env.arrays import Floats, Ints
from active_env.episodes import Episodes
from active_env.experiment.live import explains_readings
from active_env.problem import Problem
from active_env.recorded.recording import Recording


class RecordedEpisodes(Episodes):
    """Episode i is subject i. A source is masked once the subject has no more readings of it."""

    def __init__(self, problem: Problem, size: int, recording: Recording) -> None:
        self._subjects = recording.subjects
        self._keys, self._values = recording.sorted()
        self._left: Ints | None = None  # by row and source
        super().__init__(problem, size)
        self._left = np.zeros((size, problem.stop), np.int32)
        # By subject, at the end of its episode:
        self.estimates: dict[int, Floats] = {}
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
        sources = self.problem.stop
        for row in rows:
            base = self.ledger.episode[row] * sources
            first, end = self._keys.searchsorted([base, base + sources])
            left[row] = np.bincount(self._keys[first:end] - base, minlength=sources)
        self.ledger.available[rows] = left[rows] > 0
        self.ledger.n_available[rows] = np.count_nonzero(left[rows], axis=1)

    def _act(self, rows: Ints, left: Ints) -> None:
        ledger, actions = self.ledger, self.actions[: len(rows)]
        places = np.flatnonzero((actions >= 0) & (actions < self.problem.stop))
        recorded = left[rows[places], actions[places]] > 0
        self.wasted[ledger.episode[rows[places[~recorded]]]] += 1
        places = places[recorded]
        readers, sources = rows[places], actions[places]
        ends = self._keys.searchsorted(
            ledger.episode[readers] * self.problem.stop + sources, "right"
        )
        self.given[:] = np.nan
        self.given[places] = self._values[ends - left[readers, sources]]
        left[readers, sources] -= 1
        # For this step every source follows the rule of `once`, so that a masked one teaches
        # nothing and the last one ends the episode. Those with readings left are then reopened.
        more = left[readers, sources] > 0
        ledger.n_available[readers] += more
        ledger.once[:] = True
        try:
            super().run(rules.ACT, rows)
        finally:
            ledger.once[:] = self.problem.once
        ledger.available[readers, sources] = more
        self._conclude(rows[self.over[rows]])

    def _conclude(self, rows: Ints) -> None:
        if not len(rows):
            return
        state = self.state(rows)
        estimates = state.model_probability if self.problem.model_names else state.mean
        for row, estimate in zip(rows, estimates, strict=True):
            subject = self.ledger.episode[row]
            if not explains_readings(self, row):
                raise ValueError(f"no θ explains the readings of {self._subjects[subject]!r}")
            self.estimates[subject] = estimate
