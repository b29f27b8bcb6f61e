"""A nonlinear model's posterior and evidence, by the sequential Monte Carlo of estimation."""

import functools

import numpy as np
from scipy.stats import qmc

from active_env import chance
from active_env.arrays import Floats, Ints
from active_env.beliefs import smc
from active_env.beliefs.selection.contest import UNBORN
from active_env.beliefs.selection.fields import Fields, check_memory
from active_env.ledger import Ledger, history
from active_env.models.sensors import IMPOSSIBLE
from active_env.selection.curves import NonlinearCurves
from active_env.selection.problem import ModelSelection

PARTICLES = 2048


class Cloud:
    """One model's particles in every row. It writes its evidence and moments into `fields`."""

    def __init__(self, problem: ModelSelection, model: int, ledger: Ledger, fields: Fields) -> None:
        curves, rows = problem.curves[model], len(ledger.episode)
        assert isinstance(curves, NonlinearCurves)
        self._problem, self._curves, self._model = problem, curves, model
        self._ledger, self._fields = ledger, fields
        _, self._distinct, self._twin = np.unique(
            problem.locations, axis=0, return_index=True, return_inverse=True
        )
        check_memory(rows, 8 * PARTICLES * (curves.size + 1))
        self._space = smc.FreeCoordinates(curves.prior)
        levels = qmc.Sobol(curves.size, seed=0).random(PARTICLES).T
        self._first_theta = curves.prior.sample(np.clip(levels, 1e-10, 1 - 1e-10))
        self._theta = np.zeros((rows, curves.size, PARTICLES))
        self._weights = np.zeros((rows, PARTICLES))

    def catch_up(self, row: int, learned: int) -> None:
        """Take in a row's readings, of which it knew `learned`."""
        evidence = self._fields.log_evidence[row]
        if learned == UNBORN:
            self._theta[row], self._weights[row], learned = self._first_theta, 1 / PARTICLES, 0
            evidence[self._model], self._fields.weight[row, self._model, 0] = 0, 1
        latest = history(self._ledger, row, learned)
        if len(latest[0]):
            self._theta[row], self._weights[row], log_density = smc.absorb(
                self._space,
                self._theta[row],
                self._weights[row],
                functools.partial(self._log_likelihood, *history(self._ledger, row, end=learned)),
                functools.partial(self._log_likelihood, *latest),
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

    def _log_likelihood(self, sources: Ints, readings: Floats, theta: Floats) -> Floats:
        problem = self._problem
        places, which = np.unique(self._twin[sources], return_inverse=True)
        values, sd = self._curves.at(theta, self._distinct[places]), problem.noise[sources]
        with np.errstate(all="ignore"):
            if problem.outliers:
                squares, wild_sd = (
                    (values[which] - readings[:, None]) ** 2,
                    problem.outlier_sd[sources],
                )
                sound, wild = (
                    np.log(share / one)[:, None] - squares * (0.5 / one**2)[:, None]
                    for share, one in [(1 - problem.outliers, sd), (problem.outliers, wild_sd)]
                )
                total = (np.maximum(sound, wild) + np.log1p(np.exp(-abs(sound - wild)))).sum(axis=0)
            else:  # a location's readings act as one, at their average
                precision = np.bincount(which, sd**-2.0)
                average = np.bincount(which, readings / sd**2) / precision
                scatter = (((readings - average[which]) / sd) ** 2).sum()
                misfit = precision @ (values - average[:, None]) ** 2
                total = -0.5 * (misfit + scatter) - np.log(sd).sum()
        return np.asarray(np.fmax(total, IMPOSSIBLE))

    def _spread(self, row: int) -> tuple[Floats, Floats]:
        """The mean curve at the distinct locations, and each particle's offset from it."""
        values = self._curves.at(self._theta[row], self._distinct)
        # Moves can reach past the checked part of the prior, where a curve may be undefined.
        values = np.where(np.abs(values) < 1e100, values, 0)
        mean = values @ self._weights[row]
        return mean, values - mean[:, None]

    def covariance(self, row: int) -> Floats:
        offsets = self._spread(row)[1][self._twin]
        return np.asarray((offsets * self._weights[row]) @ offsets.T)
