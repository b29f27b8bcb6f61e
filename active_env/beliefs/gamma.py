"""The exact posterior of a rate θ with a gamma prior and gamma readings."""

from typing import NamedTuple

import numpy as np
from scipy import special

from active_env.arrays import Floats, Ints
from active_env.beliefs.base import Belief
from active_env.beliefs.posterior import Posterior, gain_feature, moment_features, raw_gain
from active_env.compiled import compiled_methods, inlined
from active_env.compiled.lanes import WIDTH, Lanes, double, load, padded, single, store, store_down
from active_env.features import Feature, Screen
from active_env.ledger import Ledger
from active_env.models import GammaModel
from active_env.problem import Problem
from active_env.snapshot import scipy_name


def _share_gained(shape: Floats, added_shape: Floats) -> Floats:
    return added_shape / (shape + (added_shape + 1))


_compiled_share = inlined(_share_gained)


@compiled_methods
class Gammas(NamedTuple):
    ledger: Ledger
    posterior: Posterior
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

    def update(self, rows: Ints, screen: Screen, observe: bool) -> bool:
        posterior, column = self.posterior, self.posterior.summary_width()
        for row in range(0, len(self.shape), WIDTH):  # all rows at once cost less than a few singly
            shape, scale = load(self.shape, (row,)), 1.0 / load(self.rate, (row,))
            store(posterior.mean, (0, row), shape * scale)
            store(posterior.covariance, (0, 0, row), shape * scale * scale)
            posterior.conclude(self.ledger, row, screen, observe)
            if observe and screen.summary:
                store_down(screen.raw, (row, column), shape * (1 / self.prior_shape))
                cost, shape_alone = load(posterior.cost, (row,)), single(shape)
                for source in range(len(self.source_shape)):
                    gain = cost * double(_compiled_share(shape_alone, self.source_shape[source]))
                    store_down(
                        screen.raw, (row, column + 1 + source), raw_gain(self.ledger, source, gain)
                    )
        return True

    def loss(self, row: int, theta: Floats) -> Lanes:
        return self.posterior.squared_error(row, theta)


class GammaBelief(Belief):
    arrays: Gammas

    @staticmethod
    def fits(problem: Problem) -> bool:
        prior = problem.prior
        if prior.size > 1 or scipy_name(prior.parts[0].dist) not in ("expon", "erlang", "gamma"):
            return False
        if prior.lower[0] != 0 or not all(isinstance(m, GammaModel) for m in problem.models):
            return False
        theta = np.append(problem.probes, prior.mean * np.geomspace(1e-9, 1e9, 19))[None]
        for model in problem.models:
            shape, _, scale = model.parameters(theta)
            constants = np.array([shape, scale * theta[0]])
            if not np.allclose(constants, constants[:, :1], rtol=1e-12, atol=0):
                return False
        return True

    def __init__(self, problem: Problem, ledger: Ledger) -> None:
        super().__init__(problem, ledger)
        mean, variance = problem.prior.mean[0], problem.prior.covariance[0, 0]
        shapes, _, scales = problem.parameters(np.array([[mean]])).reshape(-1, 3).T
        self.arrays = Gammas(
            ledger,
            self.posterior,
            prior_shape=float(mean**2 / variance),
            prior_rate=float(mean / variance),
            source_shape=shapes.copy(),
            source_rate=1 / (scales * mean),
            shape=np.ones(padded(self.rows)),
            rate=np.ones(padded(self.rows)),
        )

    def features(self, summary: bool) -> list[Feature]:
        features = moment_features(self.problem, summary)
        if summary:
            features.append(Feature("log_shape", log=True, scale=0.5, shift=-1.0))
            features += map(gain_feature, range(self.problem.stop))
        return features

    def gain(self, rows: Ints) -> Floats:
        arrays = self.arrays
        return self.posterior.cost[rows, None] * _share_gained(
            arrays.shape[rows, None], arrays.source_shape
        )

    def mle(self, rows: Ints) -> Floats:
        events = self.arrays.shape[rows] - self.arrays.prior_shape
        time = np.maximum(self.arrays.rate[rows] - self.arrays.prior_rate, 1e-300)
        peak = np.where(events > 0, events / time, self.posterior.mean[0, rows])
        return np.clip(peak[:, None], *self.problem.central_box.T)

    def quantiles(self, rows: Ints, levels: Floats) -> Floats:
        shape, rate = self.arrays.shape[rows, None, None], self.arrays.rate[rows, None, None]
        return np.asarray(special.gammaincinv(shape, levels) / rate)
