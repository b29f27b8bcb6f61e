"""The raw observation: an episode's last source, that source's reading, and the budget left."""

import math
from typing import NamedTuple

import numpy as np

from active_env._compiled import compiled_methods, inlined, kernel
from active_env._compiled.lanes import WIDTH, store
from active_env.arrays import Floats, Ints, Singles
from active_env.beliefs.ledger import Ledger
from active_env.problem.likelihoods.variates import minus_log

BOUND = 10.0  # of every value in any observation
# How a source's reading is shown. The first is one-hot, and the others are functions of it.
OUTCOME, LOGARITHM, ARCSINH = range(3)
History = tuple[Ints, Ints, Floats]  # a ledger's n_samples, sources and readings


@compiled_methods
class LastReading(NamedTuple):
    """A row holds the sources, the outcomes, a reading where any source has one, and the budget."""

    width: int  # 0 where the env shows something else
    # By source:
    form: Ints
    centre: Floats  # the lowest outcome, or the median of the reading or of its logarithm
    per_spread: Floats

    def update(self, ledger: Ledger, rows: Ints, values: Singles) -> None:
        """Renew these rows among the observations of the whole batch, padded to whole lanes."""
        if len(rows) == len(ledger.episode):
            for start in range(0, len(values), WIDTH):
                store(values, (start,), 0.0)
        else:
            for row in rows:
                for column in range(self.width):
                    values[row * self.width + column] = 0
        history = ledger.n_samples, ledger.sources, ledger.readings
        for row in rows:
            _write(self, history, row, values, row * self.width)


NOT_SHOWN = LastReading(0, np.zeros(0, np.int64), np.zeros(0), np.zeros(0))


@inlined
def _write(shown: LastReading, history: History, row: int, values: Singles, start: int) -> None:
    """Fill in one observation, which is all zeros until then."""
    n_samples, sources, readings = history
    time, end = n_samples[row], start + shown.width
    values[end - 1] = 1 - time / len(sources)
    if time == 0:
        return
    source, reading = sources[time - 1, row], readings[time - 1, row]
    values[start + source] = 1
    if np.isnan(reading):  # the source was masked
        return
    if shown.form[source] == OUTCOME:
        values[start + len(shown.form) + int(reading - shown.centre[source] + 0.5)] = 1
        return
    if shown.form[source] == LOGARITHM:
        reading = -minus_log(max(reading, 1e-300))
    score = (reading - shown.centre[source]) * shown.per_spread[source]
    if shown.form[source] == ARCSINH:
        score = math.copysign(minus_log(abs(score) + math.sqrt(score * score + 1)), score)
    values[end - 2] = min(max(score, -BOUND), BOUND)


@kernel
def write_each(shown: LastReading, history: History, rows: Ints, values: Singles) -> None:
    """These rows' observations, end to end, into zeros."""
    for place in range(len(rows)):
        _write(shown, history, rows[place], values, place * shown.width)
