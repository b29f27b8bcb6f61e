"""Python's half of the model-selection belief: it answers a State's questions."""

import functools
from collections.abc import Callable, Iterator

import numpy as np
from scipy import special

from active_env._compiled.lanes import padded
from active_env.arrays import Floats, Ints, Keys
from active_env.beliefs import draws
from active_env.beliefs.base import NOT_STARTED, Belief
from active_env.beliefs.copies import repeat_rows
from active_env.beliefs.ledger import Ledger, taught_counts
from active_env.beliefs.points import Points
from active_env.problem import Problem
from active_env.selection import gains
from active_env.selection.components import (
    NormalField,
    PointField,
    drifted_root,
    mixture_mean,
    mixture_sample,
)
from active_env.selection.curves import GaussianCurves
from active_env.selection.fields import HYPOTHESES, new_fields
from active_env.selection.goodness_of_fit import CatchAll
from active_env.selection.normals import as_normals, field_information, with_noise
from active_env.selection.particles import CandidateParticles
from active_env.selection.posterior import ModelPosterior, SelectionArrays
from active_env.selection.problem import ModelSelection

_RULED_OUT = 1e-12
_ROWS_AT_A_TIME = 32


class SelectionBelief(Belief):
    preference = 9
    arrays: SelectionArrays
    problem: ModelSelection
    cheap_fields = ("mean", "model_probability")

    @staticmethod
    def fits(problem: Problem) -> bool:
        return isinstance(problem, ModelSelection)

    @staticmethod
    def effort(problem: Problem) -> float:
        assert isinstance(problem, ModelSelection)
        if not all(isinstance(curves, GaussianCurves) for curves in problem.curves):
            return 1000
        numbers = problem.compiled_priors.root.size * (HYPOTHESES if problem.outliers else 1)
        return 1 + problem.n_sources / 20 + numbers / 300

    def __init__(self, problem: Problem, ledger: Ledger) -> None:
        super().__init__(problem, ledger)
        rows, width, curves = self.rows, padded(problem.n_sources), self.problem.curves
        is_gaussian = np.array([isinstance(one, GaussianCurves) for one in curves])
        self.fields = new_fields(self.problem.compiled_priors, rows)
        self.arrays = SelectionArrays(
            ledger,
            ModelPosterior(
                error=np.zeros(padded(rows)),
                probability=np.zeros((rows, len(curves))),
                leader=np.zeros(padded(rows), np.int64),
            ),
            self.fields,
            log_prior=np.log(self.problem.model_prior),
            is_gaussian=is_gaussian,
            needs_python=not is_gaussian.all(),
            learned=np.full(rows, NOT_STARTED),
            assisted=np.full(rows, NOT_STARTED),
            totals=np.zeros((rows, width)),
        )
        self._particles = {
            model: CandidateParticles(self.problem, model, ledger, self.fields)
            for model in np.flatnonzero(~is_gaussian).tolist()
        }

    def assist(self, rows: Ints) -> None:
        assisted, n_samples = self.arrays.assisted, self.ledger.n_samples
        for row in rows[assisted[rows] != n_samples[rows]].tolist():
            for particles in self._particles.values():
                particles.catch_up(row, assisted[row])
            assisted[row] = n_samples[row]

    def repeat_rows(self, runs: Ints) -> None:
        for particles in self._particles.values():
            particles.repeat_rows(runs)
        arrays, fields = self.arrays, self.fields
        repeat_rows(runs, *arrays.posterior, arrays.learned, arrays.assisted, arrays.totals)
        repeat_rows(
            runs, fields.log_evidence, fields.weight, fields.mean, fields.variance, fields.root
        )

    @functools.cached_property
    def _catch_all(self) -> CatchAll:
        return CatchAll(self.problem, self.ledger)

    def fit_p_value(self, rows: Ints) -> Floats:
        other = self._catch_all.log_evidence(rows, self.ledger.starts[rows] * self.rows + rows)
        best = self.fields.log_evidence[rows].max(axis=1)
        return np.asarray(np.exp(np.minimum(best - other, 0)))

    def probability(self, rows: Ints) -> Floats:
        return self.arrays.posterior.probability.take(rows, axis=0)

    def model_mean(self, rows: Ints) -> Floats:
        return self.fields.mean[rows, self.fields.pooled, :, : self.problem.n_sources]

    def model_variance(self, rows: Ints) -> Floats:
        return self.fields.variance[rows, self.fields.pooled, :, : self.problem.n_sources]

    def model_fit(self, rows: Ints) -> Floats:
        problem, fits = self.problem, self.model_mean(rows)
        counts = taught_counts(self.ledger, rows)
        averages = self.arrays.totals[rows, : problem.n_sources] / np.maximum(counts, 1)
        for model, curves in enumerate(problem.curves):
            if curves.is_parametric:
                fits[:, model] = curves.fit(averages, counts / problem.noise**2)
        return fits

    def _views(self, rows: Ints) -> tuple[Floats, Floats, Floats]:
        return self.probability(rows), self.model_mean(rows), self.model_variance(rows)

    def divergence(self, rows: Ints) -> Floats:
        return gains.divergences(*self._views(rows), self.problem.noise**2)

    def error_reduction(self, rows: Ints) -> Floats:
        if not (self._particles or self.problem.outliers):
            return gains.gains(*self._views(rows), self.problem.noise**2)
        parts = []
        for some in np.split(rows, range(_ROWS_AT_A_TIME, len(rows), _ROWS_AT_A_TIME)):
            normals, models = self._normals(some)
            readings = with_noise(normals, *self._noise)
            models = np.resize(models, readings.shape[2])
            parts.append(gains.mixture_gains(readings, models, self.arrays.posterior.leader[some]))
        return np.concatenate(parts)

    @property
    def _noise(self) -> tuple[Floats, Floats]:
        """The shares of sound and, if there are any, of wild readings, and their variances."""
        shares = np.array([1 - self.problem.outliers, self.problem.outliers])
        return shares[shares > 0], self.fields.priors.noise[shares > 0, : self.problem.n_sources]

    def mean(self, rows: Ints) -> Floats:
        return np.asarray(np.einsum("nm,nmk->nk", self.probability(rows), self.model_mean(rows)))

    def _mixture(self, rows: Ints) -> tuple[Floats, Floats, Floats]:
        """The weights (n×H×M), means and variances (n×H×M×K) of all hypotheses of all models."""
        fields = self.fields
        weights = fields.weight[rows].swapaxes(1, 2) * self.probability(rows)[:, None]
        place = np.s_[rows, : weights.shape[1], :, : self.problem.n_sources]
        return weights, fields.mean[place], fields.variance[place]

    def _normals(self, rows: Ints) -> tuple[Floats, Ints]:
        """The field at each location as C normals (3×n×C×K), and the model that each is of."""
        weights, means, variances = self._mixture(rows)
        normals = np.array(np.broadcast_arrays(weights[..., None], means, variances))
        parts = []
        for model in range(weights.shape[2]):
            if particles := self._particles.get(model):
                fields = map(particles.field, rows)
                each = map(as_normals, self.probability(rows)[:, model], fields)
                parts.append(np.stack(list(each), axis=1))
            else:
                parts.append(normals[:, :, :, model])
        models = np.arange(len(parts)).repeat([part.shape[2] for part in parts])
        return np.concatenate(parts, axis=2), models

    def covariance(self, rows: Ints) -> Floats:
        priors, count = self.fields.priors, self.problem.n_sources
        weights, means, _ = self._mixture(rows)
        offsets = means - self.mean(rows)[:, None, None]
        right = self.fields.root[rows, ..., :count]
        left = np.broadcast_to(priors.root[:, :count], right.shape) if priors.drift else right
        weights = np.concatenate([weights, weights.repeat(np.diff(priors.first), axis=2)], axis=2)
        left, right = (np.concatenate([offsets, side], axis=2) for side in (left, right))
        left = (left * weights[..., None]).reshape(len(rows), -1, count)
        total: Floats = left.swapaxes(1, 2) @ right.reshape(left.shape)
        for model, particles in self._particles.items():
            total += self.probability(rows)[:, model, None, None] * [
                *map(particles.covariance, rows)
            ]
        return total

    def quantiles(self, rows: Ints, levels: Floats) -> Floats:
        weights, means, variances = self._normals(rows)[0][..., None]
        sds = np.sqrt(variances) + 1e-300
        each = means + sds * special.ndtri(np.clip(levels, 1e-300, 1 - 1e-16))
        low = each.min(axis=1, where=weights > 1e-200, initial=np.inf)
        high = each.max(axis=1, where=weights > 1e-200, initial=-np.inf)
        for _ in range(50):
            middle = (low + high) / 2
            with np.errstate(over="ignore"):
                below = special.ndtr((middle[:, None] - means) / sds)
            too_low = (weights * below).sum(axis=1) < levels
            low, high = np.where(too_low, middle, low), np.where(too_low, high, middle)
        return np.where(levels == 0, -np.inf, np.where(levels == 1, np.inf, high))

    def _components(self, row: int) -> Iterator[tuple[float, NormalField | PointField]]:
        """The weight and the field of each hypothesis of each model that is not ruled out."""
        priors, count = self.fields.priors, self.problem.n_sources
        weights, means, _ = self._mixture(np.array([row]))
        for (slot, model), weight in np.ndenumerate(weights[0]):
            if weight > _RULED_OUT and model in self._particles:
                yield weight, self._particles[model].field(row)
            elif weight > _RULED_OUT:
                own = np.s_[priors.first[model] : priors.first[model + 1], :count]
                root = self.fields.root[row, slot][own]
                root = drifted_root(priors.root[own], root) if priors.drift else root
                yield weight, NormalField(means[0, slot, model], root)

    def expect(
        self, rows: Ints, function: Callable[[Floats], Floats], may_jump: bool = True
    ) -> Floats:
        return np.array([mixture_mean(self._components(row), function) for row in rows])

    def sample(self, rows: Ints, keys: Keys, count: int) -> Floats:
        pairs = zip(map(self._components, rows), keys, strict=True)
        return np.array([mixture_sample(*pair, count)[0] for pair in pairs])

    def sample_truth(self, rows: Ints, keys: Keys, count: int) -> tuple[Floats, Floats]:
        """Each field comes with the model that it was drawn from, and a seed for its drift."""
        truths, drifts = [], draws.levels(keys, 1, count)
        for row, key, drift in zip(rows, keys, drifts, strict=True):
            fields, components = mixture_sample(self._components(row), key, count)
            models = np.nonzero(self._mixture(row[None])[0][0] > _RULED_OUT)[1]
            truths.append(np.vstack([fields, models[components], drift]))
        parameters = np.hstack(truths)
        return parameters[:-2], parameters

    def information_gain(self, rows: Ints) -> Floats:
        each = (self._normals(row[None])[0][:, 0] for row in rows)
        return np.array([field_information(normals, *self._noise) for normals in each])

    def points(self, rows: Ints) -> Points:
        raise ValueError("in model selection, use state.model_mean and state.model_variance")

    def mle(self, rows: Ints) -> Floats:
        raise ValueError(
            "mle has no meaning in model selection, where each model has its own peak: "
            "use state.model_fit, or an agent such as TOptimal or BoxHill"
        )
