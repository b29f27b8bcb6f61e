"""The benchmark's protocol: which agents play which episodes of each task."""

import contextlib
import importlib.metadata
import zlib
from typing import Any

from active_env import agents, scoring
from active_env.evaluation import evaluate
from active_env.problem import Problem
from active_env.results import FORMAT_VERSION, Results
from active_env.selection import ModelSelection
from active_env.solvers import Unsolvable, solve
from active_env.tables import Record
from active_env.tasks import task_module

# Changing these changes every published figure.
_EPISODES, _FULL_FACTOR = 20_000, 10
_FEWER_EPISODES = {
    "AdaptiveTest-v0": 4_000,
    "DoseResponse-v0": 1_000,
    "ModelSelection-v0": 10_000,
    "RamseyLong-v0": 3_000,
    "SourceLocation-v0": 300,
}
_FOR_ANY_TASK = ("Myopic", "Greedy", "Random")
_FOR_ESTIMATION = ("CAE", "Chernoff", "AtiaAeron")
_FOR_SELECTION = ("BoxHill", "TOptimal", "EvenlySpaced")
_POLICY = "PPO"
_BUILT_IN = ("Optimal", _POLICY, *_FOR_ANY_TASK, *_FOR_ESTIMATION, *_FOR_SELECTION)


def episodes_of(task_id: str, full: bool) -> int:
    return _FEWER_EPISODES.get(task_id, _EPISODES) * (_FULL_FACTOR if full else 1)


def seed_of(task_id: str) -> int:
    """Each task has its own, so that their sampling errors are independent."""
    return zlib.crc32(task_id.encode()) % 10_000


def _built_in_agents(problem: Problem) -> dict[str, Any]:
    found: dict[str, Any] = {}
    with contextlib.suppress(Unsolvable):
        solve(problem)
        found["Optimal"] = agents.Optimal()
    for name in _FOR_ANY_TASK + (
        _FOR_SELECTION if isinstance(problem, ModelSelection) else _FOR_ESTIMATION
    ):
        found[name] = getattr(agents, name)()
    with contextlib.suppress(FileNotFoundError):
        found[_POLICY] = agents.pretrained(problem.name)
    return found


def run_task(problem: Problem, guests: dict[str, Any], episodes: int, workers: int) -> Record:
    """The built-in agents' results and the user's. One of the latter that fails is left out."""
    seed, built_in = seed_of(problem.name), _built_in_agents(problem)

    def play(players: dict[str, Any]) -> Results:
        solved = "Optimal" in built_in
        return evaluate(problem, players, episodes, seed, workers=workers, regret=solved)

    known, left_out = play(built_in), {}
    by_agent = dict(known)
    for name, agent in guests.items():
        label = f"{name} (yours)" if name in _BUILT_IN else name
        try:
            by_agent.update(play({label: agent}))
        except Exception as error:  # such as a policy for another task
            left_out[label] = " ".join(f"{type(error).__name__}: {error}".split())
    results = Results(problem, seed, by_agent, known.solution)
    record = results.to_dict(pictures=True)
    for name, figures in record["agents"].items():
        figures["excess"] = scoring.excess(results, name, known.ranking[0]).to_dict()
    description = (task_module(problem.name).__doc__ or "").partition("\n")[0]
    return {**record, "description": description, "left_out": left_out}


def summarise(records: list[Record], protocol: str) -> Record:
    """The whole run. Built-in agents that fit under half of its tasks get no score."""
    ran = [name for record in records for name in record["agents"] if name != "Optimal"]
    for name, why in records[0]["left_out"].items():
        if name not in ran:
            raise ValueError(f"{name} failed on every task, first with {why}")
    names = [
        name
        for name in dict.fromkeys(ran)
        if name not in _FOR_SELECTION or 2 * ran.count(name) >= len(records)
    ]
    return {
        "format_version": FORMAT_VERSION,
        "version": importlib.metadata.version("active-env"),
        "protocol": protocol,
        "scores": scoring.scores(records, names),
        "tasks": records,
    }
