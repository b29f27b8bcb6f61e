"""The posterior of a θ of three or more parts, as weighted particles."""

import numpy as np

from active_env.arrays import Floats, Ints
from active_env.beliefs.base import NOT_STARTED
from active_env.beliefs.ledger import Ledger, history
from active_env.beliefs.particles.sampler import Particles
from active_env.beliefs.points import Points
from active_env.beliefs.weighted import WeightedBelief
from active_env.problem import Problem

PARTICLES = 4096
_SUSPECT = -1e6  # impossible readings have a far lower log evidence


class ParticleBelief(WeightedBelief):
    @staticmethod
    def fits(problem: Problem) -> bool:
        return True

    @staticmethod
    def effort(problem: Problem) -> float:
        return 1000

    def __init__(self, problem: Problem, ledger: Ledger) -> None:
        super().__init__(problem, ledger)
        self._particles = Particles(problem.prior, ledger, PARTICLES)
        self._log_evidence = np.zeros(self.rows)

    def learn(self, row: int, learned: int) -> None:
        density = self._particles.learn(row, learned, self.log_likelihood)
        self._log_evidence[row] = density + self._log_evidence[row] * (learned != NOT_STARTED)

    def points(self, rows: Ints) -> Points:
        return Points.of(self._particles.theta[rows], self._particles.weights[rows])

    def information(self, rows: Ints) -> Floats:
        fits = (self.log_likelihood(*history(self.ledger, row)) for row in rows)
        means = [self.points(row[None]).expect(fit)[0] for row, fit in zip(rows, fits, strict=True)]
        return np.asarray(means - self._log_evidence[rows])

    def best_guess(self, row: int) -> Floats | None:
        if self._log_evidence[row] > _SUSPECT:
            return None
        return np.asarray(self._particles.theta[row, :, self._particles.weights[row].argmax()])
