"""A nonlinear model's posterior and evidence, by the sequential Monte Carlo of estimation."""

import functools

import numpy as np
from scipy import special
from scipy.stats import qmc

from active_env import chance, checks
from active_env.arrays import Floats
from active_env.beliefs import smc
from active_env.beliefs.selection.contest import UNBORN
from active_env.beliefs.selection.fields import Fields
from active_env.compiled import compiled
from active_env.ledger import Ledger, history
from active_env.models.sensors import IMPOSSIBLE
from active_env.prior import Prior
from active_env.selection.curves import HUGE, NonlinearCurves
from active_env.selection.problem import ModelSelection

PARTICLES = 2048
_REACH, _STEPS = 6.5, 2600  # of the table from normal scores to θ


class NormalScores(smc.FreeCoordinates):
    """Particles as standard normal scores, so that a move needs no call to scipy's densities.

    θ follows from a table of the prior's quantiles, continued in a straight line past its ends.
    """

    def __init__(self, prior: Prior) -> None:
        self._prior = prior
        self._mixing = np.linalg.cholesky(prior.covariance / np.outer(prior.sd, prior.sd))
        scores = np.linspace(-_REACH, _REACH, _STEPS + 1)
        self._table = prior.quantiles(special.ndtr(scores))
        self._bounds = prior.inside(np.tile([-np.inf, np.inf], (prior.size, 1)))

    def of(self, theta: Floats) -> Floats:
        return theta

    def theta_and_log_prior(self, free: Floats) -> tuple[Floats, Floats]:
        return free, -0.5 * np.einsum("pn,pn->n", free, free)

    def theta(self, scores: Floats) -> Floats:
        return _look_up(self._table, self._bounds, self._mixing @ scores)


@compiled
def _look_up(table: Floats, bounds: Floats, scores: Floats) -> Floats:
    theta = np.empty(scores.shape)
    for part in range(len(scores)):
        for particle in range(scores.shape[1]):
            place = (scores[part, particle] + _REACH) * (_STEPS / (2 * _REACH))
            step = int(min(max(place, 0), _STEPS - 1))
            value = table[part, step] + (place - step) * (table[part, step + 1] - table[part, step])
            theta[part, particle] = min(max(value, bounds[part, 0]), bounds[part, 1])
    return theta


@compiled
def _misfit(values: Floats, centre: Floats, weight: Floats) -> Floats:
    """Each particle's Σ weight × (value − centre)², where `values` is location × particle."""
    total = np.zeros(values.shape[1])
    for k in range(len(values)):
        for particle in range(len(total)):
            total[particle] += weight[k] * (values[k, particle] - centre[k]) ** 2
    return total


class Cloud:
    """One model's particles in every row. It writes its evidence and moments into `fields`."""

    def __init__(self, problem: ModelSelection, model: int, ledger: Ledger, fields: Fields) -> None:
        self._problem, self._model = problem, model
        curves, rows = self._curves, len(ledger.episode)
        self._ledger, self._fields, self._space = ledger, fields, NormalScores(curves.prior)
        _, self._distinct, self._twin = np.unique(
            problem.locations, axis=0, return_index=True, return_inverse=True
        )
        checks.memory(rows, 8 * PARTICLES * (curves.size + 1), "sets of particles")
        levels = qmc.Sobol(curves.size, seed=0).random(PARTICLES).T
        self._first_scores = special.ndtri(np.clip(levels, 1e-10, 1 - 1e-10))
        self._scores = np.zeros((rows, curves.size, PARTICLES))
        self._weights = np.zeros((rows, PARTICLES))

    @property
    def _curves(self) -> NonlinearCurves:
        """Held only through the problem, which knows how to pickle a user's lambda."""
        curves = self._problem.curves[self._model]
        assert isinstance(curves, NonlinearCurves)
        return curves

    def catch_up(self, row: int, learned: int) -> None:
        """Take in a row's readings, of which it knew `learned`."""
        evidence = self._fields.log_evidence[row]
        if learned == UNBORN:
            self._scores[row], self._weights[row], learned = self._first_scores, 1 / PARTICLES, 0
            evidence[self._model], self._fields.weight[row, self._model, 0] = 0, 1
        if len(history(self._ledger, row, learned)[0]):
            earlier = functools.cache(lambda: self._likelihood(row, 0, learned))  # only moves ask
            self._scores[row], self._weights[row], log_density = smc.absorb(
                self._space,
                self._scores[row],
                self._weights[row],
                lambda scores: earlier()(scores),
                self._likelihood(row, learned, None),
                functools.partial(self._generator, row),
            )
            evidence[self._model] += log_density
        mean, offsets = self._spread(row)
        place = row, [0, self._fields.pooled], self._model, slice(len(self._twin))
        self._fields.mean[place] = mean[self._twin]
        self._fields.variance[place] = (offsets**2 @ self._weights[row])[self._twin]

    def _generator(self, row: int) -> np.random.Generator:
        key, time = int(self._ledger.key[row]), int(self._ledger.n_samples[row])
        return np.random.default_rng([key, -chance.FOR_BELIEF, time, self._model])

    def _likelihood(self, row: int, start: int, end: int | None) -> smc.LogLikelihood:
        """Of a row's readings between two times."""
        problem, (sources, readings) = self._problem, history(self._ledger, row, start, end)
        twins, sd = self._twin[sources], problem.noise[sources]
        # Without outliers, a location's readings act as one, at their average.
        precision = np.bincount(twins, sd**-2.0).astype(float)
        places = np.flatnonzero(precision)
        which, precision = places.searchsorted(twins), precision[places]
        average = np.bincount(which, readings / sd**2) / precision
        constant = -0.5 * (((readings - average[which]) / sd) ** 2).sum() - np.log(sd).sum()
        kinds = (
            (1 - problem.outliers, sd[:, None]),
            (problem.outliers, problem.outlier_sd[sources, None]),
        )

        def log_likelihood(scores: Floats) -> Floats:
            values = self._curves.at(self._space.theta(scores), self._distinct[places])
            if not problem.outliers:
                total = constant - 0.5 * _misfit(np.ascontiguousarray(values), average, precision)
                return np.asarray(np.fmax(total, IMPOSSIBLE))
            with np.errstate(all="ignore"):
                squares = (values[which] - readings[:, None]) ** 2
                sound, wild = (
                    np.log(share / one) - squares * (0.5 / one**2) for share, one in kinds
                )
                each = np.maximum(sound, wild) + np.log1p(np.exp(-abs(sound - wild)))
            return np.asarray(np.fmax(each.sum(axis=0), IMPOSSIBLE))

        return log_likelihood

    def _spread(self, row: int) -> tuple[Floats, Floats]:
        """The mean curve at the distinct locations, and each particle's offset from it."""
        values = self._curves.at(self._space.theta(self._scores[row]), self._distinct)
        if not -HUGE < values.min() <= values.max() < HUGE:
            # Moves can reach past the checked part of the prior, where a curve may be undefined.
            values = np.nan_to_num(np.clip(values, -HUGE, HUGE))
        mean = values @ self._weights[row]
        return mean, values - mean[:, None]

    def covariance(self, row: int) -> Floats:
        offsets = self._spread(row)[1][self._twin]
        return np.asarray((offsets * self._weights[row]) @ offsets.T)
