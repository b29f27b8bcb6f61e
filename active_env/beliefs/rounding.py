"""Detects a posterior that is cut off where a user's function has rounded a chance to 0.

Simulated readings never lead there, but real ones do, such as a lapse under a probit curve.
"""

import numpy as np

from active_env.beliefs.base import Belief
from active_env.beliefs.ledger import history
from active_env.problem.likelihoods.laws import IMPOSSIBLE

_ROUNDED = 36.0  # −log of the chance at which 1 − p rounds to 0
_NEAR = 4.0  # in logs


def require_no_rounding(belief: Belief, row: int) -> None:
    """Raise if the posterior would be near its top where a reading's chance has lost its digits.

    Such a chance is given the most that it could be: the least that it is anywhere else.
    """
    problem, likelihoods = belief.problem, belief.problem.likelihoods
    if not problem.may_round:
        return
    sources, readings = history(belief.ledger, row)
    theta = np.hstack([problem.prior.probes, belief.points(np.array([row])).theta])
    total, doubts = problem.prior.log_density(theta), {}
    for source, reading in set(zip(sources.tolist(), readings.tolist(), strict=True)):
        logs = likelihoods[source].of_readings(np.array([reading]))(theta)
        is_zero = logs < IMPOSSIBLE / 2
        if likelihoods[source].may_round and is_zero.any() and not is_zero.all():
            floor = min(logs[~is_zero].min(), logs.max() - _ROUNDED)
            logs = np.maximum(logs, floor)
            doubts[source, reading] = logs < floor + _NEAR
        total = total + logs * np.count_nonzero((sources == source) & (readings == reading))
    top = np.max(total, where=np.isfinite(total), initial=-np.inf)
    for (source, reading), is_doubtful in sorted(doubts.items()):
        if top > IMPOSSIBLE / 2 and (total[is_doubtful] > top - _NEAR).any():
            raise ValueError(
                f"{likelihoods[source].label} gives the reading {reading:g} a chance that rounds "
                "to 0 where the other readings put θ, which would cut off the posterior. Give the "
                "source a small chance of a slip, or write its function with NumPy and "
                "scipy.special alone (expit, ndtr, …), so that the chance can be kept in logs"
            )
