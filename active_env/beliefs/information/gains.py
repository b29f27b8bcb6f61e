"""The mutual information of θ and one more reading, from a posterior's weighted points."""

import functools
from collections.abc import Iterator
from typing import Protocol

import numpy as np
from scipy import special

from active_env.arrays import Floats, Ints
from active_env.beliefs.draws import pick
from active_env.beliefs.information import readings
from active_env.beliefs.information.outcomes import OutcomeTable
from active_env.beliefs.points import Points
from active_env.problem import Problem
from active_env.problem.likelihoods.laws import FINITE

_MANY, _MOST = 8192, 2**18


class HasPoints(Protocol):
    """The part of `Belief` that is used here."""

    problem: Problem

    def fine_points(self, rows: Ints) -> Points: ...
    def batches(self, rows: Ints, fine: bool = False) -> Iterator[tuple[Ints, Points]]: ...


def from_points(belief: HasPoints, rows: Ints, sources: Ints, fine: bool = False) -> Floats:
    """Row × source. On a line, the points are always the fine ones."""
    fine = fine or belief.problem.prior.size == 1
    return np.concatenate([_gains(belief, *batch, sources) for batch in belief.batches(rows, fine)])


def _gains(belief: HasPoints, rows: Ints, points: Points, sources: Ints) -> Floats:
    problem, gains = belief.problem, np.empty((len(rows), len(sources)))
    is_finite, masses = problem.laws.family[sources] == FINITE, points.matrix()
    many = functools.lru_cache(16)(lambda place: _equally_likely(belief, int(rows[place])))
    for column, source in enumerate(sources):
        if is_finite[column]:
            table = OutcomeTable(problem, source[None], points.theta)
            gains[:, column] = table.information(masses)[:, 0]
        else:
            gains[:, column] = readings.information(problem.likelihoods[source], points, many)
    if problem.prior.parts:
        return gains
    return np.minimum(
        gains, np.add.reduceat(special.entr(points.mass), points.starts[:-1])[:, None]
    )


def _equally_likely(belief: HasPoints, row: int) -> tuple[Floats, int]:
    """Evenly spread θ, and how many of them stand for one point of a continuous posterior."""
    theta, mass, _ = belief.fine_points(np.array([row]))
    is_continuous, distinct = bool(belief.problem.prior.parts), 1 / (mass @ mass)
    count = _MANY if is_continuous else int(np.clip(128 * distinct, _MANY, _MOST))
    levels = (np.arange(count) + 0.5) / count
    if is_continuous and len(theta) == 1:
        order = theta[0].argsort()
        return np.interp(levels, mass[order].cumsum() - mass[order] / 2, theta[0, order])[None], 1
    return theta[:, pick(mass, levels)], int(np.ceil(count / distinct)) + 1 if is_continuous else 1
