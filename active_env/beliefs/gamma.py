"""The exact posterior of a rate θ with a gamma prior and gamma readings."""

from typing import NamedTuple

import numpy as np
from scipy import special

from active_env._compiled import compiled_methods
from active_env._compiled.lanes import WIDTH, Lanes, load, padded, store
from active_env.arrays import Floats, Ints, Keys
from active_env.beliefs import draws
from active_env.beliefs.base import Belief
from active_env.beliefs.copies import repeat_rows
from active_env.beliefs.cubature import gamma_rule, normal_rule
from active_env.beliefs.ledger import Ledger
from active_env.beliefs.moments import Moments
from active_env.beliefs.points import Points
from active_env.problem import Problem


def explained_share(shape: Floats, added_shape: Floats) -> Floats:
    """The share of the variance that a reading of the added shape is expected to remove."""
    return added_shape / (shape + (added_shape + 1))


@compiled_methods
class Gammas(NamedTuple):
    moments: Moments
    prior_shape: float
    prior_rate: float
    source_shape: Floats
    source_rate: Floats  # at θ = 1
    shape: Floats
    rate: Floats

    def restart(self, row: int) -> None:
        self.shape[row] = self.prior_shape
        self.rate[row] = self.prior_rate

    def add(self, row: int, source: int, reading: float) -> None:
        self.shape[row] += self.source_shape[source]
        self.rate[row] += self.source_rate[source] * reading

    def set_moments(self, row: int) -> Lanes:
        """For sixteen rows. Returns their shapes."""
        shape, scale = load(self.shape, (row,)), 1.0 / load(self.rate, (row,))
        store(self.moments.mean, (0, row), shape * scale)
        store(self.moments.covariance, (0, 0, row), shape * scale * scale)
        return shape

    def refresh(self, rows: Ints) -> bool:
        for row in range(0, len(self.shape), WIDTH):
            self.set_moments(row)
        return True


class GammaBelief(Belief):
    preference = 2
    arrays: Gammas

    @staticmethod
    def fits(problem: Problem) -> bool:
        prior = problem.prior
        is_gamma = prior.families[0] in ("expon", "erlang", "gamma")
        is_conjugate = is_gamma and prior.lower[0] == 0
        return is_conjugate and all(one.gamma_of_rate for one in problem.likelihoods)

    def __init__(self, problem: Problem, ledger: Ledger) -> None:
        super().__init__(problem, ledger)
        mean, variance = problem.prior.mean[0], problem.prior.covariance[0, 0]
        shapes, rates = np.array([one.gamma_of_rate for one in problem.likelihoods]).T.copy()
        self.arrays = Gammas(
            self.moments,
            prior_shape=float(mean**2 / variance),
            prior_rate=float(mean / variance),
            source_shape=shapes,
            source_rate=rates,
            shape=np.ones(padded(self.rows)),
            rate=np.ones(padded(self.rows)),
        )

    def repeat_rows(self, runs: Ints) -> None:
        repeat_rows(runs, self.arrays.shape, self.arrays.rate)

    def points(self, rows: Ints) -> Points:
        standard = np.array([gamma_rule(shape) for shape in self.arrays.shape[rows].tolist()])
        return Points.of(standard[:, None] / self.arrays.rate[rows, None, None], normal_rule(1)[1])

    def sample(self, rows: Ints, keys: Keys, count: int) -> Floats:
        return self.quantiles(rows, draws.levels(keys, 1, count))

    def explained_variance(self, rows: Ints, weights: Floats) -> Floats:
        share = explained_share(self.arrays.shape[rows, None], self.arrays.source_shape)
        return np.asarray(self.moments.covariance[0, 0, rows, None] * weights * share)

    def information_gain(self, rows: Ints) -> Floats:
        now = self.arrays.shape[rows, None]
        shapes = np.array(np.broadcast_arrays(now, now + self.arrays.source_shape))
        # The entropy of log θ, which the shape alone sets.
        before, after = shapes + special.gammaln(shapes) - shapes * special.digamma(shapes)
        return np.asarray(before - after)

    def _log_ratio(self, rows: Ints, theta: Floats, log_theta: Floats) -> Floats:
        arrays = self.arrays
        both = (arrays.shape[rows], arrays.rate[rows]), (arrays.prior_shape, arrays.prior_rate)
        own, prior = (a * (np.log(b) + log_theta) - b * theta - special.gammaln(a) for a, b in both)
        return np.asarray(own - prior)

    def information(self, rows: Ints) -> Floats:
        shape, rate = self.arrays.shape[rows], self.arrays.rate[rows]
        return self._log_ratio(rows, shape / rate, special.digamma(shape) - np.log(rate))

    def log_ratio(self, rows: Ints, theta: Floats) -> Floats:
        return self._log_ratio(rows, theta[0], np.log(np.maximum(theta[0], 1e-300)))

    def mle(self, rows: Ints) -> Floats:
        events = self.arrays.shape[rows] - self.arrays.prior_shape
        time = np.maximum(self.arrays.rate[rows] - self.arrays.prior_rate, 1e-300)
        peak = np.where(events > 0, events / time, self.moments.mean[0, rows])
        return np.clip(peak[:, None], *self.problem.central_box.T)

    def quantiles(self, rows: Ints, levels: Floats) -> Floats:
        shape, rate = self.arrays.shape[rows, None, None], self.arrays.rate[rows, None, None]
        return np.asarray(special.gammaincinv(shape, levels) / rate)
