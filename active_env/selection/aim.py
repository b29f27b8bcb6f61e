"""The aim of model selection: to name the true candidate."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from active_env.arrays import Floats, Ints
from active_env.problem.aims.base import Aim


class ModelChoice(Aim):
    """C is the posterior probability that the likeliest model is the wrong one."""

    baselines = ("BoxHill", "TOptimal", "EvenlySpaced")

    def behaviour(self, probes: Floats) -> Iterator[str]:
        yield "model selection"

    def cost(self, belief: Any, rows: Ints) -> Floats:
        return np.asarray(belief.arrays.posterior.error[rows])

    def decision(self, belief: Any, rows: Ints) -> Ints:
        return np.asarray(belief.arrays.posterior.leader[rows])

    def loss(self, belief: Any, rows: Ints, theta: Floats) -> Floats:
        return np.asarray(
            1.0 * (self.decision(belief, rows) != belief.problem.nearest_model(theta))
        )

    def gain(self, belief: Any, rows: Ints) -> Floats:
        return np.asarray(belief.error_reduction(rows))
