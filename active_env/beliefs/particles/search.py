"""Look for a peak that is too narrow for any particle to have met it."""

import numpy as np
from scipy import special

from active_env.arrays import Floats
from active_env.beliefs.particles.population import Population
from active_env.beliefs.particles.readings import Readings

_BOXES, _MOST_HALVINGS, _SEEDS = 1024, 36, 128
_BETTER, _NEAR = 4.0, 8.0  # in nats: than any particle, and to the ceiling
_EDGE = 1e-12


def search(population: Population, readings: Readings) -> Population | None:
    """Particles on a peak that fits the readings better than any of these, if one is found.

    The prior is halved again and again into boxes of equal mass, and those are kept in which the
    ceiling of the log-likelihood is highest, until many points drawn in them come near it.
    """
    space, rng, parts = population.space, population.rng, len(population.theta)
    to_beat = readings(population.theta).max() + _BETTER
    corners, sides = np.zeros((parts, 1)), np.ones((parts, 1))
    for cut in range(parts * _MOST_HALVINGS):
        sides[cut % parts] /= 2
        corners = np.hstack([corners, corners + sides * np.eye(parts)[:, [cut % parts]]])
        if corners.shape[1] <= _BOXES:
            continue
        highest = readings.ceiling(*space.box(_scores(corners), _scores(corners + sides)))
        if highest is None or highest.max() < to_beat:
            return None
        free = _scores(corners + sides * rng.random(corners.shape))
        space.locate(free, theta := np.empty_like(free))
        seeds = np.flatnonzero(readings(theta) > max(to_beat, highest.max() - _NEAR))
        if len(seeds) >= _SEEDS:
            free = free.take(rng.choice(seeds, 2 * len(highest)), axis=1)
            return Population.from_seeds(space, rng, free, readings)
        best = np.lexsort((rng.random(len(highest)), -highest))[:_BOXES]
        corners = corners.take(rng.permutation(best), axis=1)
    return None


def _scores(levels: Floats) -> Floats:
    return np.asarray(special.ndtri(np.clip(levels, _EDGE, 1 - _EDGE)))
