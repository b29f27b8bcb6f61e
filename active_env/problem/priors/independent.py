"""One scipy distribution, or a list of independent ones."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import stats

from active_env.arrays import Floats
from active_env.problem.priors.base import Prior
from active_env.problem.snapshot import scipy_name, snapshot


class Independent(Prior):
    preference = -1  # it takes what no other kind does, and says what is wrong with it

    @staticmethod
    def fits(given: Any) -> bool:
        return True

    def __init__(self, given: Any) -> None:
        given, self.digest, _ = snapshot(given, final=True)
        self.is_vector = isinstance(given, list | tuple)
        self.parts = tuple(map(_on_a_line, given if self.is_vector else [given]))
        mean, variance = np.reshape([_moments(part) for part in self.parts], (-1, 2)).T.copy()
        lower, upper = np.reshape([part.support() for part in self.parts], (-1, 2)).T.astype(float)
        self.is_normal = all(scipy_name(part.dist) == "norm" for part in self.parts)
        self._describe(mean, np.diag(variance), lower, upper)

    def sample(self, uniforms: Floats) -> Floats:
        return self.quantiles(uniforms)

    def quantiles(self, levels: Floats) -> Floats:
        levels = np.broadcast_to(levels, (self.size, levels.shape[-1]))
        pairs = zip(self.parts, levels, strict=True)
        return self.inside(np.array([part.ppf(level) for part, level in pairs]))

    def log_density(self, theta: Floats) -> Floats:
        with np.errstate(all="ignore"):
            if self.is_normal:
                scores = (theta - self.mean[:, None]) / self.sd[:, None]
                return standard_log_density(scores, self.sd)
            pairs = zip(self.parts, theta, strict=True)
            return np.asarray(sum(part.logpdf(values) for part, values in pairs))

    @property
    def groups(self) -> tuple[tuple[int, ...], ...]:
        return tuple((part,) for part in range(self.size))

    def marginal(self, parts: Sequence[int]) -> Prior:
        return Independent([self.parts[part] for part in parts])

    def mix(self, scores: Floats) -> Floats:
        return np.asarray(self.mean[:, None] + self.sd[:, None] * scores)


def standard_log_density(scores: Floats, scales: Floats) -> Floats:
    """The log density of independent normal parts with these SDs, at these standard scores."""
    constant = np.log(np.sqrt(2 * np.pi) * scales).sum()
    return np.asarray(-0.5 * np.einsum("pn,pn->n", scores, scores) - constant)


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
