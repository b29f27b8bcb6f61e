"""The exact posterior under a normal prior and linear sources."""

import math
from typing import NamedTuple

import numpy as np
from scipy import optimize, special

from active_env.arrays import Floats, Ints
from active_env.beliefs.base import Belief
from active_env.beliefs.posterior import (
    Posterior,
    count_feature,
    gain_feature,
    moment_features,
    raw_gain,
)
from active_env.compiled import Ref, compiled_methods, inlined, kernel
from active_env.compiled.lanes import Lanes
from active_env.features import Feature, Screen
from active_env.ledger import Ledger
from active_env.problem import Problem
from active_env.source import LinearSource


@inlined
def project(root: Floats, coefficients: Floats, scratch: Floats) -> float:
    """The variance of `coefficients · θ`, where θ has the covariance `root @ root.T`.

    Leaves `root.T @ coefficients` in `scratch[0]`, and its covariance with θ in `scratch[1]`.
    """
    variance = 0.0
    for column in range(root.shape[1]):
        total = 0.0
        for part in range(root.shape[0]):
            total += root[part, column] * coefficients[part]
        scratch[0, column] = total
        variance += total * total
    for part in range(root.shape[0]):
        total = 0.0
        for column in range(root.shape[1]):
            total += root[part, column] * scratch[0, column]
        scratch[1, part] = total
    return variance


@inlined
def condition(
    mean: Floats, root: Floats, coefficients: Floats, noise: float, reading: float, scratch: Floats
) -> None:
    """Potter's update by a reading with the variance `noise`: no variance can turn negative."""
    variance = project(root, coefficients, scratch) + noise
    for part in range(len(mean)):
        reading -= coefficients[part] * mean[part]
    shrink = 1 / (variance + math.sqrt(variance * noise))
    for part in range(len(mean)):
        mean[part] += scratch[1, part] * reading / variance
        for column in range(root.shape[1]):
            root[part, column] -= shrink * scratch[1, part] * scratch[0, column]


@compiled_methods
class Gaussians(NamedTuple):
    ledger: Ledger
    posterior: Posterior
    prior_root: Floats
    coefficients: Floats
    noise: Floats
    # By row:
    mean: Floats
    root: Floats
    totals: Floats  # of each source's readings
    scratch: Floats

    def restart(self, row: int) -> None:
        for source in range(len(self.noise)):
            self.totals[row, source] = 0.0
        for part in range(len(self.posterior.parts)):
            self.mean[row, part] = self.posterior.prior_mean[part]
            for column in range(len(self.posterior.parts)):
                self.root[row, part, column] = self.prior_root[part, column]

    def add(self, row: int, source: int, reading: float) -> None:
        coefficients, noise = self.coefficients[source], self.noise[source]
        condition(self.mean[row], self.root[row], coefficients, noise, reading, self.scratch)
        self.totals[row, source] += reading

    def update(self, rows: Ints, screen: Screen, observe: bool) -> bool:
        posterior, size = self.posterior, len(self.posterior.parts)
        for row in rows:
            for first in range(size):
                posterior.mean[first, row] = self.mean[row, first]
                for second in range(size):
                    total = 0.0
                    for column in range(size):
                        total += self.root[row, first, column] * self.root[row, second, column]
                    posterior.covariance[first, second, row] = total
            for source in range(len(self.noise) if observe and screen.summary else 0):
                column = posterior.summary_width() + 2 * source
                gain = _gain(self, row, source) * self.ledger.available[row, source]
                screen.raw[row, column] = raw_gain(self.ledger, source, gain)
                screen.raw[row, column + 1] = self.ledger.counts[row, source] + 1
        posterior.conclude_all(self.ledger, screen, observe)
        return True

    def loss(self, row: int, theta: Floats) -> Lanes:
        return self.posterior.squared_error(row, theta)


@inlined
def _gain(gaussians: Gaussians, row: int, source: int) -> float:
    variance = project(gaussians.root[row], gaussians.coefficients[source], gaussians.scratch)
    explained = 0.0
    for part in range(len(gaussians.posterior.parts)):
        explained += gaussians.posterior.weights[part] * gaussians.scratch[1, part] ** 2
    return float(explained / (variance + gaussians.noise[source]))


@kernel
def _gains(gaussians: Gaussians, rows: Ints, out: Floats) -> None:
    for place in range(len(rows)):
        for source in range(out.shape[1]):
            out[place, source] = _gain(gaussians, rows[place], source)


class GaussianBelief(Belief):
    arrays: Gaussians

    @staticmethod
    def fits(problem: Problem) -> bool:
        linear = all(isinstance(source, LinearSource) for source in problem.sources)
        return linear and problem.prior.is_normal

    def __init__(self, problem: Problem, ledger: Ledger) -> None:
        super().__init__(problem, ledger)
        size = problem.prior.size
        sources = [source for source in problem.sources if isinstance(source, LinearSource)]
        self.arrays = Gaussians(
            ledger,
            self.posterior,
            prior_root=np.linalg.cholesky(problem.prior.covariance),
            coefficients=np.array([source.coefficients for source in sources]),
            noise=np.array([source.sd**2 for source in sources]),
            mean=np.zeros((self.rows, size)),
            root=np.zeros((self.rows, size, size)),
            totals=np.zeros((self.rows, problem.stop)),
            scratch=np.zeros((2, size)),
        )
        self._ref = Ref(self.arrays)

    def features(self, summary: bool) -> list[Feature]:
        features = moment_features(self.problem, summary)
        for source in range(self.problem.stop if summary else 0):
            features += [gain_feature(source), count_feature(source)]
        return features

    def gain(self, rows: Ints) -> Floats:
        gains = np.empty((len(rows), self.problem.stop))
        _gains(self._ref, rows, gains)  # type: ignore[arg-type]
        return gains

    def mle(self, rows: Ints) -> Floats:
        arrays, (lowest, highest) = self.arrays, self.problem.central_box.T
        counts = self.problem.taught(self.ledger.counts[rows])
        mean = arrays.mean[rows]
        weight = np.sqrt(counts / arrays.noise)
        design = weight[:, :, None] * arrays.coefficients
        misfit = weight * (
            arrays.totals[rows] / np.maximum(counts, 1) - mean @ arrays.coefficients.T
        )
        # Episodes share few designs, so each is inverted once.
        as_bytes = np.ascontiguousarray(counts).view(f"V{counts[0].nbytes}")[:, 0]
        _, first, which = np.unique(as_bytes, return_index=True, return_inverse=True)
        inverse = np.linalg.pinv(design[first], rtol=1e-12)[which]
        peak = mean + np.einsum("nmk,nk->nm", inverse, misfit)
        for row in np.flatnonzero(((peak < lowest) | (peak > highest)).any(axis=1)):
            # A faint pull towards the mean settles ties.
            pull = 1e-6 * np.eye(len(lowest)) / self.problem.prior.sd.max()
            fit = optimize.lsq_linear(
                np.vstack([design[row], pull]),
                np.append(misfit[row], np.zeros(len(pull))),
                (lowest - mean[row], highest - mean[row]),
                method="bvls",
                tol=1e-15,
            )
            peak[row] = mean[row] + fit.x
        return np.asarray(peak)

    def quantiles(self, rows: Ints, levels: Floats) -> Floats:
        sd = np.sqrt(np.einsum("iin->ni", self.posterior.covariance[..., rows]))
        return np.asarray(self.arrays.mean[rows, :, None] + sd[..., None] * special.ndtri(levels))
