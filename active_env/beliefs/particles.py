"""The posterior of a θ of three or more parts, as weighted particles."""

from typing import NamedTuple

import numpy as np
from scipy import optimize

from active_env.arrays import Floats, Ints
from active_env.beliefs import lookahead, smc
from active_env.beliefs.base import UNBORN, Belief
from active_env.beliefs.lookahead.cloud import gather
from active_env.beliefs.posterior import Posterior, count_feature, moment_features
from active_env.compiled import compiled_methods
from active_env.compiled.lanes import Lanes
from active_env.features import Feature, Screen
from active_env.ledger import Ledger, history
from active_env.problem import Problem

PARTICLES = 4096
_SUSPECT = -1e6  # impossible readings have a far lower log evidence


@compiled_methods
class Particles(NamedTuple):
    """Each move calls the user's functions, so Python does all the learning."""

    ledger: Ledger
    posterior: Posterior
    learned: Ints

    def restart(self, row: int) -> None:
        self.learned[row] = UNBORN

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
        self.arrays = Particles(ledger, self.posterior, np.full(self.rows, UNBORN))
        self._swarm = smc.Swarm(problem.prior, ledger, PARTICLES)
        self._log_evidence = np.zeros(self.rows)

    def _likelihood(self, sources: Ints, readings: Floats) -> smc.LogLikelihood:
        models = {source: self.problem.models[source] for source in sorted(set(sources.tolist()))}
        parts = [(model, model.likelihood(readings[sources == k])) for k, model in models.items()]

        def log_likelihood(theta: Floats) -> Floats:
            total = np.zeros(theta.shape[1])
            for model, of_parameters in parts:
                total += of_parameters(model.parameters(theta))
            return total

        return log_likelihood

    def assist(self, rows: Ints) -> None:
        prior, learned, times = self.problem.prior, self.arrays.learned, self.ledger.n_samples
        for row in rows[learned[rows] != times[rows]]:
            density = self._swarm.learn(row, learned[row], self._likelihood)
            self._log_evidence[row] = density + self._log_evidence[row] * (learned[row] != UNBORN)
            mean, covariance = prior.mean, prior.covariance
            if times[row]:
                theta, weights = self._swarm.theta[row], self._swarm.weights[row]
                mean = theta @ weights
                offsets = theta - mean[:, None]
                covariance = (offsets * weights) @ offsets.T
            self.posterior.mean[:, row], self.posterior.covariance[..., row] = mean, covariance
            learned[row] = times[row]

    def features(self, summary: bool) -> list[Feature]:
        counts = map(count_feature, range(self.problem.stop if summary else 0))
        return [*moment_features(self.problem, summary), *counts]

    def best_guess(self, row: int) -> Floats | None:
        if self._log_evidence[row] > _SUSPECT:
            return None
        return np.asarray(self._swarm.theta[row, :, self._swarm.weights[row].argmax()])

    def gain(self, rows: Ints) -> Floats:
        return np.concatenate([self._gain(rows[at : at + 8]) for at in range(0, len(rows), 8)])

    def _gain(self, rows: Ints) -> Floats:
        theta, mass = (
            np.hstack(list(self._swarm.theta[rows])),
            self._swarm.weights[rows].astype(np.float32),
        )
        starts = PARTICLES * np.arange(len(rows) + 1)
        cloud = gather(self.problem, self.posterior, rows, theta, mass.ravel(), starts)
        shares = lookahead.explained_shares(self.problem, cloud, np.arange(self.problem.stop))
        return np.asarray(self.posterior.cost[rows, None] * shares)

    def mle(self, rows: Ints) -> Floats:
        return np.array([self._peak(row) for row in rows])

    def _peak(self, row: int) -> Floats:
        """Climb from the mean, which settles ties, and from any particle that is higher still."""
        log_likelihood = self._likelihood(*history(self.ledger, row))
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

        def climb(start: Floats) -> optimize.OptimizeResult:
            first = np.clip((start - mean[:, 0]) / unit[:, 0], *bounds.T)
            return optimize.minimize(
                depth_and_slope, first, jac=True, bounds=bounds, method="L-BFGS-B"
            )

        peak, heights = climb(mean[:, 0]), log_likelihood(self._swarm.theta[row])
        if heights.max() > 0.01 - peak.fun:
            other = climb(self._swarm.theta[row, :, heights.argmax()])
            peak = other if other.fun < peak.fun - 0.01 else peak
        return np.asarray(mean[:, 0] + unit[:, 0] * peak.x)

    def quantiles(self, rows: Ints, levels: Floats) -> Floats:
        values = [
            np.quantile(
                self._swarm.theta[row],
                levels,
                1,
                weights=self._swarm.weights[row],
                method="inverted_cdf",
            )
            for row in rows
        ]
        return np.array(values).swapaxes(1, 2)
