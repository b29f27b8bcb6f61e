"""The exact posterior of independent chances with Beta priors, each read as a yes or a no."""

import functools
from typing import NamedTuple

import numpy as np
from scipy import special

from active_env._compiled import compiled, compiled_methods, inlined
from active_env.arrays import Floats, Ints, Keys
from active_env.beliefs.copies import repeat_rows
from active_env.beliefs.cubature import normal_rule
from active_env.beliefs.grouped import SeparateBelief, stays_whole
from active_env.beliefs.ledger import Ledger
from active_env.beliefs.moments import Moments
from active_env.beliefs.points import Points
from active_env.chance import derive
from active_env.problem import Problem
from active_env.problem.likelihoods import Likelihood, variates


@compiled_methods
class Betas(NamedTuple):
    moments: Moments
    arm: Ints  # by source: the part that is its chance
    prior_shapes: Floats
    shapes: Floats  # row × part × 2: the prior's, plus the noes and plus the yeses

    def restart(self, row: int) -> None:
        for part in range(len(self.prior_shapes)):
            self.shapes[row, part, 0] = self.prior_shapes[part, 0]
            self.shapes[row, part, 1] = self.prior_shapes[part, 1]
            _set_moments(self, row, part)

    def add(self, row: int, source: int, reading: float) -> None:
        self.shapes[row, self.arm[source], int(reading)] += 1
        _set_moments(self, row, self.arm[source])

    def refresh(self, rows: Ints) -> bool:
        return True


@inlined
def _set_moments(betas: Betas, row: int, part: int) -> None:
    no, yes = betas.shapes[row, part, 0], betas.shapes[row, part, 1]
    betas.moments.mean[part, row] = mean = yes / (no + yes)
    betas.moments.covariance[part, part, row] = mean * no / ((no + yes) * (no + yes + 1))


def _is_plain_chance(likelihood: Likelihood) -> bool:
    """Whether it says yes with a chance that is one of θ's parts."""
    if likelihood.scipy_name not in ("bernoulli", "binom") or likelihood.support != (0, 1):
        return False
    is_single = list(likelihood.graphs) == ["p"] and likelihood.arguments.get("n", 1) == 1
    form = is_single and (graph := likelihood.graphs["p"]) and graph.linear()
    return bool(form and form[1] == 0 and form[0][form[0] != 0].tolist() == [1])


@functools.lru_cache(4096)
def _beta_rule(no: float, yes: float) -> Floats:
    """A Beta's values at the scores of `normal_rule(1)`, whose masses they share."""
    levels = np.clip(special.ndtr(normal_rule(1)[0][0]), 1e-16, 1 - 1e-16)
    return np.asarray(np.clip(special.betaincinv(yes, no, levels), 1e-150, 1 - 1e-16))


@compiled
def _draws(shapes: Floats, keys: Keys, count: int) -> Floats:
    draws = np.empty((len(shapes), shapes.shape[1], count))
    for row, part, index in np.ndindex(draws.shape):
        key = derive(np.uint64(keys[row]), part)
        no = max(variates.gamma(shapes[row, part, 0], derive(key, 2 * index)), 1e-300)
        yes = max(variates.gamma(shapes[row, part, 1], derive(key, 2 * index + 1)), 1e-300)
        draws[row, part, index] = yes / (no + yes)
    return draws


class BetaBelief(SeparateBelief):
    preference = 4
    arrays: Betas

    @staticmethod
    def fits(problem: Problem) -> bool:
        prior = problem.prior
        is_beta = set(prior.families) <= {"beta", "uniform"} and not stays_whole(problem)
        is_beta = is_beta and bool((prior.lower == 0).all() and (prior.upper == 1).all())
        return is_beta and all(map(_is_plain_chance, problem.likelihoods))

    def __init__(self, problem: Problem, ledger: Ledger) -> None:
        super().__init__(problem, ledger)
        given = [part.dist._parse_args(*part.args, **part.kwds)[0] for part in problem.prior.parts]
        prior_shapes = np.array([shapes[::-1] or (1, 1) for shapes in given], float)
        shapes = np.ones((self.rows, *prior_shapes.shape))
        self.arrays = Betas(self.moments, problem.uses.argmax(axis=1), prior_shapes, shapes)

    def repeat_rows(self, runs: Ints) -> None:
        repeat_rows(runs, self.arrays.shapes, self.moments.mean.T, self.moments.covariance.T)

    def group_points(self, rows: Ints, fine: bool) -> list[Points]:
        arms = self.arrays.shapes[rows].swapaxes(0, 1).tolist()
        values = (np.array([[_beta_rule(*shapes)] for shapes in arm]) for arm in arms)
        return [Points.of(theta, normal_rule(1)[1]) for theta in values]

    def sample(self, rows: Ints, keys: Keys, count: int) -> Floats:
        return _draws(self.arrays.shapes[rows], keys, count)

    def explained_variance(self, rows: Ints, weights: Floats) -> Floats:
        explained = self.variance(rows) * weights / (self.arrays.shapes[rows].sum(axis=2) + 1)
        return np.asarray(explained[:, self.arrays.arm])

    def information_gain(self, rows: Ints) -> Floats:
        shapes = self.arrays.shapes[rows]
        total = shapes.sum(axis=2, keepdims=True)
        terms = special.digamma(shapes + 1) - special.digamma(total + 1) - np.log(shapes / total)
        return np.asarray((shapes / total * terms).sum(axis=2)[:, self.arrays.arm])

    def _log_ratio(self, rows: Ints, logs: Floats) -> Floats:
        shapes, prior = self.arrays.shapes[rows], self.arrays.prior_shapes
        constants = special.betaln(*prior.T) - special.betaln(shapes[..., 0], shapes[..., 1])
        return np.asarray((((shapes - prior) * logs).sum(axis=2) + constants).sum(axis=1))

    def information(self, rows: Ints) -> Floats:
        shapes = self.arrays.shapes[rows]
        total = shapes.sum(axis=2, keepdims=True)
        return self._log_ratio(rows, special.digamma(shapes) - special.digamma(total))

    def log_ratio(self, rows: Ints, theta: Floats) -> Floats:
        return self._log_ratio(rows, np.log(np.dstack([1 - theta.T, theta.T]) + 1e-300))

    def mle(self, rows: Ints) -> Floats:
        no, yes = np.rint(self.arrays.shapes[rows] - self.arrays.prior_shapes).transpose(2, 0, 1)
        peak = np.divide(yes, no + yes, out=self.mean(rows), where=no + yes > 0)
        return np.asarray(np.clip(peak, *self.problem.central_box.T))

    def quantiles(self, rows: Ints, levels: Floats) -> Floats:
        shapes = self.arrays.shapes[rows]
        return np.asarray(special.betaincinv(shapes[..., 1:], shapes[..., :1], levels))
