"""Stop rules: from a State and each episode's picked source to whether to stop instead."""

import dataclasses
from collections.abc import Callable

import numpy as np

from active_env import checks
from active_env._compiled import compiled
from active_env.arrays import Bools, Floats, Ints
from active_env.engine.state import State
from active_env.problem import Problem

Stop = Callable[[State, Ints], Bools]


@dataclasses.dataclass(frozen=True)
class Threshold:
    """Stop once a positive statistic is at most `setting`. `Scripted` tunes a setting of None."""

    statistic: Callable[[State, Ints], Floats]
    setting: float | None = None

    def __call__(self, state: State, source: Ints) -> Bools:
        if self.setting is None:
            raise ValueError("this stop rule has no setting: give one, or let Scripted tune it")
        return self.statistic(state, source) <= self.setting


def _cost(state: State, source: Ints) -> Floats:
    return state.cost


def _cost_over_spending(state: State, source: Ints) -> Floats:
    price = state.prices[np.arange(len(state)), source]
    return np.asarray(state.problem.c * state.cost / (state.spent + price))


def _gain_over_price(state: State, source: Ints) -> Floats:
    place = np.arange(len(state)), source
    return np.asarray(state.problem.c * state.gain[place] / state.prices[place])


def on_problem(stop: Stop, problem: Problem) -> Stop:
    """Where C is negative, as under Information, a threshold on it is one on c·gain / price."""
    is_on_cost = isinstance(stop, Threshold) and stop.statistic in (_cost, _cost_over_spending)
    if is_on_cost and problem.aim.can_be_negative:
        return dataclasses.replace(stop, statistic=_gain_over_price)  # type: ignore[type-var]
    return stop


def cost_below(beta: float | None = None) -> Threshold:
    """C ≤ β."""
    return Threshold(_cost, None if beta is None else checks.positive("beta", beta))


def cost_below_spending(multiple: float | None = None) -> Threshold:
    """c·C ≤ multiple × (prices paid + the next price). Bickel and Yahav's rule has multiple 1."""
    setting = None if multiple is None else checks.positive("multiple", multiple)
    return Threshold(_cost_over_spending, setting)


def no_reading_pays(state: State, source: Ints) -> Bools:
    """No source's expected gain is worth its price."""
    return _none_pays(state.problem.c, state.gain, state.prices, source)


@compiled
def _none_pays(c: float, gain: Floats, prices: Floats, likeliest: Ints) -> Bools:
    stop = np.empty(len(gain), np.bool_)
    for row, first in enumerate(likeliest):
        stop[row] = c * gain[row, first] <= prices[row, first]
        for source in range(gain.shape[1] if stop[row] else 0):
            stop[row] &= c * gain[row, source] <= prices[row, source]
    return stop
