"""The benchmark's protocol: which agents play which episodes of each task."""

import contextlib
import zlib
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

import active_env
from active_env import agents as built_in
from active_env import checks
from active_env.engine.play import effort
from active_env.evaluation import scoring
from active_env.evaluation.adapters import WithPosterior, sees_posterior
from active_env.evaluation.comparison import MAX_EPISODES, by_name, evaluate
from active_env.evaluation.entries import seeds_by_task
from active_env.evaluation.report import Benchmark
from active_env.evaluation.results import AgentResult, Results
from active_env.problem import Problem
from active_env.problem.aims.variance import Variance
from active_env.reporting.progress import working
from active_env.reporting.tables import one_line, our_label
from active_env.solvers import Unsolvable, solve
from active_env.storage.files import RESULTS, Record
from active_env.tasks import task, task_ids, task_module, track_of

# Changing these changes every published figure.
_EPISODES, _FULL_FACTOR = 20_000, 10
_FEWER_EPISODES = {
    "AdaptiveTest-v0": 4_000,
    "DoseResponse-v0": 1_000,
    "ModelSelection-v0": 10_000,
    "RamseyLong-v0": 3_000,
    "RamseyLongRaw-v0": 3_000,
    "SourceLocation-v0": 300,
}
_FOR_ANY_TASK = ("Myopic", "Greedy", "Random")
_POLICY, _SEEING_POLICY = "PPO", "PPO on summaries"


def benchmark(
    agents: Any = None,
    tasks: Iterable[Problem | str] | Problem | str | None = None,
    *,
    track: str = "core",
    full: bool = False,
    episodes: int | None = None,
    workers: int = 1,
    on_task: Callable[[Record], object] | None = None,
) -> Benchmark:
    """Compare your agents with the built-in ones, and score them on the suite.

    Args:
        agents: a dict from labels to entries. An entry is an agent, a list of agents (one a
            training seed), or a dict from tasks to either. Seeds give one row, whose intervals
            cover seeds as well as episodes. If you label one "PPO", ours is "PPO (built-in)".
        tasks: task ids or Problems; by default those of the track.
        track: "core", "decision", "memory", or "all", which gives each track its own score.
        full: play ten times the episodes, as in the published figures.
        episodes: leave the protocol, and play this many on every task.
        workers: how many processes share the episodes. It does not change the results.
        on_task: called with each task's part of `to_dict()` as soon as it is ready.
    """
    if episodes is not None:
        if full:
            raise ValueError("full fixes the number of episodes, so give either full or episodes")
        episodes = checks.whole("episodes", episodes, 1, MAX_EPISODES)
    if tasks is not None and track != "core":
        raise ValueError("a track has its own tasks, so give either track or tasks")
    labelled = _labelled(task_ids(track) if tasks is None else tasks)
    problems = list(labelled.values())
    entries = _entries(agents, problems)
    records = []
    for done, (label, problem) in enumerate(labelled.items()):
        guests = {name: seeds[done] for name, seeds in entries.items()}
        count = episodes or _episodes_of(problem) * (_FULL_FACTOR if full else 1)
        with working(problem.name, len(problems), done):
            records.append(_run_task(label, problem, guests, count, workers))
        if on_task:
            on_task(records[-1])
    for name in entries:
        if all(name in record["left_out"] for record in records):
            reasons = dict.fromkeys(record["left_out"][name] for record in records)
            raise ValueError(f"{name} failed on every task: {'; '.join(list(reasons)[:2])}")
    is_custom = episodes or not set(labelled) <= set(task_ids("all"))
    protocol = "custom" if is_custom else "full" if full else "default"
    return summary(records, list(entries), protocol, track)


def seed_of(label: str) -> int:
    """Each task has its own, so that their sampling errors are independent."""
    return zlib.crc32(label.encode()) % 10_000


def _episodes_of(problem: Problem) -> int:
    if problem.name in task_ids("all"):
        return _FEWER_EPISODES.get(problem.name, _EPISODES)
    return int(round(np.clip(_EPISODES / effort(problem), 300, _EPISODES), -2))


def _labelled(tasks: Iterable[Problem | str] | Problem | str) -> dict[str, Problem]:
    """Only a task of the suite with its default options has its id as its label."""
    listed = [tasks] if isinstance(tasks, Problem | str) else tasks
    problems = {(problem.cache_key, problem.name): problem for problem in map(task, listed)}
    if not problems:
        raise ValueError("there is no task: name some, or leave tasks out for the whole suite")
    names, labelled = [problem.name for problem in problems.values()], {}
    for problem in problems.values():
        if problem.name in task_ids("all"):
            name_tells = problem.cache_key == task(problem.name).cache_key
        else:
            name_tells = names.count(problem.name) == 1
        if (label := problem.name if name_tells else str(problem)) in labelled:
            raise ValueError(
                f"two different tasks are both {label}: give each its own name, as in "
                'ae.task(id, name="wide") or problem.replace(name="wide")'
            )
        labelled[label] = problem
    return labelled


def _entries(agents: Any, problems: list[Problem]) -> dict[str, list[list[Any]]]:
    """By label, task and seed. Whatever is no entry fails here, before anything is played."""
    entries = {}
    for name, entry in ({} if agents in (None, {}) else by_name(agents)).items():
        if name in task_ids("all"):
            raise ValueError(
                f"{name} is a task, not a label: write {{'mine': {{{name!r}: agent}}}}"
            )
        entries[name] = seeds_by_task(entry, problems)
        if not any(entries[name]):
            raise ValueError(f"{name} has no agent for any of these tasks: give it one")
    return entries


def _run_task(
    label: str, problem: Problem, guests: dict[str, list[Any]], episodes: int, workers: int
) -> Record:
    """An agent that fails is left out, with all its seeds: the survivors alone would flatter it."""
    seed, solution = seed_of(label), None
    players: dict[str, Any] = {}
    with contextlib.suppress(Unsolvable):
        solution, players["Optimal"] = solve(problem), built_in.Optimal()
    players |= {name: getattr(built_in, name)() for name in _FOR_ANY_TASK}
    with contextlib.suppress(ValueError):  # none ships for a variant
        players[_POLICY] = built_in.pretrained(problem)
    if problem.observation == "raw":
        with contextlib.suppress(ValueError):
            players[_SEEING_POLICY] = WithPosterior(built_in.pretrained(problem.unmarked))
    seeing: dict[str, None] = {}

    def play(agents: dict[str, Any]) -> Results:
        seeing.update({name: None for name, one in agents.items() if sees_posterior(one, problem)})
        return evaluate(problem, agents, episodes, seed, workers=workers, regret=bool(solution))

    known = dict(play({our_label(name, guests): agent for name, agent in players.items()}))
    left_out, policy = {}, our_label(_POLICY, guests)
    if not all(result.total_cost.any() for result in known.values()):
        raise ValueError(f"{problem} needs no reading, so nothing can be scored: lower its beta")
    for name in problem.aim.baselines:
        try:
            known |= play({our_label(name, guests): getattr(built_in, name)()})
        except ValueError as error:  # such as a source without Fisher information
            left_out[our_label(name, guests)] = one_line(error)
    by_seed: dict[str, list[AgentResult]] = {policy: [known[policy]]} if policy in known else {}
    for name, seeds in guests.items():
        played: list[AgentResult] = []
        try:
            played.extend(play({name: agent})[name] for agent in seeds)
        except Exception as error:  # such as a policy for another task
            left_out[name] = one_line(error) + f" (seed {len(played)})" * (len(seeds) > 1)
        else:
            if played:
                by_seed[name] = played
            else:
                left_out[name] = "it has no agent for this task"
    story = task_module(problem.name).__doc__ if problem.name in task_ids("all") else None
    return {
        "task": label,
        **scoring.compared(Results(problem, seed, known, solution), by_seed),
        "description": (story or "").partition("\n")[0],
        "left_out": left_out,
        **({"sees_posterior": list(seeing)} if seeing else {}),
    }


def _scores(records: list[Record], own: list[str]) -> Record:
    """A built-in agent for another aim than the variance needs half of the tasks for a score."""
    always = {*own, *(our_label(n, own) for n in (*_FOR_ANY_TASK, _POLICY, *Variance.baselines))}
    optimal = our_label("Optimal", own)
    ran = [name for record in records for name in record["agents"] if name != optimal]
    names = [n for n in dict.fromkeys(ran) if n in always or 2 * ran.count(n) >= len(records)]
    return scoring.scores(records, names)


def summary(records: list[Record], own: list[str], protocol: str, track: str = "core") -> Benchmark:
    suite = {
        **RESULTS.stamp,
        "version": active_env.__version__,
        "protocol": protocol,
        "own_agents": [name for name in own if any(name in one["agents"] for one in records)],
        **({} if track == "core" else {"track": track}),
    }
    if track != "all":
        return Benchmark({**suite, "scores": _scores(records, own), "tasks": records})
    records = [{**record, "track": track_of(record["task"])} for record in records]
    tracks = {
        name: _scores([record for record in records if record["track"] == name], own)
        for name in sorted({record["track"] for record in records})
    }
    return Benchmark(
        {**suite, "scores": tracks.get("core", {}), "tracks": tracks, "tasks": records}
    )
