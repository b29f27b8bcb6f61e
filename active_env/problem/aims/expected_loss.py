"""Aims whose cost and decision follow from the posterior means of a few functions of θ."""

from abc import abstractmethod
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import special

from active_env.arrays import Floats, Ints
from active_env.problem.aims.base import Aim, Posteriors
from active_env.problem.priors import Prior
from active_env.tracing import trace

_CONTINUOUS = {
    *(np.add, np.subtract, np.multiply, np.divide, np.negative, np.power, np.square, np.sqrt),
    *(np.exp, np.log, np.log1p, np.expm1, np.sin, np.cos, np.tanh, np.arctan, np.hypot),
    *(np.absolute, np.maximum, np.minimum, special.expit, special.ndtr, special.logit),
}


class ExpectedLoss(Aim):
    """A subclass gives `statistics`, `risk`, `decide` and `loss_of`.

    It then has a cost and a gain on every belief, and an optimum where outcomes are finite.
    """

    may_jump = True  # False lets a belief take far fewer points

    @abstractmethod
    def statistics(self, theta: Floats) -> Floats:
        """k×N, for m×N values of θ."""

    @abstractmethod
    def risk(self, means: Floats) -> Floats:
        """C, from the statistics' posterior means, which are on the last axis."""

    def decide(self, means: Floats) -> NDArray[Any]:
        """The decisions, from n×k means. A subclass may give `decision` and `assess` instead."""
        raise NotImplementedError

    @abstractmethod
    def loss_of(self, decision: NDArray[Any], theta: Floats) -> Floats:
        """n: the loss of each decision at its column of θ."""

    def behaviour(self, probes: Floats) -> Iterator[ArrayLike | str]:
        yield from (type(self).__name__, *self.statistics(probes))

    def scale(self, prior: Prior) -> float:
        return float(self.risk(self.statistics(prior.probes[:, :512]).mean(axis=1))) or 1.0

    def cost(self, belief: Posteriors, rows: Ints) -> Floats:
        return self.risk(belief.expect(rows, self.statistics, self.may_jump))

    def decision(self, belief: Posteriors, rows: Ints) -> NDArray[Any]:
        return self.decide(belief.expect(rows, self.statistics, self.may_jump))

    def loss(self, belief: Posteriors, rows: Ints, theta: Floats) -> Floats:
        return self.loss_of(self.decision(belief, rows), theta)

    def assess(self, belief: Posteriors, rows: Ints, theta: Floats) -> tuple[Floats, Floats]:
        means = belief.expect(rows, self.statistics, self.may_jump)
        return self.risk(means), self.loss_of(self.decide(means), theta)

    def gain(self, belief: Posteriors, rows: Ints) -> Floats:
        return belief.risk_reduction(rows, self.statistics, self.risk, self.may_jump)


def checked_values(function: Callable[..., Any], what: str, prior: Prior, theta: Floats) -> Floats:
    """A user's function at m×N values of θ, as k×N numbers. Errors call it `what`."""
    try:
        with np.errstate(all="ignore"):
            values = function(prior.shown(theta))
            rows = values if isinstance(values, list | tuple) or np.ndim(values) > 1 else [values]
            return np.array([np.broadcast_to(row, theta.shape[1]) for row in rows], float)
    except Exception as error:
        raise ValueError(
            f"{what} failed on an array of θ ({type(error).__name__}: {error}). It gets many θ at "
            "once, with a vector's parts as theta[0], theta[1], …, and gives a number for each"
        ) from error


def may_jump(function: Callable[..., Any], prior: Prior) -> bool:
    """False if the function's trace shows that it is continuous."""
    graph = trace(function, prior.shown(prior.probes))
    return (
        graph is None
        or not {step.operation for step in graph.steps if step.operands} <= _CONTINUOUS
    )


def require_valid(values: Floats, is_valid: Any, what: str, rule: str, theta: Floats) -> None:
    if not is_valid.all():
        row, column = np.argwhere(~is_valid)[0]
        shown = ", ".join(f"{part:.9g}" for part in theta[:, column])
        raise ValueError(f"{what} is {values[row, column]:g} at θ = {shown}, but must be {rule}")
