"""Repair on a new machine in each episode, with its own faults' chances and its own ten checks.

Which checks pay off together differs from member to member. The context is the twelve prior chances
and then, for each check in turn, its twelve chances of a yes and its price.

    θ = 0…11,  with chances ~ Dirichlet(2, …, 2);  the right repair is θ mod 3
    P(yes) = 1 − slip for the faults that a check marks, else slip
    each mark by a fair coin;  slip ~ uniform(0.01, 0.12);  price 1, 2 or 3
"""

import functools
from typing import Any

import numpy as np
from scipy import stats

from active_env.problem import Problem
from active_env.problem.aims.decision import Decision
from active_env.problem.family import Family
from active_env.problem.priors.discrete import Discrete
from active_env.problem.source import Source

TRACK = "family"
_FAULTS, _CHECKS = np.arange(12), range(10)
_AIM = Decision({f"repair {k}": k != _FAULTS % 3 for k in range(3)})


def member(rng: np.random.Generator) -> Problem:
    chances = rng.dirichlet(np.full(12, 2))
    slips, prices = rng.uniform(0.01, 0.12, (10, 1)), rng.integers(1, 4, 10)
    yes = np.where(rng.random((10, 12)) < 0.5, 1 - slips, slips)
    checks = Source(
        stats.bernoulli,
        p=lambda fault, check: yes[check, fault],
        design=_CHECKS,
        price=prices,
        once=True,
        name=[f"check {k}" for k in _CHECKS],
    )
    shown: dict[str, Any] = {"context": chances, "source_context": np.column_stack([yes, prices])}
    return Problem(Discrete(_FAULTS, chances), [checks], aim=_AIM, c=50, budget=10, **shown)


@functools.cache  # so that members are made once
def make() -> Problem:
    return Family(member, name="RepairFamily-v0")
