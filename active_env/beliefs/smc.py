"""Sequential Monte Carlo for one episode: tempering, resampling and Metropolis moves."""

from collections.abc import Callable

import numpy as np
from scipy import optimize, special

from active_env.arrays import Floats
from active_env.prior import Prior

_LEAST_EFFECTIVE_SHARE = 0.6
_MOST_STAGES = 2000
_MOST_SWEEPS = 60
LogLikelihood = Callable[[Floats], Floats]


class FreeCoordinates:
    """θ without bounds, so that moves neither leave the support nor stall at its ends."""

    def __init__(self, prior: Prior) -> None:
        self._prior = prior
        self._has_lower, self._has_upper = np.isfinite(prior.lower), np.isfinite(prior.upper)

    def of(self, theta: Floats) -> Floats:
        prior, free = self._prior, theta.copy()
        for part in np.flatnonzero(self._has_lower | self._has_upper):
            above = np.log(theta[part] - prior.lower[part]) if self._has_lower[part] else 0
            below = np.log(prior.upper[part] - theta[part]) if self._has_upper[part] else 0
            free[part] = above - below
        return free

    def theta_and_log_prior(self, free: Floats) -> tuple[Floats, Floats]:
        prior, theta, log_slope = self._prior, free.copy(), np.zeros(free.shape[1])
        for part in np.flatnonzero(self._has_lower | self._has_upper):
            x, lower, upper = np.clip(free[part], -600, 600), prior.lower[part], prior.upper[part]
            if self._has_lower[part] and self._has_upper[part]:
                theta[part] = lower + (upper - lower) * special.expit(x)
                log_slope += special.log_expit(free[part]) + special.log_expit(-free[part])
            else:
                inward, end = (1, lower) if self._has_lower[part] else (-1, upper)
                theta[part] = end + inward * np.exp(inward * x)
                log_slope += inward * free[part]
        theta = prior.inside(theta)
        return theta, prior.log_density(theta) + log_slope


def _normalised(log_weights: Floats) -> Floats:
    weights = np.exp(log_weights - log_weights.max())
    return np.asarray(weights / weights.sum())


def _log_total(log_weights: Floats) -> float:
    top = log_weights.max()
    return float(top + np.log(np.exp(log_weights - top).sum()))


def _spare_share(log_weights: Floats) -> float:
    weights = _normalised(log_weights)
    return float(1 / (weights @ weights) / len(weights) - _LEAST_EFFECTIVE_SHARE)


def absorb(
    space: FreeCoordinates,
    theta: Floats,
    weights: Floats,
    earlier: LogLikelihood,
    latest: LogLikelihood,
    generator: Callable[[], np.random.Generator],
) -> tuple[Floats, Floats, float]:
    """The particles and weights after the `latest` readings, in steps that keep them spread.

    Also the log of those readings' predictive density.
    """
    log_weights, increment = np.log(np.maximum(weights, 1e-300)), latest(theta)
    power, rng, log_evidence = 0.0, None, 0.0
    for _ in range(_MOST_STAGES):
        top, before = increment.max(), _log_total(log_weights)
        increment -= top
        if _spare_share(log_weights + (1 - power) * increment) >= 0:
            log_weights += (1 - power) * increment
            log_evidence += (1 - power) * top + _log_total(log_weights) - before
            return theta, _normalised(log_weights), log_evidence
        step = _safe_step(log_weights, increment, 1 - power)
        power += step
        log_evidence += step * top + _log_total(log_weights + step * increment) - before
        rng = rng or generator()
        reached = _normalised(log_weights + step * increment).cumsum()
        picks = np.searchsorted(reached, (np.arange(len(reached)) + rng.random()) / len(reached))
        theta = _move(
            space, theta[:, np.minimum(picks, len(picks) - 1)], earlier, latest, power, rng
        )
        log_weights, increment = np.zeros(len(picks)), latest(theta)
    raise ValueError("the readings lie too far outside the prior for the particles to follow")


def _safe_step(log_weights: Floats, increment: Floats, most: float) -> float:
    def spare(log_step: float) -> float:
        return _spare_share(log_weights + np.exp(log_step) * increment)

    least = np.log(min(1e-3 / -increment.min(), most))
    if spare(least) <= 0:
        return float(np.exp(least))
    return float(np.exp(optimize.brentq(spare, least, np.log(most), xtol=0.02)))


def _move(
    space: FreeCoordinates,
    theta: Floats,
    earlier: LogLikelihood,
    latest: LogLikelihood,
    power: float,
    rng: np.random.Generator,
) -> Floats:
    """Metropolis sweeps that keep the tempered posterior, until the particles forget their start.

    Draws from a fitted normal suit a single peak. They alternate with steps along differences of
    particles, at many scales, which suit curved ridges and jump between peaks.
    """

    def log_target(free: Floats) -> Floats:
        theta, log_prior = space.theta_and_log_prior(free)
        return log_prior + earlier(theta) + power * latest(theta)

    start = space.of(theta)
    parts, count = start.shape
    centre = start.mean(axis=1, keepdims=True)
    root = 1.05 * np.transpose(np.linalg.qr((start - centre).T / np.sqrt(count), mode="r"))
    whiten = np.linalg.pinv(root, rtol=1e-14)
    free, current, unmoved = start.copy(), log_target(start), np.ones(count)
    normal_works = True
    for sweep in range(_MOST_SWEEPS):
        from_normal = normal_works or sweep % 6 == 0
        if from_normal:
            noise = rng.standard_normal((parts, count))
            proposal = centre + root @ noise
            bias = 0.5 * ((noise**2).sum(axis=0) - ((whiten @ (free - centre)) ** 2).sum(axis=0))
        else:
            size = np.minimum(np.exp(rng.uniform(-3.5, 0.5, count)), 1)
            first, second = rng.integers(count, size=(2, count))
            proposal, bias = free + size * (start[:, first] - start[:, second]), 0
        proposed = log_target(proposal)
        accepted = np.log1p(-rng.random(count)) < proposed - current + bias
        np.copyto(free, proposal, where=accepted)
        np.copyto(current, proposed, where=accepted)
        unmoved[accepted] *= 0 if from_normal else 1 - size[accepted]
        if from_normal:
            normal_works = accepted.mean() > 0.5 and sweep < 3
        if unmoved.mean() < 0.05:
            break
    return space.theta_and_log_prior(free)[0]
