"""The means and covariances that every belief keeps for compiled code."""

from typing import NamedTuple

import numpy as np

from active_env._compiled.lanes import padded
from active_env.arrays import Floats
from active_env.problem.priors import Prior


class Moments(NamedTuple):
    """The row is the last axis, and is padded to whole lanes."""

    parts: tuple[int, ...]  # 0…m−1: a tuple's length is a constant to the compiler
    mean: Floats
    covariance: Floats
    prior_mean: Floats


def new_moments(prior: Prior, rows: int) -> Moments:
    shape = prior.size, padded(rows)
    covariance = np.zeros((prior.size, *shape))
    covariance[np.diag_indices(prior.size)] = 1
    return Moments(tuple(range(prior.size)), np.zeros(shape), covariance, prior.mean.copy())
