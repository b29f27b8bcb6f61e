"""What a user enters in the benchmark: an agent, a list by training seed, or a dict by task."""

from collections.abc import Mapping
from typing import Any

from active_env.evaluation.adapters import check_agent
from active_env.problem import Problem
from active_env.tasks import task_id


def _closeness(key: object, problem: Problem, problems: list[Problem]) -> int:
    """How surely a key of a dict by task means this problem; 0 if it means another."""
    if isinstance(key, str):
        return (key if key in [other.name for other in problems] else task_id(key)) == problem.name
    if not isinstance(key, Problem):
        raise TypeError(f"a dict of agents by task takes task ids or Problems as keys, not {key!r}")
    if key.cache_key == problem.cache_key:
        return 3 + (key.name == problem.name)
    # Different problems can share a fingerprint, so one that was written twice needs its name too.
    return 2 * (key.fingerprint == problem.fingerprint and key.name == problem.name != "Custom")


def _listed(entry: Any, problem: Problem, problems: list[Problem]) -> list[Any]:
    if isinstance(entry, Mapping):
        by_closeness = {_closeness(key, problem, problems): value for key, value in entry.items()}
        by_closeness[0] = []
        return _listed(by_closeness[max(by_closeness)], problem, problems)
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
