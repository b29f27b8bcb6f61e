"""Many more points in the tiles that hold the mass, for functions that the tiles do not resolve."""

import functools

import numpy as np
from scipy import special

from active_env.arrays import Floats, Ints
from active_env.beliefs.base import Belief
from active_env.beliefs.ledger import history
from active_env.beliefs.points import Points
from active_env.beliefs.quadrature.axis import Axis
from active_env.beliefs.quadrature.narrow import WHOLE, Features

# By the number of parts: the points that all the mass would get, and the sizes of a tile's rule.
_POINTS = {1: 1200, 2: 24_000}
_NEGLIGIBLE = 1e-30
_SIZES = {
    1: np.array([24, 32, 48, 64, 96, 128, 192, 256, 384, 512, 768, 1200]),
    2: np.array([89, 144, 233, 377, 610, 987, 1597, 2584, 4181, 6765, 10946, 17711, 28657]),
}


@functools.cache
def _rules(parts: int) -> tuple[Floats, Floats]:
    """The nodes (parts×N) and weights of the rules of all sizes on the unit cube, end to end.

    They are Gauss's on a line, and on a square folded Fibonacci lattices, in which no two nodes
    share a coordinate.
    """
    if parts == 1:
        nodes, weights = np.hstack([special.roots_sh_legendre(size) for size in _SIZES[1]])
        return nodes[None], weights
    steps = [np.outer([1, round(n * 2 / (1 + 5**0.5))], np.arange(n)) % n for n in _SIZES[2]]
    lattices = np.hstack([(step + 0.25) / step.shape[1] for step in steps])
    return 1 - np.abs(2 * lattices - 1), np.repeat(1 / _SIZES[2], _SIZES[2])


def _refine(start: Floats, width: Floats, mass: Floats) -> tuple[Floats, Floats, Ints]:
    """Nodes (parts×N) and their weights for tiles of these masses, and how many each tile has."""
    parts = start.shape[1]
    sizes, (nodes, weights) = _SIZES[parts], _rules(parts)
    rule = sizes[:-1].searchsorted(_POINTS[parts] * mass)
    counts = sizes[rule]
    places = np.arange(counts.sum()) + np.repeat(sizes.cumsum()[rule] - counts.cumsum(), counts)
    inside = start.T.repeat(counts, 1) + width.T.repeat(counts, 1) * nodes[:, places]
    volumes = width.prod(axis=1).repeat(counts) * weights[places]
    return np.clip(inside, 2.0**-52, 1 - 2.0**-52), volumes, counts


def split_at(
    features: Features, start: Floats, width: Floats, mass: Floats, owners: Ints
) -> tuple[Floats, Floats, Floats, Ints]:
    """Halve these tiles, in their order, until they resolve the features of source 0."""
    while True:
        axes = np.where(mass > _NEGLIGIBLE, features.split_axes(start, width, 1)[:, 0], WHOLE)
        if (axes == WHOLE).all():
            return start, width, mass, owners
        pieces = 1 + (axes != WHOLE)
        halved = width * (axes[:, None] == np.arange(width.shape[1])) / 2
        start, width = start.repeat(pieces, 0), (width - halved).repeat(pieces, 0)
        mass, owners = (mass / pieces).repeat(pieces), owners.repeat(pieces)
        start[pieces.cumsum() - 1] += halved


def refined_points(
    belief: Belief,
    axes: list[Axis],
    rows: Ints,
    start: Floats,
    width: Floats,
    mass: Floats,
    starts: Ints,
) -> Points:
    """From the rows' tiles, one row's after another's. The posterior is computed at each point."""
    kept = mass > _NEGLIGIBLE
    nodes, volumes, counts = _refine(start[kept], width[kept], mass[kept])
    starts = np.append(0, counts.cumsum())[np.append(0, kept.cumsum())[starts]]
    theta, log_slopes = np.swapaxes([axis.at(u) for axis, u in zip(axes, nodes, strict=True)], 0, 1)
    logs = belief.problem.prior.log_density(theta) + log_slopes.sum(axis=0) + np.log(volumes)
    points = Points(theta, np.where(np.isfinite(logs), logs, -np.inf), starts)
    for row, (values, masses) in zip(rows, points.each(), strict=True):
        masses += belief.log_likelihood(*history(belief.ledger, row))(values)
        masses[:] = special.softmax(masses)
    return points
