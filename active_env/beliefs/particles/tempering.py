"""One episode's particles take in readings: tempering, resampling and Metropolis moves."""

from collections.abc import Callable

import numpy as np
from scipy import optimize

from active_env.arrays import Floats
from active_env.beliefs.particles.space import FreeCoordinates

_LEAST_EFFECTIVE_SHARE = 0.6
_MOST_STAGES = 2000
_MOST_SWEEPS = 60
LogLikelihood = Callable[[Floats], Floats]


def _spare_share(weights: Floats) -> float:
    """At least 0 if enough of the particles count."""
    return float(weights.sum() ** 2 / (weights @ weights) / len(weights) - _LEAST_EFFECTIVE_SHARE)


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
    power, rng, log_evidence = 0.0, None, 0.0
    for _ in range(_MOST_STAGES):
        increment = latest(theta)
        top = increment.max()
        increment -= top
        step, tempered = 1 - power, weights * np.exp((1 - power) * increment)
        if not (is_last := _spare_share(tempered) >= 0):
            step = _safe_step(weights, increment, step)
            tempered = weights * np.exp(step * increment)
        mass = tempered.sum()
        power, log_evidence = power + step, log_evidence + step * top + np.log(mass)
        if is_last:
            # No weight may reach 0, as the likeliest particle's must keep the next sum above it.
            return theta, np.maximum(tempered / mass, 1e-100), log_evidence
        rng, count = rng or generator(), len(weights)
        picks = np.searchsorted(tempered.cumsum(), (np.arange(count) + rng.random()) * mass / count)
        theta = _move(space, theta[:, np.minimum(picks, count - 1)], earlier, latest, power, rng)
        weights = np.full(count, 1 / count)
    raise ValueError("the readings lie too far outside the prior for the particles to follow")


def _safe_step(weights: Floats, increment: Floats, most: float) -> float:
    def spare(log_step: float) -> float:
        return _spare_share(weights * np.exp(np.exp(log_step) * increment))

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
        theta = space.theta(free)
        return space.log_prior(free) + earlier(theta) + power * latest(theta)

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
    return space.theta(free)
