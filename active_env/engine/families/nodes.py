"""Fixed nodes in a θ of one part, and the check that they resolve a problem's posteriors.

The prior's range is cut into panels, each with the nodes of one Gauss–Legendre rule.
"""

from typing import NamedTuple

import numpy as np
from numpy.polynomial import legendre

from active_env._compiled.lanes import WIDTH
from active_env.arrays import Floats
from active_env.problem import Problem
from active_env.problem.priors import Prior

PANELS = (4, 6, 8, 12, 16, 24, 32, 48, 64, 96, 128)
LEAST_CHANCE = 1e-30
TOLERANCE = 1e-4  # of a posterior's mass and variance, and of its mean in SDs
_OUTSIDE, _TRIALS = 1e-15, 12

# The rule on [−1, 1], and the factors of barycentric interpolation between its nodes.
PLACES, WEIGHTS = legendre.leggauss(WIDTH)
FACTORS = (-1.0) ** np.arange(WIDTH) * np.sqrt((1 - PLACES**2) * WEIGHTS)
_ONTO_HALVES = FACTORS[:, None] / (np.append(PLACES - 1, PLACES + 1) / 2 - PLACES[:, None])
_ONTO_HALVES /= _ONTO_HALVES.sum(axis=0)


class Grid(NamedTuple):
    """The nodes of some panels, followed by those of the panels' halves."""

    theta: Floats
    mass: Floats


def grid_of(prior: Prior, panels: int) -> Grid:
    """Panels widen away from the prior's median."""
    median, unit = prior.median[0], 2 * prior.spread[0]
    low, high = np.arcsinh((prior.central_box(_OUTSIDE)[0] - median) / unit)
    edges = median + unit * np.sinh(np.linspace(low, high, panels + 1))
    halves = np.interp(np.arange(2 * panels + 1) / 2, np.arange(panels + 1), edges)
    widths = np.append(np.diff(edges), np.diff(halves))[:, None] / 2
    theta = (np.append(edges[:-1], halves[:-1])[:, None] + widths * (PLACES + 1)).ravel()
    return Grid(theta, (widths * WEIGHTS).ravel() * np.exp(prior.log_density(theta[None])))


def chances_at(problem: Problem, theta: Floats) -> Floats:
    """Cell × node, where a cell is one outcome of one source."""
    chances = np.concatenate([one.parameters(theta) for one in problem.likelihoods])
    return np.asarray(np.maximum(chances, LEAST_CHANCE))


def _trial_logs(problem: Problem, grid: Grid, chances: Floats) -> Floats:
    """Log-likelihoods of the hardest histories: one outcome or one source alone, and all evenly."""
    size = len(grid.mass) // 3
    outcomes = [round(one.support[1] - one.support[0]) + 1 for one in problem.likelihoods]
    truths = grid.mass[:size].cumsum().searchsorted((np.arange(_TRIALS) + 0.5) / _TRIALS)
    expected, logs = chances[:, truths.clip(max=size - 1)].T, np.log(chances)
    once = problem.once.repeat(outcomes)
    sources = np.arange(problem.n_sources).repeat(outcomes)
    alone = expected * (sources == np.flatnonzero(~problem.once)[:, None, None])
    evenly = np.where(once, 1, problem.budget / ((~problem.once).sum() or 1))
    repeated = np.vstack([np.eye(len(logs))[~once], *alone]) * problem.budget
    return np.asarray(np.vstack([0 * evenly, expected * evenly, repeated]) @ logs)


def is_resolved(problem: Problem, grid: Grid, chances: Floats) -> bool:
    """Whether halving each panel changes no trial posterior, and interpolation is as accurate."""
    size, logs = len(grid.mass) // 3, _trial_logs(problem, grid, chances)
    with np.errstate(all="ignore"):
        masses = np.exp(np.maximum(logs - logs.max(axis=1, keepdims=True), -600)) * grid.mass
        powers = np.vander((grid.theta - problem.prior.mean[0]) / problem.prior.sd[0], 3)
        sums = np.array([masses[:, at] @ powers[at] for at in (slice(size), slice(size, None))])
        mass, mean = sums[..., 2], sums[..., 1] / sums[..., 2]
        variance = sums[..., 0] / mass - mean**2
        errors = [np.diff(x, axis=0) / unit[1] for x, unit in [(mass, mass), (variance, variance)]]
        errors.append(np.diff(mean, axis=0) / np.sqrt(variance[1]))
        # Each cell's chance times the prior's density, from which θ and its readings are drawn.
        joint = (chances * grid.mass).reshape(len(chances), -1, WIDTH) / WEIGHTS
        rough, fine = np.split(joint, [size // WIDTH], axis=1)
        misfit = abs((rough @ _ONTO_HALVES).reshape(fine.shape) / 2 - fine) @ WEIGHTS
        # The prior's own variance shows whether its tails fit into the range.
        worst = np.abs([*np.ravel(errors), misfit.sum(axis=1).max(), variance[0, 0] - 1]).max()
    return bool(worst < TOLERANCE)
