"""The quadrature belief fused with the aim Variance: gains are found while weights are at hand."""

from typing import NamedTuple

import numpy as np

from active_env._compiled import Ref, compiled_methods, inlined, kernel, outlined
from active_env._compiled.lanes import aligned_zeros, padded
from active_env.arrays import Floats, Ints, Singles
from active_env.beliefs.base import Belief
from active_env.beliefs.quadrature.belief import QuadratureBelief
from active_env.beliefs.quadrature.mesh import Mesh, weigh
from active_env.beliefs.quadrature.predictions import Predictions, new_predictions
from active_env.beliefs.quadrature.signals import Signals
from active_env.beliefs.quadrature.update import MeshArrays, settle
from active_env.engine.features import Feature, Observations, count_feature, gain_feature, raw_gain
from active_env.engine.kernels.variance import CompiledVariance, VarianceKernel
from active_env.problem import Problem


@compiled_methods
class QuadratureArrays(NamedTuple):
    belief: MeshArrays
    aim: CompiledVariance
    predictions: Predictions
    updates_since_gain: Ints  # one number: an agent that asked for gains will ask again
    gains: Floats
    revisions: Ints  # the mesh's, when a row's gains were found and when its sources were shown

    def update(self, rows: Ints, observations: Observations, observe: bool) -> bool:
        mesh, complete, show = self.belief.mesh, True, observe and observations.summary
        expects_gains = self.updates_since_gain[0] < 3
        self.updates_since_gain[0] += 1
        for row in rows:
            was_settled = mesh.settled[row]
            if not was_settled and not settle(mesh, row):
                complete = False
            elif show and self.revisions[row, 1] != mesh.revision[row]:
                if was_settled:
                    weigh(mesh, row)
                _look_ahead(self, row)
                _show_sources(self, mesh, row, observations.raw)
            elif expects_gains and not was_settled:
                _look_ahead(self, row)
        self.aim.conclude_all(observations, observe)
        return complete


@outlined
def _look_ahead(arrays: QuadratureArrays, row: int) -> None:
    cost = arrays.predictions.predict(arrays.belief.mesh, row, arrays.aim.weights)
    arrays.predictions.write_explained(cost, arrays.gains, row)
    arrays.revisions[row, 0] = arrays.belief.mesh.revision[row]


@inlined
def _show_sources(arrays: QuadratureArrays, mesh: Mesh, row: int, raw: Singles) -> None:
    ledger, column = mesh.ledger, arrays.aim.summary_width()
    arrays.revisions[row, 1] = mesh.revision[row]
    for source in range(len(ledger.once)):
        prediction, gain = arrays.predictions.prediction(source), arrays.gains[row, source]
        raw[row, column] = prediction
        raw[row, column + 1] = raw_gain(ledger, source, gain * ledger.available[row, source])
        raw[row, column + 2] = ledger.counts[row, source] + 1
        column += 3
        if arrays.belief.totals.shape[1]:
            taught = ledger.taught(row, source)
            raw[row, column] = arrays.belief.totals[row, source] / taught if taught else prediction
            column += 1


@kernel
def _tabulated_gains(arrays: QuadratureArrays, rows: Ints, out: Floats) -> None:
    arrays.updates_since_gain[0] = 0
    for place in range(len(rows)):
        row = rows[place]
        if arrays.revisions[row, 0] != arrays.belief.mesh.revision[row]:
            weigh(arrays.belief.mesh, row)
            _look_ahead(arrays, row)
        for source in range(out.shape[1]):
            out[place, source] = arrays.gains[row, source]


class QuadratureKernel(VarianceKernel):
    preference, shows_masks = 2, True
    belief: QuadratureBelief

    @staticmethod
    def fits(belief: Belief) -> bool:
        return VarianceKernel.fits(belief) and isinstance(belief, QuadratureBelief)

    def __init__(self, belief: Belief) -> None:
        super().__init__(belief)
        gains = aligned_zeros((belief.rows, padded(self.problem.n_sources)))
        self._kept = np.full(1, 3), gains, np.zeros((belief.rows, 2), np.int64)
        self._others = np.flatnonzero(~self.belief.signals.is_finite)

    def arrays(self) -> QuadratureArrays:
        belief = self.belief
        predictions = new_predictions(belief.signals, belief.mesh.weights.size)
        self._arrays = QuadratureArrays(belief.arrays, self.aim, predictions, *self._kept)
        self._ref: Ref | None = None
        return self._arrays

    def further_features(self) -> list[Feature]:
        return source_features(self.problem, self.belief.signals)

    def invalidate(self, rows: Ints) -> None:
        self._arrays.revisions[rows, 1] = 0

    def gain(self, rows: Ints) -> Floats:
        gains, others = np.empty((len(rows), self.problem.n_sources)), self._others
        if len(others) < self.problem.n_sources:
            self._ref = self._ref or Ref(self._arrays)
            _tabulated_gains(self._ref, rows, gains)  # type: ignore[arg-type]
        if len(others):
            gains[:, others] = self.belief.explained_variance(rows, self.aim.weights, others)
        return gains


def source_features(problem: Problem, signals: Signals) -> list[Feature]:
    features = []
    for k, likelihood in enumerate(problem.likelihoods):
        level = Feature(f"prediction[{k}]", log=likelihood.signal_is_positive, source=k)
        if signals.is_finite[k]:
            level = level._replace(scale=2 / np.ptp(likelihood.support), shift=-1.0)
        features += [level, gain_feature(k), count_feature(k)]
        features += [level._replace(name=f"average[{k}]")] * signals.has_totals
    return features
