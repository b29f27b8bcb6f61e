"""The Gaussian belief fused with the aim Variance."""

from typing import NamedTuple

import numpy as np

from active_env._compiled import compiled_methods, inlined
from active_env.arrays import Floats, Ints, Singles
from active_env.beliefs.base import Belief
from active_env.beliefs.gaussian import GaussianBelief, Gaussians
from active_env.beliefs.quadrature.signals import Signals
from active_env.engine.features import Feature, Observations, count_feature, gain_feature, raw_gain
from active_env.engine.kernels.quadrature import source_features
from active_env.engine.kernels.variance import CompiledVariance, VarianceKernel
from active_env.problem.source import LinearSource


@compiled_methods
class GaussianArrays(NamedTuple):
    belief: Gaussians
    aim: CompiledVariance
    block: int  # features of a source: gain and count; then also prediction; then also average
    origin: Floats  # of each source's readings, less its offset
    per_unit: Floats

    def update(self, rows: Ints, observations: Observations, observe: bool) -> bool:
        self.belief.refresh(rows)
        for row in rows:
            for source in range(len(self.belief.noise) if observe and observations.summary else 0):
                _show(self, row, source, observations.raw)
        self.aim.conclude_all(observations, observe)
        return True


@inlined
def _show(arrays: GaussianArrays, row: int, source: int, raw: Singles) -> None:
    belief, ledger, block = arrays.belief, arrays.aim.ledger, arrays.block
    column = arrays.aim.summary_width() + block * source + (block > 2)
    gain = belief.explained(row, source, arrays.aim.weights) * ledger.available[row, source]
    raw[row, column] = raw_gain(ledger, source, gain)
    raw[row, column + 1] = ledger.counts[row, source] + 1
    if block > 2:
        origin, per_unit = arrays.origin[source], arrays.per_unit[source]
        prediction, taught = belief.predicted(row, source), ledger.taught(row, source)
        raw[row, column - 1] = (prediction - origin) * per_unit
        if block > 3:
            average = belief.totals[row, source] / taught if taught else prediction
            raw[row, column + 2] = (average - origin) * per_unit


class GaussianKernel(VarianceKernel):
    """Linear functions show what any functions of as many parts show, as policies depend on it."""

    preference, shows_masks = 2, True
    belief: GaussianBelief

    @staticmethod
    def fits(belief: Belief) -> bool:
        shows_gains = belief.problem.prior.size <= 2 or _is_declared_linear(belief)
        return VarianceKernel.fits(belief) and isinstance(belief, GaussianBelief) and shows_gains

    def __init__(self, belief: Belief) -> None:
        super().__init__(belief)
        self._signals = None if _is_declared_linear(belief) else Signals(self.problem)

    def arrays(self) -> GaussianArrays:
        belief, signals = self.belief.arrays, self._signals
        if signals is None:
            return GaussianArrays(belief, self.aim, 2, np.zeros(0), np.zeros(0))
        scale = signals.origin - belief.offset, 1 / signals.unit
        return GaussianArrays(belief, self.aim, 3 + int(signals.has_totals), *scale)

    def further_features(self) -> list[Feature]:
        if self._signals:
            return source_features(self.problem, self._signals)
        sources = range(self.problem.n_sources)
        return [feature(k) for k in sources for feature in (gain_feature, count_feature)]


def _is_declared_linear(belief: Belief) -> bool:
    return all(isinstance(source, LinearSource) for source in belief.problem.sources)
