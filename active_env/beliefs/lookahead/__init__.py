"""The expected gain from one more reading, for a posterior held as weighted points.

The gain is the variance, over readings, of the next posterior mean. The points are thinned first
(`thinning`). For compiled families the variance is a sum over a few readings (`sums`); for the
others readings are sorted into bins by scipy's distribution functions (`bins`).
"""

import numpy as np

from active_env.arrays import Floats, Ints
from active_env.beliefs.lookahead import bins, sums
from active_env.beliefs.lookahead.thinning import ThinnedPoints, thin
from active_env.beliefs.points import Points
from active_env.problem import Problem
from active_env.problem.aims.base import Function
from active_env.problem.likelihoods.laws import FINITE

Terms = tuple[Floats, Ints]  # all sources' terms by tile, and the tile of each run of points


def measure(
    problem: Problem,
    points: ThinnedPoints,
    sources: Ints,
    gain: Function,
    terms: Terms | None = None,
) -> Floats:
    """Posterior × source: the `gain` of a tally, with the axes posterior, …, reading, moment."""
    gains = np.empty((len(points.starts) - 1, len(sources)))
    if (summed := problem.laws.family[sources] > FINITE).any():
        table, tiles = terms or (_tabulate(problem, points.theta), np.zeros(1, np.int32))
        runs, nodes = np.divmod(
            points.kept if terms else np.arange(len(points.kept)), table.shape[2]
        )
        tabulated = problem.compiled_laws, sources[summed], table, tiles[runs], nodes
        gains[:, summed] = gain(sums.tallies(*tabulated, points.moments, points.starts))
    for column in np.flatnonzero(~summed):
        fine, coarse, lost = bins.tallies(points, problem.likelihoods[sources[column]])
        gains[:, column] = (1 + lost) * gain(fine) - lost * gain(coarse)
    return np.maximum(gains, 0)


def explained_shares(
    problem: Problem,
    given: Points,
    centres: Floats,
    scales: Floats,
    sources: Ints,
    terms: Terms | None,
) -> Floats:
    """Posterior × source: the variance of the next mean of (θ − centres) × scales."""

    def share(tally: Floats) -> Floats:
        squares = np.einsum("...k,...k", tally[..., 1:], tally[..., 1:])
        return np.asarray((squares / np.maximum(tally[..., 0], 1e-9)).sum(axis=-1))

    points = thin(given, given.theta, centres, scales, problem.n_sources)
    return np.minimum(measure(problem, points, sources, share, terms), 1)


def _tabulate(problem: Problem, theta: Floats) -> Floats:
    return problem.terms(theta)[None]
