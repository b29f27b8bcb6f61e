"""The compiled belief of model selection: each candidate's fields, and their probabilities."""

import math
from typing import NamedTuple

from active_env._compiled import compiled_methods, inlined, outlined
from active_env._compiled.lanes import WIDTH, store
from active_env.arrays import Bools, Floats, Ints
from active_env.beliefs.base import NOT_STARTED
from active_env.beliefs.ledger import Ledger
from active_env.selection.fields import Fields, forget, learn


class ModelPosterior(NamedTuple):
    probability: Floats  # row × model
    leader: Ints  # the likeliest model
    error: Floats  # the probability of all the others


@compiled_methods
class SelectionArrays(NamedTuple):
    ledger: Ledger
    posterior: ModelPosterior
    fields: Fields
    log_prior: Floats
    is_gaussian: Bools  # Python keeps the other models' evidence and moments in `fields`
    needs_python: bool
    learned: Ints  # how many of the ledger's readings `fields` holds
    assisted: Ints  # and how many Python has taken in
    totals: Floats  # of each location's readings

    def restart(self, row: int) -> None:
        self.learned[row] = self.assisted[row] = NOT_STARTED

    def add(self, row: int, source: int, reading: float) -> None:
        return  # `refresh` reads the ledger, so that a row's arrays are fetched once a step

    def refresh(self, rows: Ints) -> bool:
        for row in rows:
            if self.needs_python and self.assisted[row] != self.ledger.n_samples[row]:
                return False
            if self.learned[row] != self.ledger.n_samples[row]:
                _catch_up(self, row)
                _weigh(self, row)
        return True


@outlined
def _catch_up(arrays: SelectionArrays, row: int) -> None:
    ledger, models = arrays.ledger, len(arrays.log_prior)
    if arrays.learned[row] == NOT_STARTED:
        arrays.learned[row] = 0
        for start in range(0, arrays.totals.shape[1], WIDTH):
            store(arrays.totals, (row, start), 0.0)
        for model in range(models):
            if arrays.is_gaussian[model]:
                forget(arrays.fields, row, model)
    for time in range(arrays.learned[row], ledger.n_samples[row]):
        source, reading = ledger.sources[time, row], ledger.readings[time, row]
        arrays.totals[row, source] += 0.0 if math.isnan(reading) else reading
        for model in range(models):
            if arrays.is_gaussian[model]:
                learn(arrays.fields, row, model, int(source), reading)
    arrays.learned[row] = ledger.n_samples[row]


@inlined
def _weigh(arrays: SelectionArrays, row: int) -> None:
    posterior, evidence, log_prior = arrays.posterior, arrays.fields.log_evidence, arrays.log_prior
    leader, top, others = 0, -math.inf, 0.0
    for model in range(len(log_prior)):
        if evidence[row, model] + log_prior[model] > top:
            leader, top = model, evidence[row, model] + log_prior[model]
    for model in range(len(log_prior)):
        posterior.probability[row, model] = 1.0
        if model != leader:
            posterior.probability[row, model] = math.exp(
                evidence[row, model] + log_prior[model] - top
            )
            others += posterior.probability[row, model]
    for model in range(len(log_prior)):
        posterior.probability[row, model] /= 1 + others
    posterior.leader[row], posterior.error[row] = leader, others / (1 + others)
