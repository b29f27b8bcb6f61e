"""Estimate a prevalence by testing pooled samples.

A pool is positive if any of its m samples is. Large pools tell most while the prevalence looks
low, and next to nothing once they are sure to be positive.

    θ ~ Beta(1, 9)
    P(positive) = 1 − (1 − θ)^m,  m = 1, 4, 16
"""

from scipy import stats

from active_env.problem import Problem
from active_env.problem.source import Source


def pool(size: int) -> Source:
    return Source(stats.bernoulli, p=lambda theta: 1 - (1 - theta) ** size, name=f"pool of {size}")


def make() -> Problem:
    return Problem(stats.beta(1, 9), map(pool, (1, 4, 16)), c=1e4, budget=30)
