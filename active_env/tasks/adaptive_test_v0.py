"""Estimate a person's ability with questions from a bank, each asked at most once.

Steep items near the ability tell most, and they run out.

    θ ~ N(0, 1)
    P(right) = 0.2 + 0.8 σ(a (θ − b))
    a = 0.6, 0.9, 1.3, 1.8, 2.4, each with 25 values of b evenly on [−3, 3]

`bank=` reads the items from a file instead, and `prior=` takes another distribution of abilities.
"""

import os
from typing import Any

import numpy as np
from scipy import special, stats

from active_env.banks import BankProblem, read_bank
from active_env.problem import Problem
from active_env.problem.priors import as_prior
from active_env.problem.source import Source


def item(slope: float, difficulty: float) -> Source:
    return Source(
        stats.bernoulli,
        p=lambda theta: 0.2 + 0.8 * special.expit(slope * (theta - difficulty)),
        name=f"a={slope:g} b={difficulty:g}",
        once=True,
    )


def make(bank: str | os.PathLike[str] | None = None, prior: Any = None) -> Problem:
    prior = stats.norm(0, 1) if prior is None else prior
    if as_prior(prior).is_vector:
        raise TypeError(f"prior must be one distribution, such as stats.norm(50, 10), not {prior}")
    if bank is not None:
        return BankProblem(prior, read_bank(bank), c=200, budget=60)
    items = [item(a, b) for a in (0.6, 0.9, 1.3, 1.8, 2.4) for b in np.linspace(-3, 3, 25)]
    return Problem(prior, items, c=200, budget=60)
