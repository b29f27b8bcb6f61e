"""The expected gain from one more reading, for a posterior held as weighted points.

The gain is the variance, over readings, of the next posterior mean. The points are thinned first
(`thinning`). For compiled families the variance is a sum over a few readings (`sums`); for the
others readings are sorted into bins by scipy's distribution functions (`bins`).
"""

import numpy as np

from active_env.arrays import Floats, Ints
from active_env.beliefs.lookahead import bins, sums
from active_env.beliefs.lookahead.thinning import thin
from active_env.beliefs.points import Points
from active_env.problem import Problem
from active_env.problem.likelihoods.laws import FINITE

Terms = tuple[Floats, Ints]  # all sources' terms by tile, and the tile of each run of points


def explained_shares(
    problem: Problem,
    given: Points,
    centres: Floats,
    scales: Floats,
    sources: Ints,
    terms: Terms | None,
) -> Floats:
    """Posterior × source: the variance of the next mean of (θ − centres) × scales."""
    points = thin(given, centres, scales, problem.n_sources)
    shares = np.empty((len(points.starts) - 1, len(sources)))
    if (summed := problem.laws.family[sources] > FINITE).any():
        table, tiles = terms or (_tabulate(problem, points.theta), np.zeros(1, np.int32))
        runs, nodes = np.divmod(
            points.kept if terms else np.arange(len(points.kept)), table.shape[2]
        )
        tabulated = problem.compiled_laws, sources[summed], table, tiles[runs], nodes
        shares[:, summed] = sums.explained_shares(*tabulated, points.moments, points.starts)
    for column in np.flatnonzero(~summed):
        shares[:, column] = bins.explained_share(points, problem.likelihoods[sources[column]])
    return shares


def _tabulate(problem: Problem, theta: Floats) -> Floats:
    return problem.terms(theta)[None]
