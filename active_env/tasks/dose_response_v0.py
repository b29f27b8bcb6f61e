"""Estimate the midpoint and the steepness of a dose-response curve.

Doses at the midpoint find the midpoint; only doses on its flanks find the steepness.

    θ₀ ~ N(0, 1);  θ₁ ~ N(0.5, 0.5²)
    P(response) = σ(exp(θ₁) (x − θ₀)),  13 doses x evenly on [−3, 3]
"""

import numpy as np
from scipy import special, stats

from active_env.problem import Problem
from active_env.problem.source import Source


def dose(level: float) -> Source:
    return Source(
        stats.bernoulli,
        p=lambda theta: special.expit(np.exp(theta[1]) * (level - theta[0])),
        name=f"x={level:g}",
    )


def make() -> Problem:
    prior = [stats.norm(0, 1), stats.norm(0.5, 0.5)]
    return Problem(prior, map(dose, np.linspace(-3, 3, 13)), c=300, budget=150)
