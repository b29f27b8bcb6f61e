"""The interface between the engine and a posterior."""

import functools
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Protocol

from active_env.arrays import Floats, Ints
from active_env.beliefs.posterior import Posterior, covariances, means, new_posterior
from active_env.compiled.lanes import Lanes
from active_env.features import Feature, Screen
from active_env.ledger import Ledger
from active_env.problem import Problem

UNBORN = -1  # as the number of readings that a row has learned: it has yet to start


class Costs(Protocol):
    @property
    def cost(self) -> Floats:
        """C by row, padded to whole lanes."""


class CompiledBelief(Protocol):
    """A NamedTuple with `compiled_methods`, which the engine's rules call."""

    @property
    def posterior(self) -> Costs: ...

    def restart(self, row: int) -> None:
        """Forget all readings."""

    def add(self, row: int, source: int, reading: float) -> None:
        """Take in a reading that the ledger has just recorded."""

    def update(self, rows: Ints, screen: Screen, observe: bool) -> bool:
        """Bring `posterior` up to date for at least these rows, and if asked `screen.raw` too.

        False asks for `Belief.assist`, after which the call is repeated.
        """

    def loss(self, row: int, theta: Floats) -> Lanes:
        """The real error of sixteen rows' estimates, from `row` on."""


class Belief(ABC):
    """The posteriors of a batch of episodes. It learns from the ledger and never sees θ."""

    arrays: CompiledBelief
    cheap_fields: tuple[str, ...] = ("mean", "covariance")  # a State keeps them past its step

    def __init__(self, problem: Problem, ledger: Ledger) -> None:
        self.problem = problem
        self.ledger = ledger
        self.rows = len(ledger.episode)

    @functools.cached_property
    def posterior(self) -> Posterior:
        return new_posterior(self.problem, self.rows)

    @staticmethod
    @abstractmethod
    def fits(problem: Problem) -> bool: ...

    @staticmethod
    def effort(problem: Problem) -> float:
        """A step's rough cost, 1 for the cheapest. It sets batch sizes and episode counts."""
        return 1 + problem.stop / 20

    def prepare(self, begin_first_row: Callable[[], None]) -> None:
        """Set-up that needs the engine: the argument makes row 0 learn from no readings."""
        return

    def work_ahead(self) -> None:
        """Do now what would hold up the steps of a lone episode. No result changes."""
        return

    @abstractmethod
    def features(self, summary: bool) -> list[Feature]:
        """The observation's layout: all of it, or only mean, spread and time."""

    def assist(self, rows: Ints) -> None:
        """Do in Python what `update` could not. This may replace `arrays`."""
        raise NotImplementedError

    def note_masks(self, rows: Ints) -> None:
        """These rows have lost sources without a reading, so what they showed is out of date."""
        return

    def best_guess(self, row: int) -> Floats | None:
        """The θ most likely to explain all of a row's readings, or None if one surely does."""
        return None

    def mean(self, rows: Ints) -> Floats:
        """n×m."""
        return means(self.posterior, rows)

    def covariance(self, rows: Ints) -> Floats:
        """n×m×m."""
        return covariances(self.posterior, rows)

    @abstractmethod
    def gain(self, rows: Ints) -> Floats:
        """n×K: the expected fall in the posterior cost from one more reading."""

    @abstractmethod
    def mle(self, rows: Ints) -> Floats:
        """n×m: the likelihood's peak in the prior's central box; of ties, the nearest the mean."""

    @abstractmethod
    def quantiles(self, rows: Ints, levels: Floats) -> Floats:
        """n×m×q: each part's quantiles."""
