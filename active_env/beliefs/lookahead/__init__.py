"""The expected gain from one more reading, for a posterior held as weighted points.

The gain is the variance, over readings, of the next posterior mean. The points are thinned first
(`cloud`). For compiled families the variance is a sum over a few readings (`sums`); for the others
readings are sorted into bins by scipy's distribution functions (`bins`).
"""

import numpy as np

from active_env.arrays import Floats, Ints
from active_env.beliefs.lookahead import bins, sums
from active_env.beliefs.lookahead.cloud import Cloud
from active_env.models.sensors import FINITE
from active_env.problem import Problem


def explained_shares(
    problem: Problem, cloud: Cloud, sources: Ints, terms: tuple[Floats, Ints, Ints] | None = None
) -> Floats:
    """Posterior × source: the gain over the cost.

    `terms` is a table of all sources' terms, with each point's tile and node in it.
    """
    shares = np.empty((len(cloud.starts) - 1, len(sources)))
    if (summed := problem.sensors.family[sources] > FINITE).any():
        table, tiles, nodes = terms or _tabulate(problem, cloud.theta)
        shares[:, summed] = sums.explained_shares(
            problem.compiled_sensors,
            sources[summed],
            table,
            tiles,
            nodes,
            cloud.moments,
            cloud.starts,
        )
    for column in np.flatnonzero(~summed):
        shares[:, column] = bins.explained_share(cloud, problem.models[sources[column]])
    return shares


def _tabulate(problem: Problem, theta: Floats) -> tuple[Floats, Ints, Ints]:
    table = np.concatenate([model.terms(model.parameters(theta)) for model in problem.models])
    nodes = np.arange(theta.shape[1])
    return table[None], np.zeros_like(nodes), nodes
