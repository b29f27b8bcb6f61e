"""The first paper's Figure 1: the readings that each rule needs to reach a posterior cost β."""

from collections.abc import Iterator

import numpy as np
from matplotlib.figure import Figure

from active_env import agents
from active_env.cli.figures import Reproduced
from active_env.evaluation.comparison import evaluate
from active_env.evaluation.results import AgentResult
from active_env.problem import Problem
from active_env.reporting.estimate import Estimate
from active_env.tasks import task

_SETTINGS = {
    "ExpErlang-v0": (0.5, (0.01, 0.005, 0.002, 0.001)),
    "GaussianVariance-v0": (None, (0.02, 0.01, 0.005, 0.003)),
}


def _atia_aeron_at(
    problem: Problem, beta: float, readings: float, episodes: int, seed: int, theta: float | None
) -> AgentResult:
    """AtiaAeron with the c at which its mean posterior cost is β, as the paper sets it."""
    c = readings / beta
    for _ in range(8):
        results = evaluate(problem.replace(c=c), agents.AtiaAeron(), episodes, seed, theta=theta)
        ratio = results["AtiaAeron"].posterior_cost.mean() / beta
        if abs(ratio - 1) < 1e-3:
            break
        c *= ratio**2  # the cost falls as 1/√c
    return results["AtiaAeron"]


def reproduce(episodes: int, seed: int) -> Iterator[Reproduced]:
    for name, (theta, betas) in _SETTINGS.items():
        problem = task(name)
        curves: dict[str, list[Estimate]] = {"CAE": [], "Random": [], "AtiaAeron": []}
        for beta in betas:
            rules = [agents.CAE(), agents.Random()]
            results = dict(evaluate(problem.replace(beta=beta), rules, episodes, seed, theta=theta))
            readings = results["CAE"].n_samples.mean()
            results["AtiaAeron"] = _atia_aeron_at(problem, beta, readings, episodes, seed, theta)
            for agent, curve in curves.items():
                curve.append(Estimate.of(results[agent].n_samples))
        title = f"{name}, θ {'from the prior' if theta is None else f'= {theta}'}"
        figure = Figure(figsize=(5.5, 3.8), layout="constrained")
        axes = figure.subplots()
        for (agent, curve), style in zip(curves.items(), ("o-", "s-", "x--"), strict=True):
            means, margins = np.transpose(curve)
            axes.errorbar(betas, means, margins, fmt=style, label=agent)
        axes.set(title=title, xlabel="target posterior cost β", ylabel="mean readings", ylim=0)
        axes.legend()
        rows: list[dict[str, float | str]] = [
            {"beta": beta, **{agent: curve[index].mean for agent, curve in curves.items()}}
            for index, beta in enumerate(betas)
        ]
        yield Reproduced(f"readings-{name}", f"Mean readings on {title}", figure, rows)
