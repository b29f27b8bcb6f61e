"""A bank's items, and the problem that they pose."""

import dataclasses
from typing import Any, NamedTuple

import numpy as np
from scipy import special, stats

from active_env.arrays import Floats
from active_env.problem import Problem
from active_env.problem.likelihoods import FiniteLikelihood, Likelihood
from active_env.problem.source import Source


class Item(NamedTuple):
    name: str
    slope: float
    intercept: float
    lower: float
    upper: float

    def right(self, theta: Floats) -> Floats:
        rise = special.expit(self.slope * theta + self.intercept)
        return np.asarray(self.lower + (self.upper - self.lower) * rise)

    def wrong(self, theta: Floats) -> Floats:
        fall = special.expit(-self.slope * theta - self.intercept)
        return np.asarray(1 - self.upper + (self.upper - self.lower) * fall)


class Choices(NamedTuple):
    options: dict[str, str]  # by letter; none for an open question
    key: str | None  # the right one's letter


@dataclasses.dataclass(frozen=True, repr=False)
class Bank:
    items: tuple[Item, ...]
    texts: tuple[str, ...]  # each item's question, or empty
    choices: tuple[Choices, ...]
    formula: str  # in the file's own column names
    ignored: tuple[str, ...]  # columns

    def check_scale(self, mean: float, sd: float) -> None:
        """Refuse a difficulty far from every ability, unless a lone flat curve explains it."""
        logits = np.abs([item.slope * mean + item.intercept for item in self.items])
        reach = 10 * max(sd, 1) * np.abs([item.slope for item in self.items])
        is_far = (logits > reach) & (reach > 0)
        for item, far, logit in zip(self.items, is_far, logits, strict=True):
            if far and logit > (2 if 2 * is_far.sum() > len(is_far) else 10):
                raise ValueError(
                    f"the item {item.name!r} has a difficulty of {-item.intercept / item.slope:g}, "
                    f"far from abilities of {mean:g} ± {sd:g}: correct it or, for a bank on "
                    "another scale, give prior= or --prior"
                )

    def __repr__(self) -> str:
        count = f"{len(self.items):,} item{'s' * (len(self.items) > 1)}"
        ignored = f"; columns not used: {', '.join(self.ignored)}" if self.ignored else ""
        return f"{count}, {self.formula}{ignored}"


class _ItemLikelihood(FiniteLikelihood):
    """Stored logs know a steep item by the digits of P(wrong), which 1 − P(right) would lose."""

    def __init__(self, likelihood: Likelihood, item: Item) -> None:
        vars(self).update(vars(likelihood))
        self._item = item

    def parameters(self, theta: Floats) -> Floats:
        return np.array([self._item.wrong(theta[0]), self._item.right(theta[0])])


class BankProblem(Problem):
    """Estimate an ability with a bank's items, each asked at most once."""

    def __init__(self, prior: Any, bank: Bank, **goal: Any) -> None:
        items = [
            Source(stats.bernoulli, p=item.right, name=item.name, once=True) for item in bank.items
        ]
        super().__init__(prior, items, **goal)
        bank.check_scale(self.prior.mean[0], self.prior.sd[0])
        self.bank = bank
        self.likelihoods = tuple(map(_ItemLikelihood, self.likelihoods, bank.items))

    def __str__(self) -> str:
        return f"{super().__str__()} with {self.bank}"


def question(problem: Problem, source: int) -> str | None:
    """The text of a source that is an item of a bank, if it has one."""
    return (problem.bank.texts[source] or None) if isinstance(problem, BankProblem) else None


def choices(problem: Problem, source: int) -> Choices:
    return problem.bank.choices[source] if isinstance(problem, BankProblem) else Choices({}, None)
