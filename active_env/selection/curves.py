"""A candidate placed at the locations: a prior over curves, each of which is K values."""

import dataclasses
from collections.abc import Callable
from typing import TypeAlias

import numpy as np
from numpy.typing import ArrayLike
from scipy import optimize, special

from active_env._compiled import compiled, inlined
from active_env.arrays import Floats, Ints
from active_env.problem.priors import Prior
from active_env.problem.snapshot import snapshot
from active_env.selection.locations import as_argument

HUGE = 1e50  # a curve that overflows in its prior's far tails is held at this
_TYPICAL = 512  # the probes after these include far tails


def square_root(covariance: Floats, label: str) -> Floats:
    """As few rows as give `root.T @ root == covariance`."""
    sd = np.sqrt(np.abs(np.diag(covariance)))
    sd[sd == 0] = 1
    correlation = covariance / np.outer(sd, sd)
    sizes, directions = np.linalg.eigh(correlation)
    if not np.allclose(correlation, correlation.T) or sizes[0] < -1e-9 * abs(sizes[-1]):
        raise ValueError(f"{label} is no covariance: it must be symmetric, positive semi-definite")
    kept = sizes > 1e-14 * sizes[-1]
    return np.asarray((directions[:, kept] * np.sqrt(sizes[kept])).T * sd)


@inlined
def _inner(one: Floats, other: Floats, weights: Floats) -> float:
    total = 0.0
    for k in range(len(weights)):
        total += weights[k] * one[k] * other[k]
    return total


@compiled
def _project(terms: Floats, values: Floats, weights: Floats) -> Floats:
    """Weighted least squares by Gram–Schmidt, which for so few terms is faster than LAPACK."""
    fits, basis = np.zeros(values.shape), np.empty(terms.shape)
    for row in range(len(values)):
        rank, weight = 0, weights[row]
        for part in range(len(terms)):
            term, new = terms[part], basis[rank]
            for k in range(len(new)):
                new[k] = term[k]
            for index in range(2 * rank):  # the second pass removes the first one's rounding
                earlier = basis[index % rank]
                overlap = _inner(new, earlier, weight)
                for k in range(len(new)):
                    new[k] -= overlap * earlier[k]
            left = _inner(new, new, weight)
            if left > 1e-22 * _inner(term, term, weight):
                share, scale = _inner(new, values[row], weight) / left, 1 / np.sqrt(left)
                for k in range(len(new)):
                    fits[row, k] += share * new[k]
                    new[k] *= scale
                rank += 1
    return fits


@dataclasses.dataclass(frozen=True)
class GaussianCurves:
    """`mean + z @ root`, where z is standard normal."""

    mean: Floats
    root: Floats
    is_parametric: bool = True  # so that least squares can fit it

    @property
    def size(self) -> int:
        return len(self.root)

    def sample(self, levels: Floats) -> Floats:
        """K×n curves from size×n uniform numbers."""
        return np.asarray(self.mean[:, None] + self.root.T @ special.ndtri(levels))

    def fit(self, values: Floats, weights: Floats) -> Floats:
        """n×K curves of least Σ weights × misfit². Terms that earlier ones make idle stay put."""
        return self.mean + _project(np.ascontiguousarray(self.root), values - self.mean, weights)

    def log_density(self, values: Floats, sd: Floats) -> Floats:
        """Of K×n curves seen with the noise `sd`, up to a constant that all candidates share."""
        _, sizes, directions = np.linalg.svd(self.root / sd, full_matrices=False)
        offsets = (values - self.mean[:, None]) / sd[:, None]
        along = directions @ offsets
        misfit = ((offsets - directions.T @ along) ** 2).sum(axis=0)
        return np.asarray(
            -0.5 * (misfit + (1 / (1 + sizes**2)) @ along**2 + np.log1p(sizes**2).sum())
        )

    def behaviour(self) -> list[Floats]:
        return [self.mean, self.root.T @ self.root]

    def digest(self) -> str:
        return snapshot(self).digest


class NonlinearCurves:
    """`curve(x, θ)` under a prior of θ. `mean` and `root` are rough moments, without its tails."""

    is_parametric = True

    def __init__(
        self, curve: Callable[[Floats, Floats], ArrayLike], prior: Prior, points: Floats, label: str
    ) -> None:
        self.prior, self.size = prior, prior.size
        self._curve, self._points, self._label = curve, points, label
        self._probes = prior.probes
        self._probed = self._checked(self._probes)
        typical = self._checked(self._probes[:, :_TYPICAL], limit=HUGE)
        alone = self.at(self._probes[:, :1], np.array([0]))
        if not np.allclose(alone, typical[:1, :1], rtol=1e-6, atol=0):
            raise ValueError(f"{label}: curve(x, theta) must work element by element")
        typical = np.clip(typical, *np.quantile(typical, [0.01, 0.99], axis=1, keepdims=True))
        self.mean = typical.mean(axis=1)
        self.root = (typical.T - self.mean) / np.sqrt(typical.shape[1])

    def at(self, theta: Floats, sources: Ints | slice = slice(None)) -> Floats:
        """The values at these locations (rows) for each column of θ."""
        points, shown = self._points[sources], theta[:, None].copy()
        x = as_argument(points)[..., None]
        try:
            with np.errstate(all="ignore"):
                values = self._curve(x, shown if self.prior.is_vector else shown[0])
            table, shape = np.asarray(values, float), (len(points), theta.shape[1])
            return table if table.shape == shape else np.broadcast_to(table, shape).copy()
        except Exception as error:
            raise ValueError(
                f"{self._label}: curve(x, theta) must broadcast a column of x against a row of θ, "
                f"but failed ({type(error).__name__}: {error})"
            ) from error

    def _checked(self, theta: Floats, limit: float = np.inf) -> Floats:
        values = self.at(theta)
        if not (valid := np.abs(values) <= limit).all():
            source, column = np.argwhere(~valid)[0]
            raise ValueError(
                f"{self._label} is {values[source, column]} at x = {self._points[source]} and "
                f"θ = {theta[:, column]}: choose a prior under which the curve stays finite"
            )
        return np.clip(values, -HUGE, HUGE)

    def sample(self, levels: Floats) -> Floats:
        return self._checked(self.prior.sample(levels))

    def _best_theta(self, values: Floats, weights: Floats) -> Floats:
        prior, reach = self.prior, np.sqrt(weights)
        start = self._probes[:, (weights @ (self._probed - values[:, None]) ** 2).argmin()]
        if not weights.any():
            return np.asarray(prior.median)
        fit = optimize.least_squares(
            lambda theta: reach * (np.clip(self.at(theta[:, None])[:, 0], -HUGE, HUGE) - values),
            start,
            bounds=(prior.lower, prior.upper),
            x_scale=prior.spread,
        )
        return np.asarray(fit.x)

    def fit(self, values: Floats, weights: Floats) -> Floats:
        """n×K curves of least Σ weights × misfit², by descent from the best of 1,024 starts."""
        return np.transpose(self.at(np.transpose(list(map(self._best_theta, values, weights)))))

    def tangent(self, values: Floats, weights: Floats) -> GaussianCurves:
        """The linear model that touches this one at its fit to one curve."""
        theta, prior = self._best_theta(values, weights)[:, None], self.prior
        steps = 1e-5 * np.diag(prior.spread)
        above, below = prior.inside(theta + steps), prior.inside(theta - steps)
        slopes = (self.at(above) - self.at(below)) / np.diag(above - below)
        return GaussianCurves(self.at(theta)[:, 0], (slopes * prior.spread).T)

    def log_density(self, values: Floats, sd: Floats) -> Floats:
        """As for Gaussian curves, on the tangent."""
        return np.concatenate(
            [self.tangent(one, sd**-2.0).log_density(one[:, None], sd) for one in values.T]
        )

    def behaviour(self) -> list[Floats]:
        return [*self._probes, self._probed]

    def digest(self) -> str:
        return self.prior.digest + snapshot(self._curve).digest


Curves: TypeAlias = GaussianCurves | NonlinearCurves
