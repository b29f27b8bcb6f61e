"""Linear Gaussian sources: the cost depends on the counts of readings, and not on their values."""

import numpy as np

from active_env.arrays import Floats, Ints
from active_env.beliefs.gaussian import GaussianBelief
from active_env.engine.state import State
from active_env.problem import Problem
from active_env.solvers import lattice
from active_env.solvers.counting import CountingSolution


class LinearSolution(CountingSolution):
    method = "backward induction over the counts of readings"
    fits = staticmethod(GaussianBelief.fits)

    def __init__(self, problem: Problem) -> None:
        super().__init__(problem, np.ones(problem.n_sources, np.int64))

    def seconds(self) -> float:
        return super().seconds() + self.states * self.problem.prior.size * 6e-7

    def _posteriors(self) -> tuple[Floats, Floats, float]:
        problem, size = self.problem, self.problem.prior.size
        root, forms = (
            np.linalg.cholesky(problem.prior.covariance),
            (one.linear for one in problem.likelihoods),
        )
        # Each mean's slope in noise SDs, along axes that make the prior standard normal.
        slopes = np.array([form.coefficients / form.sd for form in forms if form]) @ root
        root = root * np.sqrt(problem.weights)[:, None]
        cost, design = np.empty(self.states), np.vstack([slopes, np.eye(size)])
        for first, counts in lattice.blocks(self._lattice, 2**20 // design.size):
            # The root of the precision by QR: forming the precision would square its condition.
            repeats = np.column_stack([counts, np.ones((len(counts), size))])
            upper = np.linalg.qr(np.sqrt(repeats)[..., None] * design, mode="r")
            spread = root @ np.linalg.inv(upper)
            cost[first : first + len(counts)] = np.einsum("nij,nij->n", spread, spread)
        return np.zeros(self.states), cost, 0.0

    def _counts(self, state: State) -> Ints:
        return state.taught
