"""Estimate a qubit's frequency from its state after a chosen waiting time.

Long `times` are sensitive but ambiguous, as many frequencies give the same chance. An agent has to
plan: short times first, to rule out the aliases.

    θ ~ uniform(0, 1)
    P(one) = ½ + ½ exp(−t/30) cos(πθt),  t = 1, 2, 4, 8
"""

from collections.abc import Sequence

import numpy as np
from scipy import stats

from active_env.problem import Problem
from active_env.problem.source import Source


def shot(time: float, coherence_time: float) -> Source:
    contrast = np.exp(-time / coherence_time)
    return Source(
        stats.bernoulli,
        p=lambda theta: 0.5 + 0.5 * contrast * np.cos(np.pi * time * theta),
        name=f"t={time:g}",
    )


def make(times: Sequence[float] = (1, 2, 4, 8)) -> Problem:
    return Problem(stats.uniform(0, 1), [shot(time, 30) for time in times], c=3000, budget=20)
