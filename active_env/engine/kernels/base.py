"""The general kernel, in which Python asks the aim. Fused kernels are its subclasses."""

from typing import NamedTuple, Protocol

import numpy as np

from active_env._compiled import compiled_methods
from active_env._compiled.lanes import Lanes, load, padded
from active_env.arrays import Bools, Floats, Ints
from active_env.beliefs.base import Belief, CompiledBelief
from active_env.beliefs.ledger import Ledger, new_ledger
from active_env.engine.features import Feature, Observations
from active_env.kinds import choose
from active_env.problem import Problem


class CompiledAim(Protocol):
    @property
    def cost(self) -> Floats:
        """C by row, padded to whole lanes."""

    def loss(self, row: int, theta: Floats, parameters: Floats) -> Lanes:
        """The real loss of sixteen rows' decisions, from `row` on."""


class CompiledKernel(Protocol):
    """A NamedTuple with `compiled_methods`, which the rules call, as are its two fields."""

    @property
    def belief(self) -> CompiledBelief: ...
    @property
    def aim(self) -> CompiledAim: ...

    def update(self, rows: Ints, observations: Observations, observe: bool) -> bool:
        """Bring these rows' costs up to date, and if asked their raw features too.

        False asks for `Kernel.assist`, after which the call is repeated.
        """


@compiled_methods
class Assessments(NamedTuple):
    """What Python found for each row, and the ledger's stamp at that time."""

    cost: Floats
    losses: Floats
    stamps: Ints

    def loss(self, row: int, theta: Floats, parameters: Floats) -> Lanes:
        return load(self.losses, (row,))


@compiled_methods
class GeneralArrays(NamedTuple):
    belief: CompiledBelief
    aim: Assessments
    ledger: Ledger
    is_refreshed: Bools  # one value: the belief's last answer

    def update(self, rows: Ints, observations: Observations, observe: bool) -> bool:
        self.is_refreshed[0] = complete = self.belief.refresh(rows)
        for row in rows:
            complete &= self.aim.stamps[row] == self.ledger.stamp(row)
        return complete


class Kernel:
    """Serves any belief and any aim. A subclass that `fits` gives the same results, faster."""

    preference = 0

    @staticmethod
    def fits(belief: Belief) -> bool:
        return True

    def __init__(self, belief: Belief) -> None:
        self.belief, self.problem, self.ledger = belief, belief.problem, belief.ledger
        self.cost, size = np.zeros(padded(belief.rows)), padded(belief.rows)
        self._found = Assessments(self.cost, np.zeros(size), np.zeros(size, np.int64))
        self._is_refreshed = np.zeros(1, bool)

    def arrays(self) -> CompiledKernel:
        """The engine asks again whenever the belief has replaced its own arrays."""
        return GeneralArrays(self.belief.arrays, self._found, self.ledger, self._is_refreshed)

    def features(self, summary: bool) -> list[Feature] | None:
        """The features that it writes for "summary" or "moments"; None if it writes none."""
        return None

    def assist(self, rows: Ints, theta: Floats, needs_loss: Bools) -> None:
        """Do in Python what `update` could not. The other arguments cover all rows."""
        if not self._is_refreshed[0]:
            self.belief.assist(rows)
            return
        found, stamps = self._found, self.ledger.stamp(rows)
        stale = rows[found.stamps[rows] != stamps]
        if len(some := stale[needs_loss[stale]]):
            found.cost[some], found.losses[some] = self.assess(some, theta[:, some])
        if len(some := stale[~needs_loss[stale]]):
            found.cost[some], found.losses[some] = self.assess(some, None)
        found.stamps[rows] = stamps

    def assess(self, rows: Ints, theta: Floats | None) -> tuple[Floats, Floats | float]:
        """These rows' costs, and their losses if θ is given."""
        aim, belief = self.problem.aim, self.belief
        return (
            (aim.cost(belief, rows), np.nan) if theta is None else aim.assess(belief, rows, theta)
        )

    def invalidate(self, rows: Ints) -> None:
        """These rows' masks or θ have changed without a reading."""
        self._found.stamps[rows] = 0

    def repeat_rows(self, runs: Ints) -> None:
        """See `Belief.repeat_rows`."""
        self.belief.repeat_rows(runs)

    def gain(self, rows: Ints) -> Floats:
        return self.problem.aim.gain(self.belief, rows)


def new_kernel(problem: Problem, rows: int) -> Kernel:
    """The preferred belief of a problem, with an empty ledger, in its preferred kernel."""
    belief = choose(Belief, problem)(problem, new_ledger(problem, rows))
    return choose(Kernel, belief)(belief)
