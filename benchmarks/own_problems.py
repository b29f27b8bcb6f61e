"""Problems as users write them, which between them take every path through the engine."""

import numpy as np
from scipy import special, stats

from active_env import LinearSource, Problem, Source


def decay():
    """A rate constant from noisy concentrations."""
    times = [
        Source(stats.norm, loc=lambda rate, t=t: np.exp(-rate * t), scale=0.05)
        for t in (0.1, 0.3, 1, 3, 10)
    ]
    return Problem(stats.lognorm(0.7), times, c=5000, budget=60)


def germination():
    """A seed lot's quality from trays of four or ten seeds."""
    trays = [Source(stats.binom, n=n, p=lambda share: share, price=1 + n / 10) for n in (4, 10)]
    return Problem(stats.beta(4, 2), trays, c=3000, budget=8)


def insects():
    """A density from overdispersed counts in traps of three sizes."""
    traps = [
        Source(stats.nbinom, n=3, p=lambda density, a=area: 3 / (3 + a * density), price=area**0.5)
        for area in (1, 4, 16)
    ]
    return Problem(stats.gamma(3), traps, c=300, budget=60)


def outliers():
    """A position from a cheap sensor with heavy tails, or a costly and steady one."""
    sensors = [
        Source(stats.t, df=3, loc=lambda place: place, scale=0.5),
        Source(stats.logistic, loc=lambda place: place, scale=0.15, price=4),
    ]
    return Problem(stats.norm(0, 1), sensors, c=500, budget=60)


def bearing():
    """A direction from a compass, whose family of noise is left to scipy."""
    compass = Source(stats.vonmises, kappa=4, loc=lambda angle: angle)
    return Problem(stats.uniform(-1.5, 3), [compass], c=500, budget=60)


def large_bank():
    """An ability from a thousand items."""
    rng = np.random.default_rng(0)
    items = [
        Source(stats.bernoulli, p=lambda theta, a=a, b=b: special.expit(a * (theta - b)), once=True)
        for a, b in zip(rng.lognormal(0, 0.3, 1000), rng.normal(0, 1.5, 1000), strict=True)
    ]
    return Problem(stats.norm(0, 1), items, c=200, budget=60)


def background():
    """A count rate above a background that is of no interest itself."""
    exposures = [
        Source(stats.poisson, mu=lambda rates: rates[0] + rates[1]),
        Source(stats.poisson, mu=lambda rates: 5 * (rates[0] + rates[1]), price=4),
        Source(stats.poisson, mu=lambda rates: 3 * rates[1], price=2),
    ]
    return Problem([stats.gamma(2), stats.gamma(4)], exposures, c=300, budget=60, weights=[1, 0])


def enzyme():
    """Michaelis and Menten's two constants from reaction rates."""
    assays = [
        Source(stats.norm, loc=lambda theta, s=s: theta[0] * s / (theta[1] + s), scale=0.1)
        for s in (0.1, 0.3, 1, 3, 10, 30)
    ]
    return Problem([stats.lognorm(0.4), stats.lognorm(0.5)], assays, c=500, budget=60)


def lifetimes():
    """A Weibull shape and scale from failures under normal or raised stress."""
    tests = [
        Source(stats.weibull_min, c=lambda t: t[0], scale=lambda t, s=stress: t[1] / s, price=price)
        for stress, price in ((1, 2), (4, 1))
    ]
    return Problem([stats.uniform(0.8, 2.2), stats.lognorm(0.4)], tests, c=200, budget=60)


def weighing():
    """Five masses from weighings of one or two of them."""
    singles = np.eye(5)
    pans = [*singles, *(singles + np.roll(singles, 1, axis=1))]
    return Problem([stats.norm()] * 5, [LinearSource(pan, 0.5) for pan in pans], c=30, budget=14)


def psychometric():
    """A threshold, a slope and a lapse rate from yes-or-no trials."""

    def trial(level):
        return Source(
            stats.bernoulli,
            p=lambda t: t[2] / 2 + (1 - t[2]) * special.expit(t[1] * (level - t[0])),
        )

    prior = [stats.norm(0, 1), stats.lognorm(0.4, scale=2), stats.beta(2, 30)]
    trials = map(trial, np.linspace(-3, 3, 13))
    return Problem(prior, trials, c=200, budget=60, weights=[1, 0.1, 0])


_MAKERS = (decay, germination, insects, outliers, bearing, large_bank)
_MAKERS += (background, enzyme, lifetimes, weighing, psychometric)
OWN = {make.__name__: make for make in _MAKERS}
