"""The posterior of a θ of three or more parts, as weighted particles."""

import functools
from typing import NamedTuple

import numpy as np
from scipy import optimize
from scipy.stats import qmc

from active_env import chance, checks
from active_env.arrays import Floats, Ints
from active_env.beliefs import lookahead, smc
from active_env.beliefs.base import Belief
from active_env.beliefs.posterior import Posterior, count_feature, moment_features
from active_env.compiled import compiled_methods
from active_env.compiled.lanes import Lanes
from active_env.features import Feature, Screen
from active_env.ledger import Ledger, history
from active_env.problem import Problem

PARTICLES = 4096
_UNBORN = -1


@compiled_methods
class Particles(NamedTuple):
    """Each move calls the user's functions, so Python does all the learning."""

    ledger: Ledger
    posterior: Posterior
    learned: Ints

    def restart(self, row: int) -> None:
        self.learned[row] = _UNBORN

    def add(self, row: int, source: int, reading: float) -> None:
        return

    def update(self, rows: Ints, screen: Screen, observe: bool) -> bool:
        for row in rows:
            if self.learned[row] != self.ledger.n_samples[row]:
                return False
            for source in range(len(self.ledger.once) if screen.summary else 0):
                column = self.posterior.summary_width() + source
                screen.raw[row, column] = self.ledger.counts[row, source] + 1
        self.posterior.conclude_all(self.ledger, screen, observe)
        return True

    def loss(self, row: int, theta: Floats) -> Lanes:
        return self.posterior.squared_error(row, theta)


class ParticleBelief(Belief):
    arrays: Particles

    @staticmethod
    def fits(problem: Problem) -> bool:
        return True

    @staticmethod
    def effort(problem: Problem) -> float:
        return 1000

    def __init__(self, problem: Problem, ledger: Ledger) -> None:
        super().__init__(problem, ledger)
        prior = problem.prior
        checks.memory(self.rows, (prior.size + 1) * PARTICLES * 8, "sets of particles")
        self.arrays = Particles(ledger, self.posterior, np.full(self.rows, _UNBORN))
        self._space = smc.FreeCoordinates(prior)
        self._levels = qmc.Sobol(prior.size, seed=0).random(PARTICLES).T
        self._theta = np.zeros((self.rows, prior.size, PARTICLES))
        self._weights = np.zeros((self.rows, PARTICLES))

    def _generator(self, row: int) -> np.random.Generator:
        key, time = int(self.ledger.key[row]), int(self.ledger.n_samples[row])
        return np.random.default_rng([key, -chance.FOR_BELIEF, time])

    def _log_likelihood(self, sources: Ints, readings: Floats, theta: Floats) -> Floats:
        total = np.zeros(theta.shape[1])
        for source in np.unique(sources):
            model = self.problem.models[source]
            total += model.total_log_likelihood(
                readings[sources == source], model.parameters(theta)
            )
        return total

    def assist(self, rows: Ints) -> None:
        prior, learned = self.problem.prior, self.arrays.learned
        for row in rows:
            if learned[row] == _UNBORN:
                # Shifting the even points anew keeps their small error from being one bias.
                shift = self._generator(row).random((prior.size, 1))
                self._theta[row] = prior.sample(np.maximum((self._levels + shift) % 1, 1e-10))
                self._weights[row], learned[row] = 1 / PARTICLES, 0
                self.posterior.mean[:, row] = prior.mean
                self.posterior.covariance[..., row] = prior.covariance
            latest = history(self.ledger, row, learned[row])
            if len(latest[0]):
                earlier = history(self.ledger, row, end=learned[row])
                theta, weights, _ = smc.absorb(
                    self._space,
                    self._theta[row],
                    self._weights[row],
                    functools.partial(self._log_likelihood, *earlier),
                    functools.partial(self._log_likelihood, *latest),
                    functools.partial(self._generator, row),
                )
                self._theta[row], self._weights[row] = theta, weights
                mean = self.posterior.mean[:, row] = theta @ weights
                offsets = theta - mean[:, None]
                self.posterior.covariance[..., row] = (offsets * weights) @ offsets.T
            learned[row] = self.ledger.n_samples[row]

    def features(self, summary: bool) -> list[Feature]:
        counts = map(count_feature, range(self.problem.stop if summary else 0))
        return [*moment_features(self.problem, summary), *counts]

    def best_guess(self, row: int) -> Floats | None:
        return np.asarray(self._theta[row, :, self._weights[row].argmax()])

    def gain(self, rows: Ints) -> Floats:
        gains = np.empty((len(rows), self.problem.stop))
        for first in range(0, len(rows), 8):
            some = rows[first : first + 8]
            theta, mass = np.hstack(list(self._theta[some])), self._weights[some].astype(np.float32)
            starts = PARTICLES * np.arange(len(some) + 1)
            cloud = lookahead.gather(
                self.problem, self.posterior, some, theta, mass.ravel(), starts
            )
            gains[first : first + 8] = np.transpose([cloud.gain(m) for m in self.problem.models])
        return gains

    def mle(self, rows: Ints) -> Floats:
        return np.array([self._peak(row) for row in rows])

    def _peak(self, row: int) -> Floats:
        """Climb from the mean and from the likeliest particle. The first settles ties."""
        log_likelihood = functools.partial(self._log_likelihood, *history(self.ledger, row))
        mean, unit = self.posterior.mean[:, row, None], self.problem.prior.spread[:, None]
        bounds = (self.problem.central_box - mean) / unit
        steps = 1e-4 * np.sqrt(np.diag(self.posterior.covariance[..., row])) / unit[:, 0]
        stencil = np.hstack([0 * mean, np.diag(steps), -np.diag(steps)])

        def depth_and_slope(point: Floats) -> tuple[float, Floats]:
            points = np.clip(point[:, None] + stencil, bounds[:, :1], bounds[:, 1:])
            depth = -log_likelihood(mean + unit * points)
            above, below = slice(1, len(point) + 1), slice(len(point) + 1, None)
            widths = np.diag(points[:, above] - points[:, below])
            return depth[0], (depth[above] - depth[below]) / widths

        likeliest = self._theta[row, :, log_likelihood(self._theta[row]).argmax(), None]
        near, far = (
            optimize.minimize(
                depth_and_slope,
                np.clip(start[:, 0], *bounds.T),
                jac=True,
                bounds=bounds,
                method="L-BFGS-B",
            )
            for start in (0 * mean, (likeliest - mean) / unit)
        )
        return np.asarray(mean[:, 0] + unit[:, 0] * (far if far.fun < near.fun - 0.01 else near).x)

    def quantiles(self, rows: Ints, levels: Floats) -> Floats:
        values = [
            np.quantile(
                self._theta[row], levels, 1, weights=self._weights[row], method="inverted_cdf"
            )
            for row in rows
        ]
        return np.array(values).swapaxes(1, 2)
