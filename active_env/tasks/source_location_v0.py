"""Locate an emitter on a plane from the strength of its signal at chosen sites.

One site gives a distance and no direction, so posteriors are rings, whose mean is where the emitter
is not.

    θ₀, θ₁ ~ N(0, 1)
    y ~ N(log(0.1 + 1 / (10⁻⁴ + ‖θ − x‖²)), 0.5²),  7×7 sites x evenly on [−2.4, 2.4]²
"""

import numpy as np
from scipy import stats

from active_env.arrays import Floats
from active_env.problem import Problem
from active_env.problem.source import Source


def site(east: float, north: float) -> Source:
    def log_strength(theta: Floats) -> Floats:
        squared_distance = (theta[0] - east) ** 2 + (theta[1] - north) ** 2
        return np.asarray(np.log(0.1 + 1 / (1e-4 + squared_distance)))

    return Source(stats.norm, loc=log_strength, scale=0.5, name=f"({east:g}, {north:g})")


def make() -> Problem:
    grid = 0.8 * np.arange(-3, 4)
    sites = [site(east, north) for east in grid for north in grid]
    return Problem([stats.norm(0, 1), stats.norm(0, 1)], sites, c=1000, budget=60)
