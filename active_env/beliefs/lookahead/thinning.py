"""Several posteriors' weighted points, with the light ones thinned."""

import math
from typing import NamedTuple

import numpy as np

from active_env._compiled import compiled
from active_env._compiled.lanes import WIDTH
from active_env.arrays import Floats, Ints, Singles
from active_env.beliefs.points import Points

_FEWEST_POINTS, _POINTS_FOR_ALL_SOURCES = 300, 12_000


class ThinnedPoints(NamedTuple):
    """One posterior's points after another's, each padded to whole lanes."""

    kept: Ints  # which of the given points they are
    theta: Floats
    # The points' mass, and that times each value's scaled offset from its mean.
    moments: Singles
    starts: Ints


def least_share(n_sources: int) -> float:
    """Points with less mass × (1 + z²) are pooled. The more sources, the fewer are kept."""
    return 2 / max(_FEWEST_POINTS, _POINTS_FOR_ALL_SOURCES / n_sources)


def thin(
    points: Points, values: Floats, centres: Floats, scales: Floats, n_sources: int
) -> ThinnedPoints:
    """For k×N `values` at the points, and their n×k `centres` and `scales`."""
    least = least_share(n_sources)
    mass = points.mass.astype(np.float32, copy=False)
    kept, moments, starts = _gather(values, mass, points.starts, centres, scales, least)
    return ThinnedPoints(kept, points.theta[:, kept], moments, starts)


@compiled
def _gather(
    values: Floats, mass: Singles, starts: Ints, centres: Floats, scales: Floats, least: float
) -> tuple[Ints, Singles, Ints]:
    parts, room = len(values), len(mass) + WIDTH * len(centres)
    chosen, ends = np.empty(room, np.int64), np.zeros(len(starts), np.int64)
    kept, count = np.zeros(room), 0
    for row in range(len(centres)):
        pooled = least / 2
        for point in range(starts[row], starts[row + 1]):
            importance = 1.0
            for part in range(parts):
                importance += ((values[part, point] - centres[row, part]) * scales[row, part]) ** 2
            # Light points pool their mass, and every so often one of them stands for the pool.
            share = mass[point] * importance
            pooled += share if share < least else 0
            if share >= least or pooled >= least:
                pooled -= 0 if share >= least else least
                chosen[count], kept[count] = point, max(share, least) / importance
                count += 1
        while count % WIDTH:
            chosen[count] = chosen[count - 1]
            count += 1
        ends[row + 1] = count
    points, moments = np.empty((parts, count)), np.empty((parts + 1, count), np.float32)
    for row in range(len(centres)):
        places, row_mass, spread = range(ends[row], ends[row + 1]), 0.0, 1e-30
        for place in places:
            row_mass += kept[place]
        for part in range(parts):
            mean = 0.0
            for place in places:
                points[part, place] = values[part, chosen[place]]
                mean += kept[place] / row_mass * points[part, place]
            for place in places:
                moments[0, place] = kept[place] / row_mass
                offset = (points[part, place] - mean) * scales[row, part]
                moments[part + 1, place] = moments[0, place] * offset
                spread += moments[0, place] * offset * offset
        for part in range(parts):
            for place in places:
                moments[part + 1, place] /= math.sqrt(spread)
    return chosen[:count], moments, ends
