"""The observations "moments" and "summary", which describe the posterior."""

import numpy as np

from active_env.arrays import Floats
from active_env.engine.features import Feature, correlated_pairs, count_feature, moment_features
from active_env.engine.kernels.base import Kernel
from active_env.engine.observers.base import Observer
from active_env.engine.state import State

OBSERVATIONS = ("summary", "moments")  # the second is the start of the first


class MomentsObserver(Observer):
    """Each part's mean and SD, and the budget left."""

    name = "moments"

    def __init__(self, kernel: Kernel) -> None:
        super().__init__(kernel)
        self._fused = kernel.features(summary=self.name == "summary")
        self.is_fused = self._fused is not None

    def features(self) -> list[Feature]:
        return self._fused or moment_features(self.problem, summary=False)

    def values(self, state: State) -> Floats:
        prior = self.problem.prior
        parts = np.dstack([(state.mean - prior.mean) / prior.sd, (state.sd / prior.sd) ** 2])
        return np.column_stack([parts.reshape(len(state), -1), state.n_samples])


class SummaryObserver(MomentsObserver):
    """Those, then the cost, the correlations, and features of each source."""

    name = "summary"

    def features(self) -> list[Feature]:
        counts = map(count_feature, range(self.problem.n_sources))
        return self._fused or [*moment_features(self.problem, summary=True), *counts]

    def values(self, state: State) -> Floats:
        first, second = correlated_pairs(self.problem).T
        correlations = state.covariance[:, first, second] / (
            state.sd[:, first] * state.sd[:, second]
        )
        cost = abs(state.cost) * self.problem.per_cost
        columns = state.n_samples + 1, cost, correlations, state.counts + 1
        return np.column_stack([super().values(state), *columns])
