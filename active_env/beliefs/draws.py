"""Draws from posteriors. Each row's depend on its own key alone."""

from collections.abc import Callable

import numpy as np

from active_env import chance
from active_env.arrays import Floats, Ints, Keys

_STEP_SIZES = (1, 0.3, 1e-2, 1e-4)


def levels(keys: Keys, parts: int, count: int) -> Floats:
    """n×parts×count independent uniform numbers."""
    table = chance.uniform_table(keys, chance.FOR_BELIEF, np.arange(parts * count))
    return table.T.reshape(len(keys), parts, count)


def pick(mass: Floats, levels: Floats) -> Ints:
    """The index at which the masses reach each level."""
    reached = mass.cumsum(dtype=float)
    return np.asarray(reached.searchsorted(levels * reached[-1]))


def picked(theta: Floats, mass: Floats, key: np.uint64, count: int) -> Floats:
    """m×count of these weighted points."""
    return theta[:, pick(mass, levels(np.array([key]), 1, count)[0, 0])]


def moved(
    theta: Floats, mass: Floats, log_density: Callable[[Floats], Floats], key: np.uint64, count: int
) -> Floats:
    """m×count draws from a continuous posterior that these weighted points stand for.

    Each starts at a point, and leaves it by Metropolis steps along differences of other points.
    """
    uniform = np.random.default_rng(key).random
    picks = pick(mass, uniform((1 + 2 * len(_STEP_SIZES), count)))
    draws = theta[:, picks[0]].astype(float)
    current = log_density(draws)
    for size, first, second in zip(_STEP_SIZES, picks[1::2], picks[2::2], strict=True):
        proposal = draws + size * uniform(count) * (theta[:, first] - theta[:, second])
        proposed = log_density(proposal)
        accepted = np.isfinite(proposed) & (proposed > current + np.log1p(-uniform(count)))
        draws, current = np.where(accepted, proposal, draws), np.where(accepted, proposed, current)
    return draws
