"""What a user enters in the benchmark: an agent, a list by training seed, or a dict by task."""

import numbers
from collections.abc import Collection, Mapping
from typing import Any

from active_env import checks
from active_env.evaluation.adapters import check_agent
from active_env.problem import Problem
from active_env.tasks import task_id

NO_AGENT = "it has no agent for this task"
_MAX_STEPS = 10**15


def _closeness(key: object, problem: Problem, problems: list[Problem]) -> int:
    """How surely a key of a dict by task means this problem; 0 if it means another."""
    if isinstance(key, str):
        return (key if key in [other.name for other in problems] else task_id(key)) == problem.name
    if not isinstance(key, Problem):
        raise TypeError(f"a dict by task takes task ids or Problems as keys, not {key!r}")
    if key.cache_key == problem.cache_key:
        return 3 + (key.name == problem.name)
    # Different problems can share a fingerprint, so one that was written twice needs its name too.
    return 2 * (key.fingerprint == problem.fingerprint and key.name == problem.name != "Custom")


def _of_task(
    by_task: Mapping[Any, Any], problem: Problem, problems: list[Problem], or_else: Any
) -> Any:
    by_closeness = {_closeness(key, problem, problems): value for key, value in by_task.items()}
    by_closeness[0] = or_else
    return by_closeness[max(by_closeness)]


def _listed(entry: Any, problem: Problem, problems: list[Problem]) -> list[Any]:
    if isinstance(entry, Mapping):
        return _listed(_of_task(entry, problem, problems, []), problem, problems)
    if isinstance(entry, list | tuple):
        return [agent for part in entry for agent in _listed(part, problem, problems)]
    check_agent(entry)
    return [entry]


def seeds_by_task(entry: Any, problems: list[Problem]) -> list[list[Any]]:
    """The entry's agents for each problem, one a training seed."""
    found = []
    for problem in problems:
        listed = _listed(entry, problem, problems)
        others = [str(other) for other in problems if other.cache_key != problem.cache_key]
        # A policy that knows its problem is no seed of another. If none fits, playing says why.
        fitting = [
            a for a in listed if getattr(a, "fingerprint", None) in (None, problem.fingerprint)
        ]
        own = [agent for agent in fitting if getattr(agent, "problem", None) not in others]
        found.append(own if fitting else listed)
    return found


def counted_steps(seeds: Collection[Any]) -> int | None:
    """The most env steps of these policies or Stable-Baselines3 models; None unless all tell."""

    def counted(agent: Any) -> Any:
        if isinstance(training := getattr(agent, "training", None), Mapping):
            return training.get("steps_done")
        return getattr(agent, "num_timesteps", None)

    counts = list(map(counted, seeds))
    are_known = counts and all(isinstance(n, numbers.Integral) and int(n) > 0 for n in counts)
    return int(max(counts)) if are_known else None


def steps_by_task(
    steps: Any, entries: dict[str, list[list[Any]]], problems: list[Problem]
) -> list[dict[str, int | None]]:
    """Each entry's training steps on each problem, given `benchmark`'s argument `steps`."""

    def checked(count: Any) -> int | None:
        return None if count is None else checks.whole("steps", count, 0, _MAX_STEPS)

    by_label, for_others = (steps, None) if isinstance(steps, Mapping) else ({}, checked(steps))
    for label in by_label:
        if label not in entries:
            raise ValueError(f"steps has an {checks.unknown('label', label, entries)}")

    def declared(label: str, place: int) -> int | None:
        if isinstance(given := by_label.get(label), Mapping):
            given = _of_task(given, problems[place], problems, None)
        known = checked(given), counted_steps(entries[label][place]), for_others
        return next((count for count in known if count is not None), None)

    return [{label: declared(label, place) for label in entries} for place in range(len(problems))]
