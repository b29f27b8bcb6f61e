"""Find a stop rule's best threshold.

Picks do not depend on the threshold, so one run to a low threshold shows what every higher one
would have cost. The suite's settings ship in `tuned.json`, from `benchmarks/tune.py`.
"""

import functools
import hashlib
import json
from collections.abc import Callable
from pathlib import Path

import numpy as np

from active_env.agents.stops import Stop, Threshold
from active_env.arrays import Bools, Floats, Ints
from active_env.chance import Stream
from active_env.engine.play import effort, engines_for, play_in_turns
from active_env.engine.state import State
from active_env.problem import Problem
from active_env.problem.family import Family
from active_env.storage import cache

SHIPPED = Path(__file__).with_name("tuned.json")
_STEPS_PER_HALVING = 16
_CANDIDATES = 200 * _STEPS_PER_HALVING
_FAR_FROM_PAYING = 0.5  # of c × gain / price
_MEMBERS = 200  # of a family
Choose = Callable[[State, Stop], Ints]


@functools.cache
def _shipped() -> dict[str, dict[str, float]]:
    """Settings by fingerprint and agent."""
    shipped = json.loads(SHIPPED.read_text(encoding="utf-8"))["tasks"]
    return {entry["fingerprint"]: entry["settings"] for entry in shipped.values()}


def setting(problem: Problem, name: str | None, choose: Choose, rule: Threshold) -> float:
    """A built-in agent, which has a `name`, is tuned once for each problem."""
    if name is None:
        return tune(problem, choose, rule)
    if shipped := _shipped().get(problem.fingerprint, {}).get(name):
        return shipped
    # A source's name may be part of the agent's, and is no safe name for a file.
    named = hashlib.sha256(repr((name, problem.source_names)).encode()).hexdigest()[:16]
    key = "settings", f"{problem.cache_key}-{named}"
    kept = cache.load(*key) or cache.store(*key, {"setting": np.array(tune(problem, choose, rule))})
    return float(kept["setting"])


class _Survey:
    """A stop rule that stops at candidate `last`, and adds up the cost of stopping at each."""

    def __init__(self, rule: Threshold, candidates: Floats, last: int, episodes: int) -> None:
        self._rule, self._rising, self._last = rule, -candidates, last
        self._passed = np.zeros(episodes, np.int64)  # candidates at which an episode has stopped
        self._changes = np.zeros(len(candidates) + 1)

    def __call__(self, state: State, source: Ints) -> Bools:
        passed = np.searchsorted(self._rising, -self._rule.statistic(state, source), side="right")
        self.stop(state.episode, passed, state.spent + state.problem.c * state.cost)
        return passed > self._last

    def stop(self, episodes: Ints, passed: Ints, cost: Floats) -> None:
        before = self._passed[episodes]
        self._passed[episodes] = passed = np.maximum(passed, before)
        np.add.at(self._changes, before, cost)
        np.add.at(self._changes, passed, -cost)

    def mean_costs(self) -> Floats:
        return np.asarray(self._changes.cumsum()[: self._last + 1] / len(self._passed))


def tune(problem: Problem, choose: Choose, rule: Threshold, episodes: int | None = None) -> float:
    """The threshold with the least mean total cost, on episodes that `evaluate` never draws."""
    episodes = episodes or int(max(10_000 / effort(problem), 100))
    if isinstance(problem, Family):
        problem = problem.replace(members=_MEMBERS, split="train")
    engines, key, highest = engines_for(problem, episodes), Stream.TUNING.key(0), 0.0
    for engine in engines:  # the highest candidate stops before reading
        engine.seed(key, end=engine.size)
        engine.start()
        first = engine.state(np.zeros(problem.stop, np.int64))
        highest = max(highest, 1.01 * rule.statistic(first, np.arange(problem.stop)).max())
    candidates = highest * 0.5 ** (np.arange(_CANDIDATES) / _STEPS_PER_HALVING)

    def survey(last: int, count: int) -> tuple[Floats, float]:
        """Each candidate's mean cost, and the mean of the prices paid at the last."""
        watcher = _Survey(rule, candidates, last, count)
        played = play_in_turns(engines, lambda state: choose(state, watcher), key, count)
        c = np.resize([engine.problem.c for engine in engines], count)
        watcher.stop(np.arange(count), np.full(count, _CANDIDATES), played.total_cost)
        return watcher.mean_costs(), float((played.total_cost - c * played.posterior_cost).mean())

    # A pilot lowers the threshold until its readings alone cost more than the best in all, or
    # until the final cost is too small a part for any lower threshold to matter.
    last, halvings, paid_before = 0, 2, -1.0
    while last < _CANDIDATES - 1:
        last = min(last + halvings * _STEPS_PER_HALVING, _CANDIDATES - 1)
        costs, paid = survey(last, max(episodes // 20, 30))
        if problem.aim.can_be_negative:  # no total bounds the readings: wait for the costs to rise
            is_past = costs[-1] > costs.min() or paid == paid_before
            if is_past and candidates[last] < _FAR_FROM_PAYING:
                break
        elif paid >= 0.999 * costs.min() or paid == paid_before:
            break
        halvings, paid_before = halvings + 1, paid
    last = min(last, int(costs.argmin()) + 2 * _STEPS_PER_HALVING)
    costs, _ = survey(last, episodes)
    # Of equally good thresholds, the middle one is the safest from rounding.
    best = np.flatnonzero(costs <= costs.min() + 1e-12 * abs(costs.min()))
    return float(candidates[best[len(best) // 2]])
