"""Posteriors as weighted values of θ: the form in which any belief can give them."""

import functools
from collections.abc import Callable
from typing import NamedTuple, Self

import numpy as np
from scipy.stats import qmc

from active_env.arrays import Floats, Ints


class Points(NamedTuple):
    """One posterior's points after another's."""

    theta: Floats  # m×N
    mass: Floats  # each posterior's adds up to 1
    starts: Ints  # where each posterior begins, and then N

    @classmethod
    def of(cls, theta: Floats, mass: Floats | float | None = None) -> Self:
        """From n×m×s values and their n×s masses, which are equal by default."""
        count, _, size = theta.shape
        masses = np.broadcast_to(1 / size if mass is None else mass, (count, size))
        return cls(np.hstack(list(theta)), masses.ravel(), size * np.arange(count + 1))

    def expect(self, function: Callable[[Floats], Floats]) -> Floats:
        """n×…: each posterior's mean of a function from m×N values of θ to …×N numbers."""
        with np.errstate(all="ignore"):  # it may be undefined where there is no mass
            terms = np.where(self.mass > 0, function(self.theta) * self.mass, 0)
        return np.moveaxis(np.add.reduceat(terms, self.starts[:-1], axis=-1), -1, 0)


@functools.cache
def even_levels(parts: int) -> Floats:
    """m×4,096 points spread evenly over the open unit cube."""
    return np.asarray(qmc.Sobol(parts, scramble=False).random(4096).T + 0.5 / 4096)
