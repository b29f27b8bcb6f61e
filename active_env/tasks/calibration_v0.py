"""Measure a quantity with a cheap biased sensor, a costly true one, or a blank.

A blank reads the bias alone. It tells nothing of the quantity until it is combined with the biased
sensor, so an agent that looks one step ahead pays for the costly sensor instead.

    θ₀ ~ N(0, 1);  the bias θ₁ ~ N(0, 3²) has weight 0
    biased:    y ~ N(θ₀ + θ₁, 0.5²)
    reference: y ~ N(θ₀, 0.5²), at price 6
    blank:     y ~ N(θ₁, 0.5²)
"""

from scipy import stats

from active_env.problem import Problem
from active_env.problem.source import LinearSource


def make() -> Problem:
    return Problem(
        prior=[stats.norm(0, 1), stats.norm(0, 3)],
        weights=[1, 0],
        sources=[
            LinearSource([1, 1], 0.5, name="biased"),
            LinearSource([1, 0], 0.5, name="reference", price=6),
            LinearSource([0, 1], 0.5, name="blank"),
        ],
        c=1000,
        budget=100,
    )
