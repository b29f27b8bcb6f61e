"""An agent made of a pick rule and a stop rule."""

import dataclasses

import numpy as np

from active_env.adapters import check_state
from active_env.agents import stops, tuning
from active_env.agents.picks import Pick
from active_env.arrays import Bools, Floats, Ints
from active_env.compiled import compiled, inlined
from active_env.compiled.lanes import (
    WIDTH,
    Lanes,
    any_positive,
    double,
    largest,
    load,
    maximum,
    minimum,
    total,
    where_positive,
)
from active_env.problem import Problem
from active_env.state import State
from active_env.tasks import task

_TIE = 1e-5


class Scripted:
    """Reads the allowed source that `pick(state)` scores highest, unless `stop(state, source)`.

    Scores within 10⁻⁵ of the best, relatively, tie, and a fair coin decides. A score of −∞ rules a
    source out. Under a problem's `beta` the agent stops at C ≤ β, whatever its stop rule.
    """

    def __init__(self, pick: Pick, stop: stops.Stop) -> None:
        if not callable(pick) or not callable(stop):
            raise TypeError(f"pick and stop must be functions, not {pick!r} and {stop!r}")
        self.pick, self.stop = pick, stop
        self._prepared: tuple[Problem, stops.Stop] | None = None

    @property
    def tuning_name(self) -> str | None:
        """Names the agent's tuned settings among the shipped ones; None for a user's own rules."""
        return None

    def prepare(self, problem: Problem) -> "Scripted":
        """Tune now, if a setting is missing."""
        self.stop_rule(problem)
        return self

    def stop_rule(self, problem: Problem) -> stops.Stop:
        """The rule that the agent follows on this problem."""
        if self._prepared is None or self._prepared[0] is not problem:
            stop = self.stop if problem.beta is None else stops.cost_below(problem.beta)
            if isinstance(stop, stops.Threshold) and stop.setting is None:
                setting = tuning.setting(problem, self.tuning_name, self.choose, stop)
                stop = dataclasses.replace(stop, setting=setting)
            self._prepared = problem, stop
        return self._prepared[1]

    def setting(self, problem: Problem | str) -> float | None:
        """The threshold of its stop rule on this problem, given or tuned, if the rule has one."""
        stop = self.stop_rule(task(problem))
        return stop.setting if isinstance(stop, stops.Threshold) else None

    def choose(self, state: State, stop: stops.Stop) -> Ints:
        """The actions under another stop rule."""
        scores = np.ascontiguousarray(self.pick(state), float).view()
        if scores.shape != (len(state), state.stop):
            raise ValueError(
                f"a pick rule must give scores of shape {len(state), state.stop}, "
                f"not {scores.shape}"
            )
        scores.setflags(write=False)
        source, actions = np.empty(len(state), np.int64), np.empty(len(state), np.int64)
        if not _pick_best(scores, state.mask, state.uniform(), source, actions):
            raise ValueError("a pick rule gave NaN as the score of an allowed source")
        stopping = np.asarray(stop(state, source))
        if stopping.dtype != bool or stopping.shape not in ((), source.shape):
            raise ValueError(
                f"a stop rule must give {len(state)} bools, "
                f"not {stopping.dtype} of shape {stopping.shape}"
            )
        actions[stopping] = state.stop
        return actions

    def __call__(self, state: State) -> Ints:
        check_state(state)
        return self.choose(state, self.stop_rule(state.problem))


@inlined
def _allowed(scores: Floats, mask: Bools, row: int, at: int) -> Lanes:
    return where_positive(load(mask, (row, at)), load(scores, (row, at)), -np.inf)


@compiled
def _pick_best(scores: Floats, mask: Bools, coins: Floats, chosen: Ints, actions: Ints) -> bool:
    """False for a NaN score. With nothing to read, `chosen` is source 0 and the action stops."""
    sources = scores.shape[1]
    whole_lanes, tied = sources - sources % WIDTH, np.empty(sources + 1, np.int64)
    for row in range(len(scores)):
        highest, suspect = double(-np.inf), double(0.0)
        for at in range(0, whole_lanes, WIDTH):
            values = _allowed(scores, mask, row, at)
            highest = maximum(values, highest)
            suspect += minimum(1.0, maximum(0.0, values))  # finite unless a score is NaN
        best, broken = largest(highest), np.isnan(total(suspect))
        for source in range(whole_lanes, sources):
            score = scores[row, source] if mask[row, source] else -np.inf
            broken |= np.isnan(score)
            best = score if score > best else best
        if broken:
            return False
        if best == -np.inf:
            chosen[row], actions[row] = 0, sources
            continue
        least, count = best * (1 - _TIE if best > 0 else 1 + _TIE), 0
        for at in range(0, sources, WIDTH):
            if at < whole_lanes and not any_positive(
                where_positive(least - _allowed(scores, mask, row, at), 0.0, 1.0)
            ):
                continue
            for source in range(at, min(at + WIDTH, sources)):
                tied[np.uint64(count)] = source
                count += (scores[row, source] >= least) & mask[row, source]
        chosen[row] = actions[row] = tied[int(coins[row] * count)]
    return True
