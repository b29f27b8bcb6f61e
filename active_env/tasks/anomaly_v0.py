"""Find which of three cells is the anomalous one, with noisy looks at one cell at a time.

No single look changes the best guess at first, so an agent that looks one step ahead stops at
once. C is the chance that the likeliest cell is the wrong one.

    θ = 0, 1 or 2,  with chances 0.5, 0.3 and 0.2
    P(yes at cell k) = 0.7 if θ = k, else 0.25
"""

import numpy as np
from scipy import stats

from active_env.problem import Problem
from active_env.problem.aims.decision import Decision
from active_env.problem.priors.discrete import Discrete
from active_env.problem.source import Source

TRACK = "decision"


def look(cell: int) -> Source:
    return Source(
        stats.bernoulli, p=lambda theta: np.where(theta == cell, 0.7, 0.25), name=f"cell {cell}"
    )


def make() -> Problem:
    prior = Discrete([0, 1, 2], [0.5, 0.3, 0.2], names=["cell 0", "cell 1", "cell 2"])
    return Problem(prior, map(look, range(3)), aim=Decision(), c=200, budget=24)
