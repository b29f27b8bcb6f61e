"""The posterior of a θ of three or more parts, as weighted particles."""

import numpy as np

from active_env.arrays import Floats, Ints
from active_env.beliefs.copies import repeat_rows
from active_env.beliefs.information.outcomes import OutcomeTable
from active_env.beliefs.ledger import Ledger, history
from active_env.beliefs.particles.readings import library_of
from active_env.beliefs.particles.sampler import Particles
from active_env.beliefs.points import Points
from active_env.beliefs.weighted import WeightedBelief
from active_env.problem import Problem
from active_env.problem.likelihoods.laws import FINITE

PARTICLES = 4096
_KEPT_OUTCOMES = 2048  # over all rows: about 100 MB
_SUSPECT = -1e6  # impossible readings have a far lower log evidence


class ParticleBelief(WeightedBelief):
    @staticmethod
    def fits(problem: Problem) -> bool:
        return True

    @staticmethod
    def effort(problem: Problem) -> float:
        return 300

    def __init__(self, problem: Problem, ledger: Ledger) -> None:
        super().__init__(problem, ledger)
        self._particles = Particles(problem.prior, ledger, PARTICLES)
        self._library = library_of(problem)
        self._tables: dict[int, tuple[Floats, OutcomeTable]] = {}

    def learn(self, row: int, learned: int) -> None:
        self._particles.learn(row, learned, self._library.of)

    def repeat_rows(self, runs: Ints) -> None:
        self._particles.repeat_rows(runs)
        repeat_rows(runs, self.arrays.learned, self.moments.mean.T, self.moments.covariance.T)

    def moments_of(self, row: int) -> tuple[Floats, Floats]:
        return self._particles[row].mean, self._particles[row].covariance

    def points(self, rows: Ints) -> Points:
        each = [self._particles[row] for row in rows]
        theta, mass = np.hstack([p.theta for p in each]), np.hstack([p.weights for p in each])
        return Points(theta, mass, np.cumsum([0, *(p.count for p in each)]))

    def information_gain(self, rows: Ints) -> Floats:
        laws = self.problem.laws
        if (laws.family != FINITE).any() or self.rows * laws.first_parameter[-1] > _KEPT_OUTCOMES:
            return super().information_gain(rows)
        return np.vstack(
            [self._outcomes(row).information(self._particles[row].weights[None]) for row in rows]
        )

    def _outcomes(self, row: int) -> OutcomeTable:
        """Kept until the particles move, as most readings change only their weights."""
        theta = self._particles[row].theta
        if row not in self._tables or self._tables[row][0] is not theta:
            sources = np.arange(self.problem.n_sources)
            self._tables[row] = theta, OutcomeTable(self.problem, sources, theta)
        return self._tables[row][1]

    def information(self, rows: Ints) -> Floats:
        return np.array([self._information(row) for row in rows])

    def _information(self, row: int) -> float:
        population, readings = self._particles[row], self._library.of(*history(self.ledger, row))
        return float(population.weights @ readings(population.theta) - population.log_evidence)

    def best_guess(self, row: int) -> Floats | None:
        population = self._particles[row]
        if population.log_evidence > _SUSPECT:
            return None
        return np.asarray(population.theta[:, population.weights.argmax()])
