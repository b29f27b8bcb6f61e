"""One problem for each feature of model selection, shared by its benchmarks."""

import numpy as np
from scipy import stats

import active_env as ae

LEVEL = ae.LinearModel(lambda x: [1], sd=3)
LINE = ae.LinearModel(lambda x: [1, x], sd=3)
SLOPE = ae.LinearModel(lambda x: [1, x[0], x[1]], sd=[3, 1, 1])
PATCHES = ae.GaussianProcess(sd=1, length=0.5, mean=LEVEL, kernel="matern32")
WAVY_LINE = ae.GaussianProcess(sd=1, length=0.3, mean=LINE, kernel="matern32")
DECAY = ae.NonlinearModel(
    lambda x, theta: theta[0] + theta[1] * np.exp(-theta[2] * x),
    [stats.norm(0, 3), stats.norm(0, 3), stats.uniform(0.5, 1.5)],
)
PLANE = [(east, north) for east in np.linspace(-1, 1, 10) for north in np.linspace(-1, 1, 5)]


def posed(models, locations, **options):
    return ae.ModelSelection(models, locations, noise=1, travel=0.5, c=200, **options)


PROBLEMS = {
    "ModelSelection-v0": ae.task("ModelSelection-v0"),
    "5% outliers": ae.task("ModelSelection-v0", outliers=0.05),
    "Gaussian process, 50 locations": posed([LINE, WAVY_LINE], np.linspace(-1, 1, 50)),
    "drift on a plane, 50 locations": posed([SLOPE, PATCHES], PLANE, drift=0.05),
    "all three, 50 locations": posed([SLOPE, PATCHES], PLANE, drift=0.05, outliers=0.05),
    "nonlinear, 3 parameters": posed([LINE, DECAY], np.linspace(-1, 1, 21)),
}
