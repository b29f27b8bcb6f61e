"""Estimate a rate from one waiting time or the sum of two.

The first paper's experiment. The Erlang source tells twice as much at every θ, so this task tests
when to stop, not what to read.

    θ ~ exponential(rate 2)
    source 0: y ~ exponential(rate θ)
    source 1: y ~ Erlang(2, rate θ)
"""

from scipy import stats

from active_env.problem import Problem
from active_env.problem.source import Source


def make() -> Problem:
    return Problem(
        prior=stats.expon(scale=1 / 2),
        sources=[
            Source(stats.expon, scale=lambda theta: 1 / theta, name="exponential"),
            Source(stats.erlang, a=2, scale=lambda theta: 1 / theta, name="erlang"),
        ],
        c=1000,
        budget=1000,
    )
