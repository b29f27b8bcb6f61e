"""Adaptive against even sampling on real readings, drawn without replacement.

Each run goes on until the chance of error is 1% or the readings run out. Crossing the whole site
costs as much as two readings, as in ModelSelection-v0.

    python benchmarks/selection_real.py DATA_FOLDER [--runs 100]

The folder holds nist_chwirut1.csv (D. Chwirut, NIST Statistical Reference Datasets), and
fendt_sensors.csv and fendt_soil_temperature.csv (Fersch et al. 2020, CC BY 4.0).
"""

import timing  # noqa: F401  # isort: skip

import argparse
import itertools
from pathlib import Path

import numpy as np
from scipy import spatial, stats

import active_env as ae
from active_env import agents
from active_env.reporting.estimate import Estimate


def posed(models, locations, noise, start=None):
    extent = spatial.distance.pdist(np.reshape(locations, (len(locations), -1))).max()
    options = {"beta": 0.01, "budget": len(locations), "travel": 2 / extent**2}
    return ae.ModelSelection(models, locations, noise=noise, start=start, once=True, **options)


def about(value):
    """Positive, and known to within a factor of e."""
    return stats.lognorm(1, scale=value)


def chwirut(folder, runs):
    """Each of the 214 rows is a location. A run shuffles the rows that share an x."""
    x, y = np.loadtxt(folder / "nist_chwirut1.csv", delimiter=",", skiprows=1).T
    rng = np.random.default_rng(0)
    models = [
        ae.NonlinearModel(
            lambda x, b: np.exp(-b[0] * x) / (b[1] + b[2] * x),
            [about(0.1), about(0.01), about(0.01)],
            name="certified",
        ),
        ae.LinearModel(lambda x: [1, x], mean=[50, -10], sd=[50, 20], name="line"),
        ae.NonlinearModel(
            lambda x, b: b[0] * np.exp(-b[1] * x), [about(100), about(1)], name="exponential"
        ),
    ]
    problem = posed(models, np.sort(x), noise=3.36)  # NIST's certified residual SD
    return [(problem, y[np.lexsort((rng.random(len(x)), x))]) for _ in range(runs)]


def fendt(folder, runs, scattered):
    """A run is one hour's 50 readings, from another start, as the pattern lasts for days.

    The SDs and the length are read off the variogram of the same data.
    """
    sensors = np.loadtxt(folder / "fendt_sensors.csv", delimiter=",", skiprows=1, usecols=(1, 2))
    hours = np.loadtxt(folder / "fendt_soil_temperature.csv", delimiter=",", skiprows=1)[:, 1:]
    level = ae.LinearModel(lambda x: [1], mean=20, sd=3, name="constant")
    # With offsets of the same SD, the constant can lose only by the field's pattern.
    offsets = ae.GaussianProcess(sd=0.5, length=1e-3, mean=level, name="constant with offsets")
    spatial_model = ae.GaussianProcess(
        sd=0.5, length=150, mean=level, kernel="exponential", name="spatial"
    )
    models = [spatial_model, offsets if scattered else level]
    problems = [posed(models, sensors, noise=0.35, start=start) for start in sensors]
    chosen = hours[np.linspace(0, len(hours) - 1, min(runs, len(hours))).astype(int)]
    return list(zip(itertools.cycle(problems), chosen))


def play(problem, values, agent, seed):
    """The model chosen, whether at 99%, the readings, the distance gone, and the prices paid."""
    run = ae.Experiment(problem, agent, seed=seed)
    while (source := run.ask()) is not None:
        run.tell(source, values[source])
    path = np.vstack([problem.start, problem.locations[[source for source, _ in run.readings]]])
    distance = np.linalg.norm(np.diff(path, axis=0), axis=1).sum()
    chosen = run.state.model_probability[0].argmax()
    return chosen, run.cost <= problem.beta, run.n_samples, distance, run.state.spent[0]


def compare(runs):
    names = runs[0][0].model_names
    print(f"\n{' / '.join(names)}, {len(runs)} runs\n")
    print(f"| agent | chose {names[0]} | reached 99% | readings | distance | paid |")
    print("| --- |" + " --- |" * 5)
    for rule in agents.BoxHill, agents.TOptimal, agents.EvenlySpaced, agents.Random:
        played = [play(*run, rule(), seed) for seed, run in enumerate(runs)]
        chosen, reached, *costs = np.transpose(played)
        cells = [f"{(chosen == 0).mean():.1%}", f"{reached.mean():.1%}", *map(Estimate.of, costs)]
        print(f"| {rule.__name__} |", *(f"{cell} |" for cell in cells), flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--runs", type=int, default=100)
    arguments = parser.parse_args()
    compare(chwirut(arguments.folder, arguments.runs))
    for scattered in False, True:
        compare(fendt(arguments.folder, arguments.runs, scattered))
