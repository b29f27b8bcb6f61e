"""θ without bounds, so that moves neither leave the support nor stall at its ends."""

import numpy as np
from scipy import special

from active_env._compiled import compiled
from active_env.arrays import Floats
from active_env.problem.priors import Prior

_STEPS = 2600
_SCORES = np.linspace(-6.5, 6.5, _STEPS + 1)


class FreeCoordinates:
    """Tables stand in for scipy's quantiles and densities, which take most of a move's time."""

    def __init__(self, prior: Prior) -> None:
        self._prior = prior
        self._has_lower, self._has_upper = np.isfinite(prior.lower), np.isfinite(prior.upper)
        self._bounded = np.flatnonzero(self._has_lower | self._has_upper)
        if not prior.is_normal:
            self._quantiles = self.of(prior.quantiles(special.ndtr(_SCORES)))
            low, high = self.of(prior.central_box(1e-3)).T[..., None]
            self._first, self._step = low - (high - low), 3 * (high - low) / _STEPS
            grid = self._first + self._step * np.arange(_STEPS + 1)
            self._log_priors = np.maximum(self._exact_log_priors(grid), -1e100)

    def sample(self, uniforms: Floats) -> Floats:
        """θ, as `Prior.sample` gives it."""
        if self._prior.is_normal:
            return self._prior.mix(special.ndtri(uniforms))
        places = (special.ndtri(uniforms) - _SCORES[0]) / (_SCORES[1] - _SCORES[0])
        return self.theta(_interpolate(self._quantiles, places))

    def of(self, theta: Floats) -> Floats:
        prior, free = self._prior, theta.copy()
        for part in self._bounded:
            above = np.log(theta[part] - prior.lower[part]) if self._has_lower[part] else 0
            below = np.log(prior.upper[part] - theta[part]) if self._has_upper[part] else 0
            free[part] = above - below
        return free

    def theta(self, free: Floats) -> Floats:
        prior, theta = self._prior, free.copy()
        for part in self._bounded:
            x, lower, upper = np.clip(free[part], -600, 600), prior.lower[part], prior.upper[part]
            if self._has_lower[part] and self._has_upper[part]:
                theta[part] = lower + (upper - lower) / (1 + np.exp(-x))
            else:
                theta[part] = lower + np.exp(x) if self._has_lower[part] else upper - np.exp(-x)
        return prior.inside(theta) if len(self._bounded) else theta

    def log_prior(self, free: Floats) -> Floats:
        """The density of the free coordinates, up to a constant."""
        if self._prior.is_normal:
            return self._prior.log_density(free)
        places = (free - self._first) / self._step
        values = _interpolate(self._log_priors, places)
        if len(far := np.flatnonzero(((places < 0) | (places > _STEPS)).any(axis=0))):
            values[:, far] = self._exact_log_priors(free[:, far])
        return np.asarray(values.sum(axis=0))

    def _exact_log_priors(self, free: Floats) -> Floats:
        """By part, which are independent."""
        pairs = zip(self._prior.parts, self.theta(free), strict=True)
        with np.errstate(all="ignore"):
            values = np.array([part.logpdf(theta) for part, theta in pairs])
        for part in self._bounded:
            x = free[part]
            if self._has_lower[part] and self._has_upper[part]:
                values[part] += special.log_expit(x) + special.log_expit(-x)
            else:
                values[part] += x if self._has_lower[part] else -x
        return values


@compiled
def _interpolate(table: Floats, places: Floats) -> Floats:
    values = np.empty(places.shape)
    for part in range(len(places)):
        for index in range(places.shape[1]):
            place = min(max(places[part, index], 0.0), _STEPS - 1e-9)
            step = np.uint64(place)
            low, high = table[part, step], table[part, step + np.uint64(1)]
            values[part, index] = low + (place - step) * (high - low)
    return values
