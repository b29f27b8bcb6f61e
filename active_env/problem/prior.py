"""The prior of θ: one scipy distribution, a list of independent ones, or a multivariate normal."""

from typing import Any

import numpy as np
from scipy import special, stats

from active_env import chance
from active_env.arrays import Bools, Floats, Keys
from active_env.problem.immutable import Immutable
from active_env.problem.snapshot import scipy_name, snapshot

MAX_PARTS = 8
# A source must be valid on all but this share of the prior. Past it, invalid means impossible.
UNCHECKED_SHARE = 1e-10
_FrozenMultivariateNormal = type(stats.multivariate_normal())


class Prior(Immutable):
    """Arrays of θ have its parts on the first axis, even when there is only one."""

    def __init__(self, given: Any) -> None:
        given, self.digest, _ = snapshot(given, final=True)
        self.is_vector = isinstance(given, list | tuple | _FrozenMultivariateNormal)
        self._joint = given if isinstance(given, _FrozenMultivariateNormal) else None
        if self._joint is not None:
            sds = np.sqrt(np.diag(given.cov))
            given = [stats.norm(mean, sd) for mean, sd in zip(given.mean, sds, strict=True)]
        self.parts = tuple(map(_on_a_line, given if self.is_vector else [given]))
        self.size = len(self.parts)
        if not 1 <= self.size <= MAX_PARTS:
            raise ValueError(f"θ must have from 1 to {MAX_PARTS} parts, not {self.size}")
        self.mean, variance = np.transpose([_moments(part) for part in self.parts]).copy()
        self.sd = np.sqrt(variance)
        self.covariance = np.diag(variance) if self._joint is None else self._joint.cov
        correlation = self.covariance / np.outer(self.sd, self.sd)
        if np.linalg.eigvalsh(correlation)[0] < 1e-12:
            raise ValueError("the prior's covariance is singular: drop the parts that others fix")
        self._mixing = np.linalg.cholesky(correlation)
        self._whitening = np.linalg.inv(self._mixing)
        self.is_normal = all(scipy_name(part.dist) == "norm" for part in self.parts)
        self.lower, self.upper = np.array([part.support() for part in self.parts], float).T
        low, self.median, high = self.quantiles(np.array([0.25, 0.5, 0.75])).T
        # Unlike the SD, this stays near the bulk of a prior with heavy tails.
        self.spread = np.maximum((high - low) / 1.349, 1e-3 * self.sd)
        self.probes = self._probes()

    def _probes(self) -> Floats:
        """Points spread evenly over the prior, and far into each part's tails."""
        strides = np.sqrt([2, 3, 5, 7, 11, 13, 17, 19])[: self.size, None]
        tails = np.geomspace(UNCHECKED_SHARE / 2, 1e-3, 8)
        levels = np.arange(1.0, 1025.0) * strides % 1.0
        for part in range(self.size):
            levels[part, 512 + 16 * part : 528 + 16 * part] = [*tails, *(1 - tails)]
        return self.sample(levels)

    def draw(self, episode_keys: Keys) -> Floats:
        """m×n: the true θ of each episode."""
        return self.sample(
            chance.uniform_table(episode_keys, chance.FOR_THETA, np.arange(self.size))
        )

    def quantiles(self, levels: Floats) -> Floats:
        """Each part's quantiles, at levels that are shared or given for each part."""
        levels = np.broadcast_to(levels, (self.size, levels.shape[-1]))
        pairs = zip(self.parts, levels, strict=True)
        return self.inside(np.array([part.ppf(level) for part, level in pairs]))

    def central_box(self, outside: float) -> Floats:
        """m×2: each part's range, but for this share of its mass."""
        return self.quantiles(np.array([outside / 2, 1 - outside / 2]))

    def inside(self, theta: Floats) -> Floats:
        """Move values that rounded onto an end of the support, where models often break."""
        lowest = np.nextafter(self.lower + 1e-150 * self.sd, np.inf)
        highest = np.nextafter(self.upper - 1e-150 * self.sd, -np.inf)
        return np.clip(theta, lowest[:, None], highest[:, None])

    def is_in_gap(self, theta: Floats) -> Bools:
        """For each column of θ: whether the density is 0 there, between the support's ends."""
        at_end = ((theta == self.lower[:, None]) | (theta == self.upper[:, None])).any(axis=0)
        return np.asarray((self.log_density(theta) == -np.inf) & ~at_end)

    def sample(self, uniforms: Floats) -> Floats:
        if self._joint is None:
            return self.quantiles(uniforms)
        return self.mix(special.ndtri(uniforms))

    def mix(self, scores: Floats) -> Floats:
        """θ of a normal prior, from independent standard normal scores."""
        return np.asarray(self.mean[:, None] + self.sd[:, None] * (self._mixing @ scores))

    def log_density(self, theta: Floats) -> Floats:
        """Up to a constant."""
        with np.errstate(all="ignore"):
            if not self.is_normal:
                pairs = zip(self.parts, theta, strict=True)
                return np.asarray(sum(part.logpdf(values) for part, values in pairs))
            scores = self._whitening @ ((theta - self.mean[:, None]) / self.sd[:, None])
            return np.asarray(-0.5 * np.einsum("pn,pn->n", scores, scores))


def _on_a_line(part: Any) -> Any:
    """SciPy repeats a von Mises density on every turn. A prior is the turn about its centre."""
    if scipy_name(getattr(part, "dist", None)) == "vonmises":
        return stats.vonmises_line(*part.args, **part.kwds)
    return part


def _moments(part: Any) -> tuple[float, float]:
    if not isinstance(getattr(part, "dist", None), stats.rv_continuous):
        raise TypeError(
            "a prior must be a continuous scipy.stats distribution with its arguments, such as "
            f"stats.norm(0, 1), a list of them, or a stats.multivariate_normal; not {part!r}"
        )
    with np.errstate(all="ignore"):
        mean, variance = part.stats("mv")
        valid = not np.isnan(part.support()).any()
    if np.ndim(mean):
        raise ValueError("a prior's arguments must be numbers: for a vector θ, list its priors")
    if not valid:
        raise ValueError(f"the {part.dist.name} prior's arguments are invalid")
    if not 0 < variance < np.inf:
        raise ValueError(
            f"the {part.dist.name} prior has no finite variance, so the cost has none either: "
            "truncate it or choose lighter tails"
        )
    return float(mean), float(variance)
