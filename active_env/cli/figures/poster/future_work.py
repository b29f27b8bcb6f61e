"""Two of the poster's open questions: whether its algorithm converges, and what priors change."""

import numpy as np
from matplotlib.figure import Figure
from scipy import stats

from active_env.agents.selection import BoxHill, TOptimal
from active_env.cli.figures import Reproduced
from active_env.cli.figures.poster.runs import follow
from active_env.cli.figures.poster.simulations import draw_weights
from active_env.selection import LinearModel, ModelSelection, optimal_design

_CHECKPOINTS = (10, 30, 100, 300, 1000, 3000, 10_000)
_MODEL_PRIORS = ((0.495, 0.495, 0.01), (1 / 3, 1 / 3, 1 / 3), (0.01, 0.495, 0.495))


def _polynomial(degree: int, sd: float) -> LinearModel:
    return LinearModel(lambda x: [x**power for power in range(degree + 1)], sd=sd)


def convergence(episodes: int, seed: int) -> Reproduced:
    """Atkinson and Fedorov's example. The runs are long, so there are a hundredth as many."""
    x, quadratic = np.linspace(-1, 1, 41), _polynomial(2, sd=3)
    exponentials = LinearModel(lambda x: [1, np.exp(x), np.exp(-x)], sd=3)
    problem = ModelSelection([exponentials, quadratic], x, noise=0.1, c=1, budget=_CHECKPOINTS[-1])
    design = optimal_design(4.5 - 1.5 * np.exp(x) - 2 * np.exp(-x), quadratic, x, noise=0.1)
    efficiencies, distances = [], []
    for state in follow(problem, TOptimal(), design.truth, max(episodes // 100, 1), seed):
        if state.n_samples[0] in _CHECKPOINTS:
            weights = TOptimal.weights(state)
            efficiencies.append(((design.dpnr_of(weights) / design.dpnr(1)) ** 2).mean())
            apart = [stats.wasserstein_distance(x, x, one, design.weights) for one in weights]
            distances.append(float(np.mean(apart)))
    figure = Figure(figsize=(10, 3.8), layout="constrained")
    approach, last = figure.subplots(1, 2)
    approach.loglog(_CHECKPOINTS, 1 - np.array(efficiencies), "o-", label="1 − efficiency")
    approach.loglog(_CHECKPOINTS, distances, "s-", label="earth mover's distance")
    approach.set(title="Mean gap to the optimal design", xlabel="readings")
    draw_weights(last, state, design)
    for axes in figure.axes:
        axes.legend()
    title = "TOptimal on 4.5 − 1.5 exp(x) − 2 exp(−x) against a quadratic"
    figure.suptitle(title)
    rows: list[dict[str, float | str]] = [
        {"readings": f"{count:,}", "efficiency": efficiency, "distance": distance}
        for count, efficiency, distance in zip(_CHECKPOINTS, efficiencies, distances, strict=True)
    ]
    return Reproduced("poster-convergence", title, figure, rows)


def priors(episodes: int, seed: int) -> Reproduced:
    """A line and a quadratic differ most in the middle; a quadratic and a cubic, at ±½."""
    x, models = np.arange(-10, 11) / 10, [_polynomial(degree, sd=3) for degree in (1, 2, 3)]
    regions = {"middle": abs(x) < 0.25, "near ±½": abs(abs(x) - 0.5) < 0.25, "ends": abs(x) > 0.75}
    figure = Figure(figsize=(10, 3.4), layout="constrained")
    rows: list[dict[str, float | str]] = []
    for axes, prior in zip(figure.subplots(1, 3, sharey=True), _MODEL_PRIORS, strict=True):
        problem = ModelSelection(models, x, noise=1, model_prior=prior, c=1, budget=30)
        *_, state = follow(problem, BoxHill(), None, episodes, seed)
        weights, label = TOptimal.weights(state).mean(axis=0), ", ".join(f"{p:.3g}" for p in prior)
        axes.bar(x, weights, 0.07)
        axes.set(title=f"model_prior = {label}", xlabel="x")
        shares = {name: weights[inside].sum() for name, inside in regions.items()}
        rows.append({"model_prior": label, **shares})
    figure.axes[0].set(ylabel="mean weight")
    title = "Where BoxHill takes 30 readings to tell a line, a quadratic and a cubic apart"
    figure.suptitle(title)
    return Reproduced("poster-priors", title, figure, rows)
