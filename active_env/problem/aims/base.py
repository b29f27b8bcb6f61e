"""The interface of an aim, and what an aim may ask of a belief."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from typing import Any, Protocol, Self

from numpy.typing import ArrayLike, NDArray

from active_env.arrays import Floats, Ints
from active_env.problem.immutable import Immutable
from active_env.problem.priors import Prior

Function = Callable[[Floats], Floats]


class Posteriors(Protocol):
    """The part of `Belief` that aims use. beliefs/base.py gives the shapes.

    `expect` applies one function to all rows, so one that depends on the decision needs a loop.
    """

    def mean(self, rows: Ints) -> Floats: ...
    def covariance(self, rows: Ints) -> Floats: ...
    def variance(self, rows: Ints) -> Floats: ...
    def quantiles(self, rows: Ints, levels: Floats) -> Floats: ...
    def expect(self, rows: Ints, function: Function, may_jump: bool = True) -> Floats: ...
    def explained_variance(self, rows: Ints, weights: Floats) -> Floats: ...
    def information(self, rows: Ints) -> Floats: ...
    def information_gain(self, rows: Ints) -> Floats: ...
    def log_ratio(self, rows: Ints, theta: Floats) -> Floats: ...
    def risk_reduction(
        self, rows: Ints, statistics: Function, risk: Function, may_jump: bool
    ) -> Floats: ...


class Aim(Immutable, ABC):
    """Each method answers for n `rows` of a batch. Arrays of θ are m×n, with the parts first."""

    baselines: tuple[str, ...] = ()  # the benchmark's agents, beside Myopic, Greedy and Random
    part_feature_names: tuple[str, ...] = ()  # shown with each source, for the parts that it uses
    can_be_negative = False  # if C can, `beta` is refused

    def bound(self, prior: Prior, weights: ArrayLike | None) -> Self:
        """The aim as a Problem keeps it. Raises if it has no meaning under this prior."""
        if weights is not None:
            raise ValueError(f"weights belong to the aim Variance, not to {type(self).__name__}")
        return self

    def scale(self, prior: Prior) -> float:
        """The rough size of C before any reading. It scales features under `readings`."""
        return 1.0

    @abstractmethod
    def behaviour(self, probes: Floats) -> Iterator[ArrayLike | str]:
        """What sets this aim apart from others at these values of θ, for the fingerprint."""

    @abstractmethod
    def cost(self, belief: Posteriors, rows: Ints) -> Floats:
        """n: the posterior cost C."""

    @abstractmethod
    def decision(self, belief: Posteriors, rows: Ints) -> NDArray[Any]:
        """n, or n×m: what stopping now would decide."""

    @abstractmethod
    def loss(self, belief: Posteriors, rows: Ints, theta: Floats) -> Floats:
        """n: what that decision really costs. Its posterior mean is C."""

    @abstractmethod
    def gain(self, belief: Posteriors, rows: Ints) -> Floats:
        """n×K: the expected fall in C from one more reading of each source.

        Without a closed form, give `belief.risk_reduction` the losses of some candidate decisions
        as statistics, and their minimum as the risk.
        """

    def assess(self, belief: Posteriors, rows: Ints, theta: Floats) -> tuple[Floats, Floats]:
        """`cost` and `loss`, which the engine needs at every step."""
        return self.cost(belief, rows), self.loss(belief, rows, theta)

    @property
    def feature_names(self) -> list[str]:
        """What the default observation shows for this aim, beside the cost and the gains."""
        return []

    def feature_values(self, belief: Posteriors, rows: Ints, per_cost: float) -> Floats:
        """n×those features, each of order 1. `per_cost` is that of the Problem."""
        raise NotImplementedError

    def part_features(self, belief: Posteriors, rows: Ints) -> Floats:
        """n×m×those features, each of order 1."""
        raise NotImplementedError
