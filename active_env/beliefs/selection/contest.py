"""The compiled belief of model selection: the models' probabilities, and the observation."""

import math
from typing import NamedTuple

from active_env.arrays import Bools, Floats, Ints, Singles
from active_env.beliefs.base import UNBORN
from active_env.beliefs.posterior import count_feature
from active_env.beliefs.selection.fields import Fields, forget, learn
from active_env.compiled import compiled_methods, inlined, outlined
from active_env.compiled.lanes import WIDTH, Lanes, load, single, sqrt, store
from active_env.features import Feature, Screen
from active_env.ledger import Ledger
from active_env.problem import Problem

BLOCK = 6  # features for each location
# Added before a logarithm: anything smaller is as good as 0.
_COST_FLOOR, _DIVERGENCE_FLOOR, _VARIANCE_FLOOR = 1e-6, 1e-4, 1e-3


class Odds(NamedTuple):
    cost: Floats
    probability: Floats  # row × model
    leader: Ints  # the likeliest model


@compiled_methods
class Contest(NamedTuple):
    ledger: Ledger
    posterior: Odds
    fields: Fields
    log_prior: Floats
    is_gaussian: Bools  # Python keeps the other models' evidence and moments in `fields`
    needs_python: bool
    births: Ints  # how many episodes each row has begun
    learned: Ints  # how many of the ledger's readings `fields` holds
    assisted: Ints  # and how many Python has taken in
    totals: Floats  # of each location's readings
    shown: Singles  # scratch: a row's features, feature × location
    wrong: Floats  # scratch

    def restart(self, row: int) -> None:
        self.learned[row] = self.assisted[row] = UNBORN
        self.births[row] += 1

    def add(self, row: int, source: int, reading: float) -> None:
        return  # `update` reads the ledger, so that a row's arrays are fetched once a step

    def update(self, rows: Ints, screen: Screen, observe: bool) -> bool:
        for row in rows:
            if self.needs_python and self.assisted[row] != self.ledger.n_samples[row]:
                return False
            if self.learned[row] != self.ledger.n_samples[row]:
                _catch_up(self, row)
                _weigh(self, row)
            if observe:
                _show(self, row, screen)
        return True

    def loss(self, row: int, theta: Floats) -> Lanes:
        for lane in range(WIDTH):
            true_model = theta[row + lane, len(self.ledger.once)]
            self.wrong[lane] = self.posterior.leader[row + lane] != true_model
        return load(self.wrong, (0,))


@outlined
def _catch_up(contest: Contest, row: int) -> None:
    ledger, models = contest.ledger, len(contest.log_prior)
    if contest.learned[row] == UNBORN:
        contest.learned[row] = 0
        for start in range(0, contest.totals.shape[1], WIDTH):
            store(contest.totals, (row, start), 0.0)
        for model in range(models):
            if contest.is_gaussian[model]:
                forget(contest.fields, row, model)
    for time in range(contest.learned[row], ledger.n_samples[row]):
        source, reading = ledger.sources[time, row], ledger.readings[time, row]
        contest.totals[row, source] += 0.0 if math.isnan(reading) else reading
        for model in range(models):
            if contest.is_gaussian[model]:
                learn(contest.fields, row, model, int(source), reading)
    contest.learned[row] = ledger.n_samples[row]


@inlined
def _weigh(contest: Contest, row: int) -> None:
    odds, evidence, log_prior = contest.posterior, contest.fields.log_evidence, contest.log_prior
    leader, top, others = 0, -math.inf, 0.0
    for model in range(len(log_prior)):
        if evidence[row, model] + log_prior[model] > top:
            leader, top = model, evidence[row, model] + log_prior[model]
    for model in range(len(log_prior)):
        odds.probability[row, model] = 1.0
        if model != leader:
            odds.probability[row, model] = math.exp(evidence[row, model] + log_prior[model] - top)
            others += odds.probability[row, model]
    for model in range(len(log_prior)):
        odds.probability[row, model] /= 1 + others
    odds.leader[row], odds.cost[row] = leader, others / (1 + others)


def features(problem: Problem, summary: bool) -> list[Feature]:
    """A location's block compares the likeliest model, the leader, with the next, its rival."""
    shown = [Feature(f"probability_{model}") for model in range(len(problem.model_names))]
    shown.append(Feature("log_cost", log=True, scale=0.5, shift=-1.5 if problem.c else 0.0))
    shown.append(Feature("budget_left", scale=-1 / problem.budget, shift=1.0))
    if summary:
        shown.append(Feature("log_n_samples", log=True, scale=0.5, shift=-1.0))
    for k in range(problem.stop if summary else 0):
        shown += [
            Feature(f"log_divergence[{k}]", log=True, scale=0.5, shift=1.0, source=k),
            Feature(f"gap[{k}]", source=k),
            Feature(f"log_leader_sd[{k}]", log=True, scale=0.5, source=k),
            Feature(f"log_rival_sd[{k}]", log=True, scale=0.5, source=k),
            Feature(f"log_price[{k}]", log=True, source=k),
            count_feature(k),
        ]
    return shown


@inlined
def divergence(gap: Lanes, one: Lanes, other: Lanes) -> Lanes:
    """The sum of both Kullback–Leibler divergences of two normals, from their variances."""
    unequal = one - other
    return (unequal * unequal + gap * gap * (one + other)) / (one * other * 2.0)


@outlined
def _show(contest: Contest, row: int, screen: Screen) -> None:
    ledger, odds, raw = contest.ledger, contest.posterior, screen.raw
    models = len(contest.log_prior)
    leader, rival, second = odds.leader[row], 0, -1.0
    for model in range(models):
        raw[row, model] = odds.probability[row, model]
        if model != leader and odds.probability[row, model] > second:
            rival, second = model, odds.probability[row, model]
    raw[row, models] = (odds.cost[row] + _COST_FLOOR) * ledger.per_cost
    raw[row, models + 1] = ledger.n_samples[row]
    if not screen.summary:
        return
    raw[row, models + 2] = ledger.n_samples[row] + 1
    _compare(contest.fields, row, leader, rival, contest.shown)
    for source in range(len(ledger.once)):
        column, price = models + 3 + BLOCK * source, ledger.price(row, source)
        per_price = contest.shown[0, source] * ledger.available[row, source] / price
        raw[row, column] = per_price + _DIVERGENCE_FLOOR
        raw[row, column + 1] = contest.shown[1, source]
        raw[row, column + 2] = contest.shown[2, source]
        raw[row, column + 3] = contest.shown[3, source]
        raw[row, column + 4] = price
        raw[row, column + 5] = ledger.counts[row, source] + 1


@inlined
def _compare(fields: Fields, row: int, leader: int, rival: int, shown: Singles) -> None:
    """In units of the noise: the divergence, the gap over its SD, and both variances."""
    for start in range(0, shown.shape[1], WIDTH):
        first, second = (row, fields.pooled, leader, start), (row, fields.pooled, rival, start)
        scale = load(fields.per_noise, (start,))
        gap = single((load(fields.mean, first) - load(fields.mean, second)) * scale)
        one = single(load(fields.variance, first) * scale * scale)
        other = single(load(fields.variance, second) * scale * scale)
        store(shown, (0, start), divergence(gap, one + 1.0, other + 1.0))
        store(shown, (1, start), gap / sqrt(one + other + 2.0) * 2.0)
        store(shown, (2, start), one + _VARIANCE_FLOOR)
        store(shown, (3, start), other + _VARIANCE_FLOOR)
