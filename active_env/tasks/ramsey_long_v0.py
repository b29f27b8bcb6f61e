"""Ramsey's experiment with twelve waiting times and a far higher price on error.

The posterior has many narrow peaks, and one wrong alias costs more than the whole budget.

    θ ~ uniform(0, 1)
    P(one) = ½ + ½ exp(−t/100) cos(πθt),  t = 2^(j/2), j = 0…11
"""

from scipy import stats

from active_env.problem import Problem
from active_env.tasks.ramsey_v0 import shot


def make() -> Problem:
    sources = [shot(2 ** (step / 2), 100) for step in range(12)]
    return Problem(stats.uniform(0, 1), sources, c=1e5, budget=100)
