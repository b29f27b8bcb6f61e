"""The poster's simulations. It gives no noise or locations, so they are ModelSelection-v0's."""

from collections.abc import Callable
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from active_env import agents
from active_env.agents.selection import EvenlySpaced, TOptimal
from active_env.arrays import Floats
from active_env.cli.figures import Reproduced
from active_env.cli.figures.poster.runs import follow
from active_env.selection import Design, LinearModel, ModelSelection, optimal_design
from active_env.tasks import task

TRUTHS: dict[int, tuple[str, Callable[[Floats], Floats]]] = {
    1: ("4.5 − 0.6 exp(x) − 1.3 exp(−x)", lambda x: 4.5 - 0.6 * np.exp(x) - 1.3 * np.exp(-x)),
    2: ("2 + 5x", lambda x: 2 + 5 * x),
}
_SWEEP = 21  # the tables stop where a sweep has just read every location equally often
_TRAVEL_WEIGHTS = (0, 0.02, 0.2, 1)


def _setting(number: int, budget: int) -> tuple[ModelSelection, int, Design]:
    """The problem, the true model, and the best design against the other."""
    problem = task("ModelSelection-v0", travel=0, budget=budget)
    assert isinstance(problem, ModelSelection)
    truth = TRUTHS[number][1](problem.locations)
    true_model = int(problem.nearest_model(truth)[0])
    rival = problem.candidates[1 - true_model]
    assert isinstance(rival, LinearModel)
    return problem, true_model, optimal_design(truth[:, 0], rival, problem.locations)


def _scores(state: Any, design: Design, true_model: int) -> tuple[float, float]:
    """The mean DPNR of the readings taken, and the rate of wrong choices."""
    wrong = state.model_probability.argmax(axis=1) != true_model
    return float(design.dpnr_of(state.counts).mean()), float(wrong.mean())


def _draw_fits(axes: Axes, state: Any, design: Design) -> None:
    x, (sources, readings) = design.locations, np.transpose(state.history[0])
    axes.scatter(x[sources.astype(int)], readings, s=8, color="gray", label="readings")
    axes.plot(x, design.truth, color="black", linewidth=2.5, label="truth")
    for name, fit, color in zip(state.problem.model_names, state.model_fit[0], "mc", strict=True):
        axes.plot(x, fit, "--", color=color, label=name)
    axes.set(title="TOptimal's fits in one run", xlabel="x", ylabel="y")


def draw_weights(axes: Axes, state: Any, design: Design) -> None:
    x, title = design.locations, f"Mean weights after {state.n_samples[0]:,} readings"
    axes.bar(x, TOptimal.weights(state).mean(axis=0), 0.7 * (x[1] - x[0]), label="TOptimal")
    axes.plot(design.support, design.weights[design.weights > 0], "kx", label="optimal design")
    axes.set(title=title, xlabel="x", ylabel="weight")


def fixed_truth(number: int, episodes: int, seed: int) -> Reproduced:
    problem, true_model, design = _setting(number, 5 * _SWEEP)
    figure = Figure(figsize=(10, 7), layout="constrained")
    fits, weights, dpnr, errors = figure.subplots(2, 2).flat
    counts, scores = np.arange(1, problem.budget + 1), {}
    for agent in TOptimal(), EvenlySpaced(), agents.Random():
        name, curve = type(agent).__name__, []
        for state in follow(problem, agent, design.truth, episodes, seed):
            curve.append(_scores(state, design, true_model))
        if isinstance(agent, TOptimal):
            _draw_fits(fits, state, design)
            draw_weights(weights, state, design)
        scores[name] = np.transpose(curve)
        dpnr.plot(counts, scores[name][0], label=name)
        errors.plot(counts, scores[name][1], label=name)
    dpnr.plot(counts, design.dpnr(counts), "k:", label="optimal design")
    dpnr.set(title="Mean DPNR", xlabel="readings", ylim=0)
    errors.set(title="Rate of wrong choices", xlabel="readings", ylim=0)
    for axes in figure.axes:
        axes.legend()
    title = f"Simulation {number}: the truth is {TRUTHS[number][0]}"
    figure.suptitle(title)
    rows: list[dict[str, float | str]] = [
        {"readings": count, "agent": name, "DPNR": ratio[count - 1], "error rate": rate[count - 1]}
        for count in (_SWEEP, 2 * _SWEEP, 5 * _SWEEP)
        for name, (ratio, rate) in scores.items()
    ]
    return Reproduced(f"poster-{number}", title, figure, rows)


def path_planning(episodes: int, seed: int) -> Reproduced:
    problem, true_model, design = _setting(1, 2 * _SWEEP)
    figure = Figure(figsize=(8, 7), layout="constrained")
    panels = figure.subplots(len(_TRAVEL_WEIGHTS), sharex=True, sharey=True)
    rows: list[dict[str, float | str]] = []
    for axes, weight in zip(panels, _TRAVEL_WEIGHTS, strict=True):
        path = [np.full(episodes, problem.start[0])]
        for state in follow(problem, TOptimal(travel_weight=weight), design.truth, episodes, seed):
            path.append(design.locations[state.last_source])
        ratio, rate = _scores(state, design, true_model)
        distance = np.abs(np.diff(path, axis=0)).sum(axis=0).mean()
        rows.append(
            {"travel weight": weight, "distance": distance, "DPNR": ratio, "error rate": rate}
        )
        axes.plot(np.transpose(path)[0], ".-")
        axes.set(title=f"travel weight {weight:g}: mean distance {distance:.3g}", ylabel="x")
    axes.set(xlabel="reading number")
    title = f"Simulation 3: TOptimal's path over {problem.budget} readings of truth 1"
    figure.suptitle(title)
    return Reproduced("poster-3", title, figure, rows)
