"""The first paper's Theorem 3.1: does each rule's cost approach J* as error gets dearer?"""

import dataclasses
import math
from collections.abc import Iterator

import numpy as np
from matplotlib.figure import Figure

from active_env import agents
from active_env.agents import stops, tuning
from active_env.cli.figures import Reproduced
from active_env.evaluation.comparison import evaluate
from active_env.evaluation.scoring import excess
from active_env.problem import Problem
from active_env.reporting.estimate import Estimate
from active_env.solvers import solve
from active_env.tasks import task

_AGENTS = ("CAE", "Chernoff", "AtiaAeron", "Random", "Myopic", "Greedy")
# Under beta all stop alike, so AtiaAeron is CAE and Greedy is Myopic.
_AGENTS_UNDER_BETA = ("CAE", "Chernoff", "Random", "Myopic")
_SWEEPS = (
    ("ExpErlang-v0", "c", (1e2, 1e3, 1e4, 1e5, 1e6)),
    ("GaussianVariance-v0", "c", (100, 300, 1000, 3000)),
    ("GaussianVariance-v0", "beta", (0.04, 0.02, 0.01)),
)


def _tuned(name: str, problem: Problem, episodes: int) -> agents.Scripted:
    """At its best threshold, found on as many other episodes as it is then judged on."""
    agent: agents.Scripted = getattr(agents, name)()
    stop = agent.stop
    if problem.beta is None and isinstance(stop, stops.Threshold) and stop.setting is None:
        setting = tuning.tune(problem, agent.choose, stop, max(episodes, 100))
        return agents.Scripted(agent.pick, dataclasses.replace(stop, setting=setting))
    return agent


def cost_ratios(problem: Problem, episodes: int, seed: int) -> dict[str, Estimate]:
    """Each scripted agent's mean cost over J*, from its regret."""
    names = _AGENTS if problem.beta is None else _AGENTS_UNDER_BETA
    tuned = {name: _tuned(name, problem, episodes) for name in names}
    results = evaluate(problem, tuned, episodes, seed, regret=True)
    excesses = {name: excess(results, name, name) for name in names}
    return {name: Estimate(1 + mean, margin) for name, (mean, margin) in excesses.items()}


def without_budget(name: str, goal: str, value: float) -> Problem:
    """The theorem has no budget, so this one is far more than any agent uses."""
    problem = task(name, **{goal: value})
    return problem.replace(budget=max(problem.budget, round(20 * math.sqrt(problem.c))))


def reproduce(episodes: int, seed: int) -> Iterator[Reproduced]:
    for name, goal, values in _SWEEPS:
        problems = [without_budget(name, goal, value) for value in values]
        ratios = [cost_ratios(problem, episodes, seed) for problem in problems]
        figure = Figure(figsize=(6.5, 3.8), layout="constrained")
        axes = figure.subplots()
        axes.axhline(1, color="0.7", linewidth=1)
        for agent, style in zip(ratios[0], ("o-", "s--", "^-", "v-", "x:", "+:"), strict=False):
            means, margins = np.transpose([point[agent] for point in ratios])
            axes.errorbar(values, means, margins, fmt=style, label=agent)
        axes.set(title=name, xlabel=goal, xscale="log", ylabel="mean total cost / J*")
        axes.xaxis.set_inverted(goal == "beta")
        figure.legend(loc="outside right center")
        rows: list[dict[str, float | str]] = [
            {goal: value, "J*": solve(problem).value, **{a: r.mean for a, r in point.items()}}
            for value, problem, point in zip(values, problems, ratios, strict=True)
        ]
        title = f"Mean total cost over J* on {name}, by {goal}"
        yield Reproduced(f"optimality-{name}-{goal}", title, figure, rows)
