"""The base of beliefs that Python updates, and that hold each posterior as weighted points."""

from abc import abstractmethod
from typing import NamedTuple

import numpy as np
from scipy import optimize

from active_env._compiled import compiled_methods
from active_env.arrays import Floats, Ints
from active_env.beliefs.base import NOT_STARTED, Belief
from active_env.beliefs.ledger import Ledger, history
from active_env.problem import Problem


@compiled_methods
class Progress(NamedTuple):
    """How many readings each row has learned. Compiled code only checks that it is all."""

    ledger: Ledger
    learned: Ints

    def restart(self, row: int) -> None:
        self.learned[row] = NOT_STARTED

    def add(self, row: int, source: int, reading: float) -> None:
        return

    def refresh(self, rows: Ints) -> bool:
        complete = True
        for row in rows:
            complete &= self.learned[row] == self.ledger.n_samples[row]
        return complete


class WeightedBelief(Belief):
    """A subclass gives `fits`, `learn` and `points`. All else follows from the points."""

    arrays: Progress

    def __init__(self, problem: Problem, ledger: Ledger) -> None:
        super().__init__(problem, ledger)
        self.arrays = Progress(ledger, np.full(self.rows, NOT_STARTED))

    @abstractmethod
    def learn(self, row: int, learned: int) -> None:
        """Take in `history(ledger, row, learned)`; or, given NOT_STARTED, all from the prior."""

    def assist(self, rows: Ints) -> None:
        prior, learned, times = self.problem.prior, self.arrays.learned, self.ledger.n_samples
        for row in rows[learned[rows] != times[rows]].tolist():
            self.learn(row, learned[row])
            mean, covariance = (
                self.moments_of(row) if times[row] else (prior.mean, prior.covariance)
            )
            self.moments.mean[:, row], self.moments.covariance[..., row] = mean, covariance
            learned[row] = times[row]

    def moments_of(self, row: int) -> tuple[Floats, Floats]:
        theta, mass, _ = self.points(np.array([row]))
        offsets = theta - (mean := theta @ mass)[:, None]
        return mean, (offsets * mass) @ offsets.T

    def quantiles(self, rows: Ints, levels: Floats) -> Floats:
        each = (self.points(row[None]) for row in rows)
        values = [
            np.quantile(p.theta, levels, 1, weights=p.mass, method="inverted_cdf") for p in each
        ]
        return np.array(values).swapaxes(1, 2)

    def mle(self, rows: Ints) -> Floats:
        return np.array([self._peak(row) for row in rows])

    def _peak(self, row: int) -> Floats:
        """Climb from the mean, which settles ties, and from any point that is higher still."""
        log_likelihood = self.log_likelihood(*history(self.ledger, row))
        mean, unit = self.moments.mean[:, row, None], self.problem.prior.spread[:, None]
        bounds = (self.problem.central_box - mean) / unit
        steps = 1e-4 * np.sqrt(np.diag(self.moments.covariance[..., row])) / unit[:, 0]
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

        theta = self.points(np.array([row])).theta
        peak, heights = climb(mean[:, 0]), log_likelihood(theta)
        if heights.max() > 0.01 - peak.fun:
            other = climb(theta[:, heights.argmax()])
            peak = other if other.fun < peak.fun - 0.01 else peak
        return np.asarray(mean[:, 0] + unit[:, 0] * peak.x)
