"""Ramsey on a new qubit in each episode, with waiting times and a coherence time of its own.

The aliases move with the times, so the best plan differs from member to member. The context is the
four times and then T.

    θ ~ uniform(0, 1)
    P(one) = ½ + ½ exp(−t/T) cos(πθt),  T ~ uniform(20, 80)
    t = 1, 2, 4, 8, each multiplied by its own uniform(0.8, 1.6)
"""

import functools

import numpy as np
from scipy import stats

from active_env.problem import Problem
from active_env.problem.family import Family
from active_env.problem.priors import as_prior
from active_env.tasks.ramsey_v0 import shot

TRACK = "family"
_PRIOR = as_prior(stats.uniform(0, 1))


def member(rng: np.random.Generator) -> Problem:
    times, coherence_time = rng.uniform(0.8, 1.6, 4) * [1, 2, 4, 8], rng.uniform(20, 80)
    shots = [shot(time, coherence_time) for time in times]
    return Problem(_PRIOR, shots, c=3000, budget=18, context=[*times, coherence_time])


@functools.cache  # so that members are made once
def make() -> Problem:
    return Family(member, name="RamseyFamily-v0")
