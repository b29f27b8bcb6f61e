"""The share of the cost that a reading explains, for finite outcomes and any scipy family."""

import numpy as np
from scipy import special

from active_env._compiled import compiled
from active_env.arrays import Floats, Ints, Singles
from active_env.beliefs.lookahead.thinning import ThinnedPoints
from active_env.problem.likelihoods import FiniteLikelihood, Likelihood

# The bins' edges as normal scores: an odd number, so that every second one makes coarser bins.
_EDGES = np.sinh(np.linspace(-1.8, 1.8, 19)) * 4.2 / np.sinh(1.8)
_SAMPLES = 15


def tallies(points: ThinnedPoints, likelihood: Likelihood) -> tuple[Floats, Floats, Floats]:
    """Posterior × bin × moment, for fine bins and for bins twice as wide; and each posterior's
    share of the gain between the two that the fine bins still lose."""
    parameters = likelihood.parameters(points.theta)
    if (invalid := np.isnan(parameters).any(axis=0)).any():  # far in the prior's tails
        parameters[:, invalid] = parameters[:, ~invalid][:, :1]
    if isinstance(likelihood, FiniteLikelihood):
        return (exact := _tally(points, parameters).T), exact, np.zeros(1)
    edges = _edges(points, likelihood, parameters)
    below = _tally(
        points, likelihood.cdf(np.repeat(edges, np.diff(points.starts), axis=1), parameters)
    )
    whole = np.zeros_like(below[:, :1])
    whole[0] = 1
    below = np.concatenate([0 * whole, below, whole], axis=1)
    # Binning loses in proportion to width² (less 1 for counts, where a width of 1 is exact).
    width = np.diff(edges[7:12], axis=0).mean(axis=0) if likelihood.is_discrete else np.inf
    lost = (1 - 1 / np.maximum(width, 1) ** 2) / 3
    return np.diff(below, axis=1).T, np.diff(below[:, ::2], axis=1).T, np.asarray(lost)


def _tally(points: ThinnedPoints, chances: Floats) -> Floats:
    """Moment × outcome × posterior: each moment summed against each outcome's chance."""
    spans = map(slice, points.starts[:-1], points.starts[1:])
    return np.stack([points.moments[:, span] @ chances[:, span].T for span in spans], axis=2)


def _edges(points: ThinnedPoints, likelihood: Likelihood, parameters: Floats) -> Floats:
    """Edge × posterior: about the quantiles of the next reading at the `_EDGES`."""
    scores = np.linspace(-3, 3, _SAMPLES)
    picks = _pick(points.moments[0], points.starts, special.ndtr(scores))
    levels = special.ndtr(_EDGES[::2])[:, None, None]
    readings = likelihood.quantile(levels, parameters[:, picks]).reshape(-1, picks.shape[1])
    mass = np.outer(np.gradient(levels.ravel()), np.exp(-(scores**2) / 2)).ravel()
    edges = _weighted_quantiles(readings, mass / mass.sum(), special.ndtr(_EDGES))
    if not likelihood.is_discrete:
        return edges
    # No two edges on one count, so that small counts each have a bin.
    steps = np.arange(len(edges))[:, None]
    return np.asarray(np.maximum.accumulate(np.floor(edges) - steps, axis=0) + steps)


@compiled
def _pick(mass: Singles, starts: Ints, levels: Floats) -> Ints:
    """Level × posterior: the point at which its mass reaches each level."""
    picks = np.empty((len(levels), len(starts) - 1), np.int64)
    for row in range(len(starts) - 1):
        point, reached = starts[row], float(mass[starts[row]])
        for index in range(len(levels)):
            while reached < levels[index] and point + 1 < starts[row + 1]:
                point += 1
                reached += mass[point]
            picks[index, row] = point
    return picks


def _weighted_quantiles(values: Floats, mass: Floats, levels: Floats) -> Floats:
    order = values.argsort(axis=0)
    reached = mass[order].cumsum(axis=0) - mass[order] / 2
    ordered = np.take_along_axis(values, order, axis=0)
    return np.array([np.interp(levels, *row) for row in zip(reached.T, ordered.T, strict=True)]).T
