"""How far one more reading is expected to lower a risk: a function of some posterior means."""

import numpy as np

from active_env.arrays import Floats
from active_env.beliefs.points import Points
from active_env.problem import Problem
from active_env.problem.aims.base import Function
from active_env.problem.likelihoods import FiniteLikelihood


def reductions(problem: Problem, points: Points, statistics: Function, risk: Function) -> Floats:
    """Posterior × source."""
    points = points.with_mass()
    moments = np.vstack([points.mass, statistics(points.theta) * points.mass], dtype=float)
    spans = list(map(slice, points.starts[:-1], points.starts[1:]))
    falls = np.empty((len(spans), problem.n_sources))
    for source, likelihood in enumerate(problem.likelihoods):
        assert isinstance(likelihood, FiniteLikelihood)
        chances = np.nan_to_num(likelihood.parameters(points.theta))
        tally = np.array([chances[:, span] @ moments[:, span].T for span in spans])
        falls[:, source] = reduction(tally, risk)
    return falls


def reduction(tally: Floats, risk: Function) -> Floats:
    """From … × reading × (1 + k): each reading's chance, alone and times the means after it."""
    chances, sums = tally[..., 0], tally[..., 1:]
    now = risk(sums.sum(axis=-2) / chances.sum(axis=-1, keepdims=True))
    after = risk(sums / np.maximum(chances, 1e-300)[..., None])
    fall = now - (chances * after).sum(axis=-1) / chances.sum(axis=-1)
    return np.where(fall > 1e-12 * np.abs(now), fall, 0.0)
