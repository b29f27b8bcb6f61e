"""The exact posterior under a normal prior and linear sources."""

from typing import NamedTuple

import numpy as np
from scipy import optimize, special

from active_env._compiled import Ref, compiled_methods, inlined, kernel
from active_env.arrays import Floats, Ints, Keys
from active_env.beliefs import draws, potter
from active_env.beliefs.base import Belief
from active_env.beliefs.copies import repeat_rows
from active_env.beliefs.cubature import normal_rule
from active_env.beliefs.ledger import Ledger, taught_counts
from active_env.beliefs.moments import Moments
from active_env.beliefs.points import Points
from active_env.problem import Problem


@compiled_methods
class Gaussians(NamedTuple):
    """A covariance is `root.T @ root`. Readings are kept less their source's `offset`."""

    moments: Moments
    prior_root: Floats
    coefficients: Floats
    offset: Floats
    noise: Floats
    loadings: Floats  # scratch: see `potter`
    # By row:
    mean: Floats
    root: Floats
    totals: Floats  # of each source's readings

    def restart(self, row: int) -> None:
        for source in range(len(self.noise)):
            self.totals[row, source] = 0.0
        for part in range(len(self.moments.parts)):
            self.mean[row, part] = self.moments.prior_mean[part]
            for column in range(len(self.moments.parts)):
                self.root[row, part, column] = self.prior_root[part, column]

    def add(self, row: int, source: int, reading: float) -> None:
        size, variance = len(self.moments.parts), _set_loadings(self, row, source)
        self.totals[row, source] += reading - self.offset[source]
        step = (reading - self.offset[source] - self.predicted(row, source)) / variance
        shrinkage = potter.shrinkage(variance, self.noise[source])
        for part in range(size):
            self.loadings[1, part] = self.loadings[0, part] * shrinkage
        for k in range(size):
            self.mean[row, k] += step * potter.reduce_column(
                self.root, (row,), 0, size, k, self.loadings
            )

    def refresh(self, rows: Ints) -> bool:
        size = len(self.moments.parts)
        for row in rows:
            for first in range(size):
                self.moments.mean[first, row] = self.mean[row, first]
                for second in range(size):
                    total = 0.0
                    for part in range(size):
                        total += self.root[row, part, first] * self.root[row, part, second]
                    self.moments.covariance[first, second, row] = total
        return True

    def predicted(self, row: int, source: int) -> float:
        total = 0.0
        for part in range(len(self.moments.parts)):
            total += self.coefficients[source, part] * self.mean[row, part]
        return total

    def explained(self, row: int, source: int, weights: Floats) -> float:
        variance, total = _set_loadings(self, row, source), 0.0
        for k in range(len(self.moments.parts)):
            covariance = 0.0
            for part in range(len(self.moments.parts)):
                covariance += self.root[row, part, k] * self.loadings[0, part]
            total += weights[k] * covariance * covariance
        return total / variance


@inlined
def _set_loadings(gaussians: Gaussians, row: int, source: int) -> float:
    """Returns the predictive variance of the source's reading."""
    variance = 0.0
    for part in range(len(gaussians.moments.parts)):
        loading = 0.0
        for k in range(len(gaussians.moments.parts)):
            loading += gaussians.root[row, part, k] * gaussians.coefficients[source, k]
        gaussians.loadings[0, part] = loading
        variance += loading * loading
    return float(variance + gaussians.noise[source])


@kernel
def _explained(gaussians: Gaussians, rows: Ints, weights: Floats, out: Floats) -> None:
    for place in range(len(rows)):
        for source in range(out.shape[1]):
            out[place, source] = gaussians.explained(rows[place], source, weights)


class GaussianBelief(Belief):
    preference = 2
    arrays: Gaussians

    @staticmethod
    def fits(problem: Problem) -> bool:
        return problem.prior.is_normal and all(one.linear for one in problem.likelihoods)

    def __init__(self, problem: Problem, ledger: Ledger) -> None:
        super().__init__(problem, ledger)
        size, forms = problem.prior.size, [one.linear or () for one in problem.likelihoods]
        coefficients, offset, sd = map(np.array, zip(*forms, strict=True))
        self.arrays = Gaussians(
            self.moments,
            np.linalg.cholesky(problem.prior.covariance).T.astype(float, order="C"),
            coefficients,
            offset,
            noise=sd**2,
            loadings=np.zeros((2, size)),
            mean=np.zeros((self.rows, size)),
            root=np.zeros((self.rows, size, size)),
            totals=np.zeros((self.rows, problem.n_sources)),
        )
        self._ref = Ref(self.arrays)

    def repeat_rows(self, runs: Ints) -> None:
        repeat_rows(runs, self.arrays.mean, self.arrays.root, self.arrays.totals)

    def _at_scores(self, rows: Ints, scores: Floats) -> Floats:
        return np.asarray(self.arrays.mean[rows, :, None] + self.arrays.root[rows].mT @ scores)

    def points(self, rows: Ints, fine: bool = False) -> Points:
        scores, mass = normal_rule(self.problem.prior.size, fine)
        return Points.of(self._at_scores(rows, scores), mass)

    def fine_points(self, rows: Ints) -> Points:
        return self.points(rows, fine=True)

    def sample(self, rows: Ints, keys: Keys, count: int) -> Floats:
        levels = draws.levels(keys, self.problem.prior.size, count)
        return self._at_scores(rows, special.ndtri(levels))

    def explained_variance(self, rows: Ints, weights: Floats) -> Floats:
        explained = np.empty((len(rows), self.problem.n_sources))
        _explained(self._ref, rows, weights, explained)  # type: ignore[arg-type]
        return explained

    def information_gain(self, rows: Ints) -> Floats:
        signal = ((self.arrays.root[rows] @ self.arrays.coefficients.T) ** 2).sum(axis=1)
        return np.asarray(0.5 * np.log1p(signal / self.arrays.noise))

    def information(self, rows: Ints) -> Floats:
        mean, root = self.arrays.mean[rows], self.arrays.root[rows]
        spread = ((root @ np.linalg.inv(self.arrays.prior_root)) ** 2).sum(axis=(1, 2))
        return np.asarray(self.log_ratio(rows, mean.T) + 0.5 * (spread - mean.shape[1]))

    def log_ratio(self, rows: Ints, theta: Floats) -> Floats:
        root, offsets = self.arrays.root[rows], theta.T - self.arrays.mean[rows]
        squares = np.linalg.solve(root.mT, offsets[..., None])[..., 0] ** 2
        log_density = -0.5 * (squares + np.log(2 * np.pi)).sum(axis=1) - np.linalg.slogdet(root)[1]
        return np.asarray(log_density - self.problem.prior.log_density(theta))

    def mle(self, rows: Ints) -> Floats:
        arrays, (lowest, highest) = self.arrays, self.problem.central_box.T
        counts = taught_counts(self.ledger, rows)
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
        sd = np.sqrt(np.einsum("iin->ni", self.moments.covariance[..., rows]))
        return np.asarray(self.arrays.mean[rows, :, None] + sd[..., None] * special.ndtri(levels))
