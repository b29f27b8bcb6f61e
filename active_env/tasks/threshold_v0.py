"""Find the stimulus level that a listener detects half of the time.

A trial plays one of the `levels` and gets a yes or a no. Levels near the threshold tell most.

    θ ~ uniform(−3, 3)
    P(yes) = σ(2.5 (x − θ)),  x = −1.5, 0, 1.5
"""

from collections.abc import Sequence

from scipy import special, stats

from active_env.problem import Problem
from active_env.problem.source import Source


def trial(level: float) -> Source:
    return Source(
        stats.bernoulli, p=lambda theta: special.expit(2.5 * (level - theta)), name=f"x={level:g}"
    )


def make(levels: Sequence[float] = (-1.5, 0, 1.5)) -> Problem:
    return Problem(stats.uniform(-3, 6), map(trial, levels), c=50, budget=30)
