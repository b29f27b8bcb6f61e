"""A multivariate normal prior."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import special, stats
from scipy.sparse.csgraph import connected_components

from active_env.arrays import Floats
from active_env.problem.priors.base import Prior
from active_env.problem.priors.independent import Independent, standard_log_density
from active_env.problem.snapshot import snapshot


class MultivariateNormal(Independent):
    preference = 0
    is_vector = is_normal = True

    @staticmethod
    def fits(given: Any) -> bool:
        return isinstance(given, type(stats.multivariate_normal()))

    def __init__(self, given: Any) -> None:
        given, self.digest, _ = snapshot(given, final=True)
        sd = np.sqrt(np.diag(given.cov))
        if not np.isfinite(given.mean).all():
            raise ValueError(f"the prior's mean must be finite, not {given.mean}")
        if not sd.all() or np.linalg.eigvalsh(given.cov / np.outer(sd, sd))[0] < 1e-12:
            raise ValueError("the prior's covariance is singular: drop the parts that others fix")
        self.parts = tuple(map(stats.norm, given.mean, sd))
        self._mixing = np.linalg.cholesky(given.cov / np.outer(sd, sd))
        self._whitening = np.linalg.inv(self._mixing)
        ends = np.full(len(sd), np.inf)
        self._describe(given.mean, given.cov, -ends, ends)

    def sample(self, uniforms: Floats) -> Floats:
        return self.mix(special.ndtri(uniforms))

    def mix(self, scores: Floats) -> Floats:
        return super().mix(self._mixing @ scores)

    def log_density(self, theta: Floats) -> Floats:
        with np.errstate(all="ignore"):
            scores = self._whitening @ ((theta - self.mean[:, None]) / self.sd[:, None])
            return standard_log_density(scores, self.sd * np.diag(self._mixing))

    @property
    def groups(self) -> tuple[tuple[int, ...], ...]:
        count, labels = connected_components(self.covariance != 0)
        return tuple(tuple(np.flatnonzero(labels == k).tolist()) for k in range(count))

    def marginal(self, parts: Sequence[int]) -> Prior:
        mean, covariance = self.mean[list(parts)], self.covariance[np.ix_(parts, parts)]
        return MultivariateNormal(stats.multivariate_normal(mean, covariance, allow_singular=True))
