"""Compare agents on the same episodes."""

import dataclasses
import itertools
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from numpy.typing import ArrayLike

from active_env import checks
from active_env.arrays import Floats
from active_env.chance import Stream
from active_env.engine.episodes import MAX_ROWS, Episodes
from active_env.engine.play import Watcher, default_batch_size, play
from active_env.engine.state import Agent
from active_env.evaluation.adapters import as_agent
from active_env.evaluation.results import AgentResult, Results
from active_env.evaluation.watchers import ReadCounter, RegretMeter
from active_env.problem import Problem
from active_env.solvers import Solution, solve, solve_if_quick
from active_env.tasks import task

MAX_EPISODES = 100_000_000
_BYTES_KEPT = 40  # of one agent's episode


def evaluate(
    problem: Problem | str,
    agents: Any,
    episodes: int = 10_000,
    seed: int = 0,
    *,
    theta: ArrayLike | None = None,
    batch_size: int | None = None,
    workers: int = 1,
    regret: bool | None = None,
) -> Results:
    """Run each agent on the same episodes, which no env or tuning ever draws.

    Args:
        problem: a Problem or a task id.
        agents: a dict from names to agents, a list of agents, or one. An agent is a function from
            a State to actions, or a Stable-Baselines3 model.
        episodes: how many to run.
        seed: which ones. Episode i has the same θ and noise for every agent.
        theta: fixes the truth, as one value or one for each episode.
        batch_size: how many episodes an agent sees at a time. It does not change the results.
        workers: how many processes share the episodes. It does not change the results.
        regret: whether to measure regret. By default it is measured if the problem's solution is
            cached or takes a few seconds; True waits for the solver, however long.
    """
    problem = task(problem)
    episodes, seed = checks.whole("episodes", episodes, 1, MAX_EPISODES), checks.seed(seed)
    workers = min(checks.whole("workers", workers, 1, 1024), episodes)
    if batch_size is None:
        batch_size = default_batch_size(problem)
    batch_size = min(checks.whole("batch_size", batch_size, 1, 2**62), episodes, MAX_ROWS)
    fixed = None if theta is None else problem.checked_truth(theta, episodes)
    if regret and fixed is not None:
        raise ValueError("regret is measured with θ from the prior: leave out theta, or regret")
    named = by_name(agents)
    checks.memory(episodes, 8 * problem.prior.size + _BYTES_KEPT * len(named), "episodes' results")
    ready = {name: as_agent(agent, problem) for name, agent in named.items()}
    solution = None
    if regret or (regret is None and fixed is None):
        solution = solve(problem) if regret else solve_if_quick(problem)
    jobs = [
        (problem, solution, ready, seed, range(first, end), batch_size, _share(fixed, first, end))
        for first, end in itertools.pairwise(episodes * n // workers for n in range(workers + 1))
    ]
    played = _play_all(*jobs[0]) if workers == 1 else _play_on_workers(jobs)
    truths = next(iter(played.values())).theta
    truths = truths if problem.prior.is_vector else truths[:, 0]
    by_agent = {name: dataclasses.replace(one, theta=truths) for name, one in played.items()}
    return Results(problem, seed, by_agent, solution)


def by_name(agents: Any) -> dict[str, Any]:
    if isinstance(agents, Mapping):
        named = [(str(name), agent) for name, agent in agents.items()]
    else:
        listed = agents if isinstance(agents, list | tuple) else [agents]
        named = [(getattr(agent, "__name__", type(agent).__name__), agent) for agent in listed]
    if not named:
        raise ValueError("there is no agent to evaluate")
    if len(dict(named)) < len(named):
        raise ValueError("two agents have the same name: pass a dict from names to agents")
    return dict(named)


def _share(theta: Floats | None, first: int, end: int) -> Floats | None:
    return theta if theta is None or theta.shape[1] == 1 else theta[:, first:end]


def _play_on_workers(jobs: list[Any]) -> dict[str, AgentResult]:
    """Results come back in files, which is several times as fast as through the workers' pipes."""
    import joblib

    def play_into(file: Path, job: Any) -> None:
        joblib.dump(_play_all(*job), file)

    with tempfile.TemporaryDirectory() as folder:
        files = [Path(folder, str(number)) for number in range(len(jobs))]
        joblib.Parallel(len(jobs), max_nbytes=None)(map(joblib.delayed(play_into), files, jobs))
        shares = [joblib.load(file, mmap_mode="r") for file in files]
        return {name: AgentResult.joined([s.pop(name) for s in shares]) for name in list(shares[0])}


def _play_all(
    problem: Problem,
    solution: Solution | None,
    agents: dict[str, Agent],
    seed: int,
    numbers: range,
    batch_size: int,
    theta: Floats | None,
) -> dict[str, AgentResult]:
    engine, key = Episodes(problem, batch_size), Stream.EVALUATION.key(seed)
    results: dict[str, AgentResult] = {}
    for name, agent in agents.items():
        counter = ReadCounter(problem)
        meter = solution and RegretMeter(solution, numbers)
        watchers: list[Watcher] = [counter, meter] if meter else [counter]
        try:
            played = play(engine, agent, key, numbers, theta, watchers)
        except Exception as error:
            error.add_note(f"while evaluating the agent {name!r}")
            if "truth value of an array" in str(error):
                error.add_note("a State holds many episodes: use np.where, or @ae.per_episode")
            raise
        if results:  # one copy serves all
            played = played._replace(theta=next(iter(results.values())).theta)
        results[name] = AgentResult(*played, counter.reads, *(meter.parts if meter else ()))
    return results
