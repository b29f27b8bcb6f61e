"""The expected gain from one more reading, for a posterior held as weighted points.

The gain is the variance, over readings, of the next posterior mean. Readings that are not finite
in number are sorted into bins, and the loss from binning is extrapolated away.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy import special

from active_env.arrays import Floats, Ints, Singles
from active_env.beliefs.posterior import Posterior, means
from active_env.compiled import compiled
from active_env.compiled.lanes import WIDTH, exp, load, maximum, minimum, single, store, total
from active_env.models import FiniteModel, Model, NormalModel
from active_env.problem import Problem

# The bins' edges as normal scores: an odd number, so that every second one makes coarser bins.
_EDGES = np.sinh(np.linspace(-1.8, 1.8, 19)) * 4.2 / np.sinh(1.8)
_SAMPLES = 15
_FEWEST_POINTS, _POINTS_FOR_ALL_SOURCES = 300, 12_000


class Cloud(NamedTuple):
    """Several posteriors' points, one after another, each padded to whole lanes."""

    theta: Floats
    # The points' mass, and that times each part's offset from the mean, in units of √C.
    moments: Singles
    starts: Ints
    cost: Floats

    def gain(self, model: Model) -> Floats:
        parameters = model.parameters(self.theta)
        if (invalid := np.isnan(parameters).any(axis=0)).any():  # far in the prior's tails
            parameters[:, invalid] = parameters[:, ~invalid][:, :1]
        if isinstance(model, FiniteModel):
            return self.cost * _explained(self._tally(parameters))
        if isinstance(model, NormalModel):
            below, width = _tally_normal(self.moments, self.starts, *parameters), np.inf
        else:
            edges = self._edges(model, parameters)
            repeated = np.repeat(edges, np.diff(self.starts), axis=1)
            below = self._tally(model.cdf(repeated, parameters))
            width = np.diff(edges[7:12], axis=0).mean(axis=0) if model.is_discrete else np.inf
        whole = np.zeros_like(below[:, :1])
        whole[0] = 1
        below = np.concatenate([0 * whole, below, whole], axis=1)
        fine, coarse = (_explained(np.diff(below[:, ::step], axis=1)) for step in (1, 2))
        # Binning loses in proportion to width² (less 1 for counts, where a width of 1 is exact).
        lost = (fine - coarse) / 3 * (1 - 1 / np.maximum(width, 1) ** 2)
        return np.asarray(self.cost * np.clip(fine + lost, 0, 1))

    def _tally(self, chances: Floats) -> Floats:
        """Moment × outcome × posterior: each moment summed against each outcome's chance."""
        sums = [np.add.reduceat(chances * row, self.starts[:-1], axis=1) for row in self.moments]
        return np.array(sums)

    def _edges(self, model: Model, parameters: Floats) -> Floats:
        """Edge × posterior: about the quantiles of the next reading at the `_EDGES`."""
        scores = np.linspace(-3, 3, _SAMPLES)
        picks = _pick(self.moments[0], self.starts, special.ndtr(scores))
        levels = special.ndtr(_EDGES[::2])[:, None, None]
        readings = model.quantile(levels, parameters[:, picks]).reshape(-1, len(self.cost))
        mass = np.outer(np.gradient(levels.ravel()), np.exp(-(scores**2) / 2)).ravel()
        edges = _weighted_quantiles(readings, mass / mass.sum(), special.ndtr(_EDGES))
        if not model.is_discrete:
            return edges
        # No two edges on one count, so that small counts each have a bin.
        steps = np.arange(len(edges))[:, None]
        return np.asarray(np.maximum.accumulate(np.floor(edges) - steps, axis=0) + steps)


def _explained(tally: Floats) -> Floats:
    return np.asarray(((tally[1:] ** 2).sum(axis=0) / np.maximum(tally[0], 1e-6)).sum(axis=0))


def gather(
    problem: Problem, posterior: Posterior, rows: Ints, theta: Floats, mass: Singles, starts: Ints
) -> Cloud:
    """The cloud of these rows' points, with the light ones thinned: more so for many sources."""
    cost = posterior.cost[rows]
    scales = np.sqrt(posterior.weights / cost[:, None])
    least = 2 / max(_FEWEST_POINTS, _POINTS_FOR_ALL_SOURCES / problem.stop)
    return Cloud(*_gather(theta, mass, starts, means(posterior, rows), scales, least), cost)


@compiled
def _gather(
    theta: Floats, mass: Singles, starts: Ints, centres: Floats, scales: Floats, least: float
) -> tuple[Floats, Singles, Ints]:
    parts, room = len(theta), len(mass) + WIDTH * len(centres)
    chosen, ends = np.empty(room, np.int64), np.zeros(len(starts), np.int64)
    kept, count = np.zeros(room), 0
    for row in range(len(centres)):
        pooled = least / 2
        for point in range(starts[row], starts[row + 1]):
            importance = 1.0
            for part in range(parts):
                importance += ((theta[part, point] - centres[row, part]) * scales[row, part]) ** 2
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
                points[part, place] = theta[part, chosen[place]]
                mean += kept[place] / row_mass * points[part, place]
            for place in places:
                moments[0, place] = kept[place] / row_mass
                offset = (points[part, place] - mean) * scales[row, part]
                moments[part + 1, place] = moments[0, place] * offset
                spread += moments[0, place] * offset * offset
        for part in range(parts):
            for place in places:
                moments[part + 1, place] /= math.sqrt(spread)
    return points, moments, ends


@compiled
def _tally_normal(moments: Singles, starts: Ints, centres: Floats, sds: Floats) -> Floats:
    """`Cloud._tally` of the chance of a normal reading below each edge."""
    tally = np.empty((len(moments), len(_EDGES), len(starts) - 1))
    scratch = np.empty((3, len(centres)), np.float32)
    for row in range(len(starts) - 1):
        lanes = range(starts[row], starts[row + 1], WIDTH)
        origin, centre, square = centres[starts[row]], 0.0, 0.0
        for point in range(starts[row], starts[row + 1]):
            centre += moments[0, point] * (centres[point] - origin)
        for point in range(starts[row], starts[row + 1]):
            square += moments[0, point] * (
                (centres[point] - origin - centre) ** 2 + sds[point] ** 2
            )
        for at in lanes:
            per_sd = 1.0 / load(sds, (at,))
            store(scratch, (0, at), minimum(per_sd * math.sqrt(square), 1e15))
            store(scratch, (1, at), (load(centres, (at,)) - (origin + centre)) / math.sqrt(square))
        for edge in range(len(_EDGES)):
            for at in lanes:
                z = (_EDGES[edge] - load(scratch, (1, at))) * load(scratch, (0, at))
                z = maximum(minimum(z, 6.0), -6.0)
                # The normal distribution function, within 1.5·10⁻⁴.
                store(scratch, (2, at), 1.0 / (1.0 + exp(z * (-1.5976 - 0.070566 * z * z))))
            for moment in range(len(moments)):
                sums = single(0.0)
                for at in lanes:
                    sums += load(scratch, (2, at)) * load(moments, (moment, at))
                tally[moment, edge, row] = total(sums)
    return tally


@compiled
def _pick(mass: Singles, starts: Ints, levels: Floats) -> Ints:
    """Level × posterior: the point at which its mass reaches each level."""
    picks = np.empty((len(levels), len(starts) - 1), np.int64)
    for row in range(len(starts) - 1):
        point, reached = starts[row], float(mass[starts[row]])
        for index in range(len(levels)):
            while reached < levels[index] and point + 1 < starts[row + 1]:
                point += 1
                reached += mass[point]
            picks[index, row] = point
    return picks


def _weighted_quantiles(values: Floats, mass: Floats, levels: Floats) -> Floats:
    order = values.argsort(axis=0)
    reached = mass[order].cumsum(axis=0) - mass[order] / 2
    ordered = np.take_along_axis(values, order, axis=0)
    return np.array([np.interp(levels, *row) for row in zip(reached.T, ordered.T, strict=True)]).T
