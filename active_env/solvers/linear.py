"""Linear Gaussian sources: the cost depends on the counts of readings, and not on their values."""

import numpy as np

from active_env.arrays import Floats, Ints
from active_env.models import NormalModel
from active_env.problem import Problem
from active_env.solvers import lattice
from active_env.solvers.counting import CountingSolution
from active_env.state import State


def _slopes(problem: Problem) -> Floats | None:
    """K×m: each mean's slope in noise SDs, along axes that make the prior standard normal."""
    prior, slopes = problem.prior, []
    root = np.linalg.cholesky(prior.covariance)
    standard = np.linalg.solve(root, problem.probes - prior.mean[:, None])
    design = np.vstack([standard, np.ones(standard.shape[1])]).T
    fit = np.linalg.pinv(design)
    for model in problem.models:
        if not isinstance(model, NormalModel) or model.varies[1]:
            return None
        mean, sd = model.parameters(problem.probes)
        line = fit @ mean
        if np.abs(design @ line - mean).max() > 1e-9 * np.ptp(mean) + 1e-13 * np.abs(mean).max():
            return None
        slopes.append(line[:-1] / sd[0])
    return np.array(slopes)


class LinearSolution(CountingSolution):
    method = "backward induction over the counts of readings"

    @staticmethod
    def fits(problem: Problem) -> bool:
        return problem.prior.is_normal and _slopes(problem) is not None

    def __init__(self, problem: Problem) -> None:
        super().__init__(problem, np.ones(problem.stop, np.int64))

    def seconds(self) -> float:
        return super().seconds() + self.states * self.problem.prior.size * 6e-7

    def _posteriors(self) -> tuple[Floats, Floats, float]:
        problem, size, slopes = self.problem, self.problem.prior.size, _slopes(self.problem)
        assert slopes is not None
        root = np.linalg.cholesky(problem.prior.covariance) * np.sqrt(problem.weights)[:, None]
        cost, design = np.empty(self.states), np.vstack([slopes, np.eye(size)])
        for first, counts in lattice.blocks(self._lattice, 2**20 // design.size):
            # The root of the precision by QR: forming the precision would square its condition.
            repeats = np.column_stack([counts, np.ones((len(counts), size))])
            upper = np.linalg.qr(np.sqrt(repeats)[..., None] * design, mode="r")
            spread = root @ np.linalg.inv(upper)
            cost[first : first + len(counts)] = np.einsum("nij,nij->n", spread, spread)
        return np.zeros(self.states), cost, 0.0

    def _counts(self, state: State) -> Ints:
        return self.problem.taught(state.counts)
