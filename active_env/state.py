"""What an agent may know of a batch of episodes."""

from collections.abc import Callable
from typing import Generic, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from active_env import chance, checks
from active_env.arrays import Bools, Floats, Ints, Singles
from active_env.beliefs.base import Belief
from active_env.beliefs.selection.belief import SelectionBelief
from active_env.ledger import Ledger
from active_env.problem import Problem

Value = TypeVar("Value")
Agent = Callable[["State"], ArrayLike]
# Kept when a State outlives its step, as they cost next to nothing.
_KEPT = ("n_samples", "spent", "cost", "episode", "last_source", "counts")


class _Field(Generic[Value]):
    """Computed when first asked for, and read-only."""

    def __init__(self, compute: Callable[["State"], Value]) -> None:
        self._compute = compute
        self._name = compute.__name__
        self.__doc__ = compute.__doc__

    def __get__(self, state: "State | None", owner: type) -> Value:
        if state is None:
            return self  # type: ignore[return-value]
        state._require_current(self._name)
        value = vars(state)[self._name] = self._compute(state)
        if isinstance(value, np.ndarray):
            value.setflags(write=False)
        return value


class State:
    """Arrays over n episodes, for m parts of θ and K sources. It has no way to θ.

    Its rows may be other episodes at an agent's next call; `episode` says which they are.
    """

    problem: Problem
    stop: int  # the action that stops, K
    _belief: Belief
    _ledger: Ledger
    _rows: Ints
    _observe: Callable[[Ints], Singles]
    _draws: int
    _expired: bool

    def __init__(self, belief: Belief, rows: Ints, observe: Callable[[Ints], Singles]) -> None:
        vars(self).update(
            problem=belief.problem,
            stop=belief.problem.stop,
            _belief=belief,
            _ledger=belief.ledger,
            _rows=rows,
            _observe=observe,
            _draws=0,
            _expired=False,
        )

    def __setattr__(self, name: str, value: object) -> None:
        raise AttributeError(f"a State is read-only, so {name} cannot be set")

    def __len__(self) -> int:
        return len(self._rows)

    def expire(self, keep: bool = True) -> None:
        """Called by the engine before the episodes move on."""
        for name in _KEPT + self._belief.cheap_fields if keep and not self._expired else ():
            getattr(self, name)
        vars(self)["_expired"] = True

    def _require_current(self, name: str) -> None:
        if self._expired:
            raise RuntimeError(
                f"this State is from an earlier step, and its {name} was not asked for in time: "
                "read it before the step, or take the current State"
            )

    @_Field
    def n_samples(self) -> Ints:
        """n: readings so far."""
        return self._ledger.n_samples[self._rows]

    @_Field
    def spent(self) -> Floats:
        """n: prices paid."""
        return self._ledger.spent[self._rows]

    @_Field
    def cost(self) -> Floats:
        """n: the posterior cost C."""
        return self._belief.arrays.posterior.cost[self._rows]

    @_Field
    def episode(self) -> Ints:
        """n: which episode each row is."""
        return self._ledger.episode[self._rows]

    @_Field
    def last_source(self) -> Ints:
        """n: the source last read, or −1."""
        return self._ledger.last_source[self._rows]

    @_Field
    def history(self) -> tuple[list[tuple[int, float]], ...]:
        """For each row, its (source, reading) pairs. A used-up source chosen again reads NaN."""
        sources, readings = self._ledger.sources, self._ledger.readings
        return tuple(
            list(zip(sources[:count, row].tolist(), readings[:count, row].tolist(), strict=True))
            for row, count in zip(self._rows, self.n_samples, strict=True)
        )

    @_Field
    def mean(self) -> Floats:
        """n×m: the estimate."""
        return self._belief.mean(self._rows)

    @_Field
    def covariance(self) -> Floats:
        """n×m×m."""
        return self._belief.covariance(self._rows)

    @_Field
    def sd(self) -> Floats:
        """n×m: each part's posterior standard deviation."""
        return np.asarray(np.sqrt(np.einsum("nii->ni", self.covariance)))

    def quantile(self, q: ArrayLike) -> Floats:
        """n×m: each part's posterior quantile; n×m×len(q) for a list of levels."""
        self._require_current("quantile")
        levels = np.array(q, float)
        if levels.ndim > 1 or not ((levels >= 0) & (levels <= 1)).all():
            raise ValueError(f"q must be from 0 to 1, not {levels}")
        values = self._belief.quantiles(self._rows, levels.ravel())
        return values if levels.ndim else values[..., 0]

    @_Field
    def mle(self) -> Floats:
        """n×m: the likelihood's peak within the prior's central 1−10⁻⁶."""
        return self._belief.mle(self._rows)

    @_Field
    def counts(self) -> Ints:
        """n×K: readings by source."""
        return self._ledger.counts.take(self._rows, axis=0)

    @_Field
    def prices(self) -> Floats:
        """n×K: what each source would cost now."""
        table = self._ledger.price_table
        if len(table) > 1:
            return table.take(self.last_source + 1, axis=0)
        return np.ndarray((len(self), self.stop), float, table.tobytes(), strides=(0, 8))

    @_Field
    def fisher(self) -> Floats:
        """n×K: Fisher information at the posterior mean; see `fisher_at`."""
        return self.fisher_at(self.mean)

    def fisher_at(self, theta: ArrayLike) -> Floats:
        """n×K: Fisher information Iₖ at one θ, or at one for each row.

        For a vector θ it is tr(WΣIₖΣ)/tr(WΣΣ), with the weights W and the posterior covariance Σ.
        """
        problem, size = self.problem, self.problem.prior.size
        fisher = problem.fisher
        points = np.broadcast_to(problem.checked_theta(theta, len(self)), (size, len(self)))
        if size == 1:
            return fisher.at(points, np.ones((len(self), 1, 1)))
        direction = (self.covariance * problem.weights) @ self.covariance
        return fisher.at(points, direction / np.einsum("nii->n", direction)[:, None, None])

    @_Field
    def gain(self) -> Floats:
        """n×K: the expected fall in C from one more reading; 0 for a used-up source."""
        gains = self._belief.gain(self._rows)
        if self._is_masked:
            gains *= self.mask[:, :-1]
        return gains

    def _selection(self, name: str) -> SelectionBelief:
        if not isinstance(self._belief, SelectionBelief):
            raise ValueError(
                f"{name} has no meaning for {self.problem.name}, which has no candidate models: "
                "it is for ModelSelection problems"
            )
        return self._belief

    @_Field
    def model_probability(self) -> Floats:
        """n×M: each candidate's posterior probability, in the order of `problem.model_names`."""
        return self._selection("model_probability").probability(self._rows)

    @_Field
    def model_mean(self) -> Floats:
        """n×M×K: each candidate's posterior mean of the field at each location."""
        return self._selection("model_mean").model_mean(self._rows)

    @_Field
    def model_variance(self) -> Floats:
        """n×M×K: the variance about `model_mean`, without a reading's noise."""
        return self._selection("model_variance").model_variance(self._rows)

    @_Field
    def model_fit(self) -> Floats:
        """n×M×K: each candidate's least-squares curve; for a Gaussian process, `model_mean`."""
        return self._selection("model_fit").model_fit(self._rows)

    @_Field
    def divergence(self) -> Floats:
        """n×K: Box and Hill's measure of how far the candidates' predictions differ."""
        return self._selection("divergence").divergence(self._rows)

    @_Field
    def fit_p_value(self) -> Floats:
        """n: small where no candidate fits; see `none_fits`."""
        return self._selection("fit_p_value").fit_p_value(self._rows)

    def none_fits(self, false_alarm: float = 0.05) -> Bools:
        """n: the verdict that no candidate explains the readings.

        If the field comes from a candidate's prior, the chance that this is ever True in an episode
        is at most `false_alarm`, whatever the agent reads and whenever it stops.
        """
        if checks.positive("false_alarm", false_alarm) >= 1:
            raise ValueError(f"false_alarm must be below 1, such as 0.05, not {false_alarm}")
        return self.fit_p_value <= false_alarm

    @_Field
    def _is_masked(self) -> bool:
        """Whether any row lacks a source: a `once` one that is used, or one never recorded."""
        return bool(np.count_nonzero(self._ledger.n_available[self._rows] - self.stop))

    @_Field
    def mask(self) -> Bools:
        """n×(K+1): the allowed actions."""
        mask = np.empty((len(self), self.stop + 1), bool)
        mask.fill(True)
        if self._is_masked:
            mask[:, :-1] = self._ledger.available.take(self._rows, axis=0)
        return mask

    @_Field
    def observation(self) -> Singles:
        """n×d: what the Gymnasium env shows."""
        return self._observe(self._rows)

    @property
    def n_moments(self) -> int:
        """`observation="moments"` shows this many features: the first ones of the default."""
        return len(self._belief.features(summary=False))

    def uniform(self) -> Floats:
        """n: the agent's own random numbers, new at each call and reproducible by episode."""
        self._require_current("uniform")
        numbers = (self.n_samples << 16) + self._draws
        vars(self)["_draws"] += 1
        return chance.uniforms(self._ledger.key[self._rows], chance.FOR_AGENT, numbers)

    def __repr__(self) -> str:
        return f"State({len(self)} episodes of {self.problem.name})"
