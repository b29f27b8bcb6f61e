"""What a user enters in the benchmark: an agent, a list by training seed, or a dict by task."""

from collections.abc import Mapping
from typing import Any

from active_env.evaluation.adapters import check_agent
from active_env.problem import Problem
from active_env.tasks import task_id


def _task_name(key: object, problems: list[Problem]) -> str:
    if not isinstance(key, str):
        raise TypeError(f"a dict of agents by task takes task ids or Problems as keys, not {key!r}")
    return key if key in [problem.name for problem in problems] else task_id(key)


def _listed(entry: Any, problem: Problem, problems: list[Problem]) -> list[Any]:
    if isinstance(entry, Mapping):
        by_task = {
            key.fingerprint if isinstance(key, Problem) else _task_name(key, problems): value
            # Of equal Problems, the one with this name comes last and so counts.
            for key, value in sorted(
                entry.items(), key=lambda item: getattr(item[0], "name", None) == problem.name
            )
        }
        entry = by_task.get(problem.fingerprint, by_task.get(problem.name, []))
        return _listed(entry, problem, problems)
    if isinstance(entry, list | tuple):
        return [agent for part in entry for agent in _listed(part, problem, problems)]
    check_agent(entry)
    return [entry]


def seeds_by_task(entry: Any, problems: list[Problem]) -> list[list[Any]]:
    """The entry's agents for each problem, one a training seed."""
    found = []
    for problem in problems:
        listed, own = _listed(entry, problem, problems), problem.fingerprint
        # A policy that knows its problem is no seed of another. If none fits, playing says why.
        fitting = [agent for agent in listed if getattr(agent, "fingerprint", None) in (None, own)]
        found.append(fitting or listed)
    return found
