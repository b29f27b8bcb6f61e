"""Scripted agents for model selection. One left without `beta` tunes it for each problem."""

import functools
from typing import Any

import numpy as np

from active_env.agents import picks, stops
from active_env.agents.baselines import Baseline
from active_env.arrays import Floats
from active_env.engine.state import State
from active_env.problem import Problem
from active_env.selection import routes
from active_env.selection.problem import ModelSelection, checked_amount

_TRAVEL_WEIGHT = 0.04  # for each unit of the problem's `travel`
_opening, _sweep = (functools.lru_cache(8)(route) for route in (routes.opening, routes.sweep))


def _selection(problem: Problem) -> ModelSelection:
    if not isinstance(problem, ModelSelection):
        raise ValueError(
            f"this agent is for model selection, and {problem.name} has no candidate models: "
            "use an agent such as Myopic or CAE"
        )
    return problem


def most_divergence(state: Any) -> Floats:
    """How far the models' predictions of a reading differ, per price."""
    _selection(state.problem)
    return picks.per_price(state.divergence, state)


def along_the_sweep(state: State) -> Floats:
    """To and fro along a short path through the locations; if the next is used up, the nearest."""
    problem = _selection(state.problem)
    path = _sweep(problem)
    target = np.append(path, path[::-1])[state.n_samples % (2 * len(path))]
    return np.asarray(-problem.squared_distances[target + 1])


class BoxHill(Baseline):
    """Reads where the models' predictive distributions diverge most per price, until C ≤ β."""

    def __init__(self, beta: float | None = None) -> None:
        super().__init__(most_divergence, stops.cost_below(beta))


class EvenlySpaced(Baseline):
    """Sweeps the locations to and fro, until C ≤ β."""

    def __init__(self, beta: float | None = None) -> None:
        super().__init__(along_the_sweep, stops.cost_below(beta))


class TOptimal(Baseline):
    """Hajj Chehade and Pottie's algorithm, until C ≤ β.

    After enough spread-out readings to fit every model, it refits each by least squares and reads
    where ((ĥ₁ − ĥ₂)/noise)² − travel_weight × distance² is largest. Of more than two models it
    takes the two likeliest. By default `travel_weight` is 0.04 × the problem's `travel`.
    """

    def __init__(self, beta: float | None = None, travel_weight: float | None = None) -> None:
        super().__init__(self._widest_gap, stops.cost_below(beta))
        given = travel_weight is not None
        self.travel_weight = checked_amount("travel_weight", travel_weight) if given else None

    @property
    def tuning_name(self) -> str | None:
        name, weight = super().tuning_name, self.travel_weight
        return name if weight is None else name and f"{name}(travel_weight={weight!r})"

    @staticmethod
    def weights(state: State) -> Floats:
        """n×K: the design so far. Reading N + 1 makes it (1 − α)w + αδ, with α = 1/(N + 1)."""
        return np.asarray(state.counts / np.maximum(state.n_samples, 1)[:, None])

    def _widest_gap(self, state: Any) -> Floats:
        problem, weight = _selection(state.problem), self.travel_weight
        weight = _TRAVEL_WEIGHT * problem.travel if weight is None else weight
        likeliest = np.argsort(-state.model_probability, axis=1)[:, :2, None]
        one, other = np.take_along_axis(state.model_fit, likeliest, axis=1).swapaxes(0, 1)
        scores: Floats = ((one - other) / problem.noise) ** 2
        scores -= weight * problem.squared_distances[state.last_source + 1]
        opening = _opening(problem)
        early = state.n_samples < len(opening)
        scores[early] = -problem.squared_distances[opening[state.n_samples[early]] + 1]
        return scores
