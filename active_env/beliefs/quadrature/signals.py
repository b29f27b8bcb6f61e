"""What each source's reading is expected to be at each node, tabulated for dot products.

With finite outcomes, the signals are the outcomes' chances. Otherwise they are the first two
moments of one statistic of the reading.
"""

import numpy as np

from active_env._compiled.lanes import WIDTH
from active_env.arrays import Floats, Singles
from active_env.problem import Problem
from active_env.problem.likelihoods import FiniteLikelihood, Likelihood, NormalLikelihood

_FEW_SOURCES = 8


def _recipe(likelihood: Likelihood) -> list[tuple[int, int, int, int]]:
    """A source's columns in the table, each with its `Predictions.recipe`."""
    if not isinstance(likelihood, FiniteLikelihood):
        return [(0, 1, 1, 1), (0, 0, 0, 0)]
    if len(likelihood.outcomes) == 2:  # one chance tells the other
        return [(1, 1, 0, 1)]
    return [(1, 0, 0, outcome) for outcome in range(len(likelihood.outcomes))]


class Signals:
    """Chooses each source's signals, scaled by what the prior predicts."""

    def __init__(self, problem: Problem) -> None:
        self._problem = problem
        self.is_finite = np.array(
            [isinstance(likelihood, FiniteLikelihood) for likelihood in problem.likelihoods]
        )
        self.is_squared = np.array(
            [
                isinstance(likelihood, NormalLikelihood) and likelihood.signal_is_positive
                for likelihood in problem.likelihoods
            ]
        )
        self.origin, self.unit = np.zeros(problem.n_sources), np.ones(problem.n_sources)
        for source in np.flatnonzero(~self.is_finite):
            likelihood = problem.likelihoods[source]
            centre, variance = likelihood.signal(likelihood.parameters(problem.probes[:, :128]))
            low, middle, high = np.quantile(centre, [0.16, 0.5, 0.84])
            if likelihood.signal_is_positive:
                self.unit[source] = middle
                self.origin[source] = likelihood.typical[0] if self.is_squared[source] else 0
            else:
                self.unit[source] = np.sqrt((high - low) ** 2 / 4 + np.median(variance)) or 1
                self.origin[source] = middle
        self.has_totals = not self.is_finite.all() and problem.n_sources <= _FEW_SOURCES
        self.recipes = [_recipe(likelihood) for likelihood in problem.likelihoods]

    def table(self, parameters: list[Floats], tiles: int) -> Singles:
        """Tile × lane × block of columns × node × column, from each source's parameters."""
        columns = [self._columns(source, values) for source, values in enumerate(parameters)]
        spare = np.zeros((-sum(map(len, columns)) % WIDTH, parameters[0].shape[1]))
        table = np.concatenate([*columns, spare], dtype=np.float32)
        table = table.reshape(len(table) // WIDTH, WIDTH, tiles, -1, WIDTH)
        return np.ascontiguousarray(table.transpose(2, 3, 0, 4, 1))

    def _columns(self, source: int, parameters: Floats) -> Floats:
        if self.is_finite[source]:
            chances = parameters[1:] if len(parameters) == 2 else parameters
            return np.where(chances > 1e-20, chances, 0)  # tinier ones slow the arithmetic down
        with np.errstate(all="ignore"):
            centre, variance = self._problem.likelihoods[source].signal(parameters)
            origin = 0 if self.is_squared[source] else self.origin[source]
            centre = (centre - origin) / self.unit[source]
            moments = np.array([centre, centre**2 + variance / self.unit[source] ** 2])
        return np.asarray(np.fmin(np.maximum(moments, -1e18), 1e18))
