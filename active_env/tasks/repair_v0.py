"""Choose one of three repairs for a machine with one of twelve faults, after some of ten checks.

Each check can be made once, and dearer ones slip less. What matters is the repair and not the
fault, and checks pay off only in combination. C is the chance that the repair is the wrong one.

    θ = 0…11,  with chance ∝ 0.9^θ;  the right repair is θ mod 3
    P(yes) = 1 − slip for the faults that a check marks, else slip
    price 3, slip 0.02:  001101100101  100010010111  110101100100
    price 2, slip 0.05:  001010011011  111100000101  011010010110
    price 1, slip 0.1:   001001101011  101100011100  100011100011  000010011111
"""

import numpy as np
from scipy import stats

from active_env.problem import Problem
from active_env.problem.aims.decision import Decision
from active_env.problem.priors.discrete import Discrete
from active_env.problem.source import Source

TRACK = "decision"
_CHECKS = {
    (3, 0.02): "001101100101 100010010111 110101100100",
    (2, 0.05): "001010011011 111100000101 011010010110",
    (1, 0.1): "001001101011 101100011100 100011100011 000010011111",
}


def check(marks: str, price: float, slip: float, name: str) -> Source:
    yes = np.array([1 - slip if mark == "1" else slip for mark in marks])
    return Source(stats.bernoulli, p=lambda fault: yes[fault], price=price, once=True, name=name)


def make() -> Problem:
    faults = np.arange(12)
    listed = [(marks, *terms) for terms, line in _CHECKS.items() for marks in line.split()]
    return Problem(
        Discrete(faults, 0.9**faults / (0.9**faults).sum()),
        [check(*one, name=f"check {k}") for k, one in enumerate(listed)],
        aim=Decision({f"repair {k}": faults % 3 != k for k in range(3)}),
        c=60,
        budget=10,
    )
