"""Estimate how a unit of variance is split between two noise sources.

The first paper's opening example. The quieter source tells more, and which one that is has to be
found out on the way.

    θ ~ uniform(0, 1)
    source 0: y ~ N(0, θ)
    source 1: y ~ N(0, 1 − θ)
"""

import numpy as np
from scipy import stats

from active_env.problem import Problem
from active_env.problem.source import Source


def make() -> Problem:
    return Problem(
        prior=stats.uniform(0, 1),
        sources=[
            Source(stats.norm, scale=np.sqrt, name="first"),
            Source(stats.norm, scale=lambda theta: np.sqrt(1 - theta), name="second"),
        ],
        c=1000,
        budget=400,
    )
