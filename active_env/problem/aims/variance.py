"""Estimate θ by its posterior mean, and pay for its posterior variance."""

from collections.abc import Iterator
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from active_env.arrays import Floats, Ints
from active_env.problem.aims.base import Aim, Posteriors
from active_env.problem.priors import Prior


class Variance(Aim):
    """C is the posterior variance, summed with the Problem's `weights` over the parts of θ."""

    baselines = ("CAE", "Chernoff", "AtiaAeron")
    weights: Floats

    def bound(self, prior: Prior, weights: ArrayLike | None) -> Self:
        size = prior.size
        values = np.ones(size) if weights is None else np.array(weights, float, ndmin=1)
        if values.shape != (size,):
            raise ValueError(f"weights must have one value for each of θ's {size} parts: {values}")
        if not (np.isfinite(values).all() and values.min() >= 0 and values.any()):
            raise ValueError(f"weights must be finite, none negative and not all 0: {values}")
        return self._with(weights=values)

    def behaviour(self, probes: Floats) -> Iterator[ArrayLike | str]:
        yield self.weights

    def cost(self, belief: Posteriors, rows: Ints) -> Floats:
        return np.asarray(np.einsum("nii,i->n", belief.covariance(rows), self.weights))

    def decision(self, belief: Posteriors, rows: Ints) -> Floats:
        return belief.mean(rows)

    def loss(self, belief: Posteriors, rows: Ints, theta: Floats) -> Floats:
        return np.asarray((belief.mean(rows) - theta.T) ** 2 @ self.weights)

    def gain(self, belief: Posteriors, rows: Ints) -> Floats:
        return belief.explained_variance(rows, self.weights)
