"""The summary that every belief keeps of its posteriors, and the features made from it."""

import itertools
from typing import NamedTuple

import numpy as np

from active_env.arrays import Floats, Ints
from active_env.compiled import compiled_methods, inlined
from active_env.compiled.lanes import WIDTH, Lanes, double, load, padded, sqrt, store, store_down
from active_env.features import Feature, Screen
from active_env.ledger import Ledger
from active_env.problem import Problem

# Added to c·gain/price before its logarithm: smaller gains are all equally useless.
_GAIN_FLOOR = 0.02


@compiled_methods
class Posterior(NamedTuple):
    """The row is the last axis, and methods take the first of sixteen rows."""

    parts: tuple[int, ...]  # 0…m−1: a tuple's length is a constant to the compiler
    mean: Floats
    covariance: Floats
    cost: Floats
    weights: Floats
    prior_mean: Floats
    per_prior_sd: Floats

    def squared_error(self, row: int, theta: Floats) -> Lanes:
        loss = double(0.0)
        for part in range(len(self.parts)):
            error = load(self.mean, (part, row)) - load(theta, (part, row))
            loss += error * error * self.weights[part]
        return loss

    def conclude(self, ledger: Ledger, row: int, screen: Screen, observe: bool) -> None:
        """From the means and covariances, set the costs and the raw `moment_features`."""
        size, raw, cost = len(self.parts), screen.raw, double(0.0)
        for part in range(size):
            cost += load(self.covariance, (part, part, row)) * self.weights[part]
        store(self.cost, (row,), cost)
        if not observe:
            return
        for part in range(size):
            scale = self.per_prior_sd[part]
            offset = load(self.mean, (part, row)) - self.prior_mean[part]
            store_down(raw, (row, 2 * part), offset * scale)
            variance = load(self.covariance, (part, part, row))
            store_down(raw, (row, 2 * part + 1), variance * (scale * scale))
        n_samples = load(ledger.n_samples, (row,))
        store_down(raw, (row, 2 * size), n_samples)
        if not screen.summary:
            return
        store_down(raw, (row, 2 * size + 1), n_samples + 1.0)
        store_down(raw, (row, 2 * size + 2), cost * ledger.per_cost)
        column = 2 * size + 3
        for first in range(size - 1):
            for second in range(first + 1, size):
                sds = sqrt(load(self.covariance, (first, first, row)))
                sds = sds * sqrt(load(self.covariance, (second, second, row)))
                store_down(raw, (row, column), load(self.covariance, (first, second, row)) / sds)
                column += 1

    def conclude_all(self, ledger: Ledger, screen: Screen, observe: bool) -> None:
        for row in range(0, len(self.cost), WIDTH):
            self.conclude(ledger, row, screen, observe)

    def summary_width(self) -> int:
        """The number of `moment_features` in the default observation."""
        return len(self.parts) * (len(self.parts) + 3) // 2 + 3


def new_posterior(problem: Problem, rows: int) -> Posterior:
    prior = problem.prior
    return Posterior(
        parts=tuple(range(prior.size)),
        mean=np.zeros((prior.size, padded(rows))),
        covariance=np.ones((prior.size, prior.size, padded(rows))),
        cost=np.zeros(padded(rows)),
        weights=problem.weights.copy(),
        prior_mean=prior.mean.copy(),
        per_prior_sd=1 / prior.sd,
    )


def means(posterior: Posterior, rows: Ints) -> Floats:
    """n×m."""
    return np.ascontiguousarray(posterior.mean.take(rows, axis=1).T)


def covariances(posterior: Posterior, rows: Ints) -> Floats:
    """n×m×m."""
    return np.ascontiguousarray(posterior.covariance.take(rows, axis=2).transpose(2, 0, 1))


def moment_features(problem: Problem, summary: bool) -> list[Feature]:
    parts = range(problem.prior.size)
    features = []
    for part in parts:
        suffix = f"_{part}" if len(parts) > 1 else ""
        features += [Feature(f"mean{suffix}"), Feature(f"log_sd{suffix}", log=True, scale=0.5)]
    features.append(Feature("budget_left", scale=-1 / problem.budget, shift=1.0))
    if summary:
        features.append(Feature("log_n_samples", log=True, scale=0.5, shift=-1.0))
        features.append(Feature("log_cost", log=True, scale=0.5, shift=-1.5 if problem.c else 0.0))
        features += [Feature(f"correlation_{i}_{j}") for i, j in itertools.combinations(parts, 2)]
    return features


def gain_feature(source: int) -> Feature:
    """log(c·gain/price), which is about 0 where one more reading just pays for itself."""
    return Feature(f"log_gain[{source}]", log=True, source=source)


@inlined
def raw_gain(ledger: Ledger, source: int, gain: Lanes) -> Lanes:
    """For one gain, or lanes of them."""
    return gain * ledger.per_cost_and_price[source] + _GAIN_FLOOR


def count_feature(source: int) -> Feature:
    """Its raw value is the source's count + 1."""
    return Feature(f"log_count[{source}]", log=True, scale=0.5, source=source)
