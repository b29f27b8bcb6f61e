"""Fixed rules for means under a normal or a gamma law, which suit jumps and heavy functions too."""

import functools

import numpy as np
from scipy import special
from scipy.stats import qmc

from active_env.arrays import Floats

_ON_A_LINE = 1024


@functools.cache
def even_levels(parts: int, count: int = 4096) -> Floats:
    """m×count points spread evenly over the open unit cube."""
    return np.asarray(qmc.Sobol(parts, seed=0).random(count).T + 2.0**-31)


@functools.cache
def normal_rule(parts: int, fine: bool = False) -> tuple[Floats, Floats]:
    """m×N standard normal scores and their masses, with the exact mean and covariance.

    On a line it is the trapezoid rule out to 20 SDs, with no mass above 0.25%. Otherwise the points
    are even draws from a wider normal, enough of them if `fine` to get a probability within 0.2%.
    """
    if parts == 1:
        steps = np.linspace(-4, 4, _ON_A_LINE)
        scores = 0.75 * np.sinh(steps)[None]
        mass = np.cosh(steps) * np.exp(-0.5 * scores[0] ** 2)
        return scores, mass / mass.sum()
    width, pairs = 1 + 1 / parts, 2 ** min(11 + parts, 16) if fine else 2048
    half = width * special.ndtri(even_levels(parts, pairs))
    scores = np.hstack([half, -half])
    mass = special.softmax(-0.5 * (1 - width**-2) * (scores**2).sum(axis=0))
    root = np.linalg.cholesky((scores * mass) @ scores.T)
    return np.asarray(np.linalg.solve(root, scores), float), mass


@functools.lru_cache(4096)
def gamma_rule(shape: float) -> Floats:
    """A standard gamma's values at the scores of `normal_rule(1)`, whose masses they share."""
    low, high = np.split(special.ndtr(-np.abs(normal_rule(1)[0][0])), 2)
    values = np.append(special.gammaincinv(shape, low), special.gammainccinv(shape, high))
    return np.asarray(np.maximum(values, 1e-150))
