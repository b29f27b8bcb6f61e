"""Each source's prediction, and the variance that it explains, as dot products with its signals.

With finite outcomes that variance is exact. Otherwise it is that of the best linear estimate from
one statistic of the reading: cheap enough for an observation, though only a lower bound.
"""

from typing import Any, NamedTuple

import numpy as np

from active_env._compiled import compiled_methods, inlined
from active_env._compiled.lanes import (
    WIDTH,
    Lanes,
    aligned_zeros,
    any_positive,
    double,
    load,
    maximum,
    minimum,
    prefetch,
    single,
    store,
    total,
    where_positive,
)
from active_env.arrays import Floats, Ints, Singles
from active_env.beliefs.quadrature.mesh import Mesh, first_awake, n_nodes
from active_env.beliefs.quadrature.rule import NODES
from active_env.beliefs.quadrature.signals import Signals
from active_env.beliefs.quadrature.tiles import NOT_BUILT

LIGHTEST = 1e-7  # the least that `Predictions.lightest` can be
_AHEAD = 4  # in lanes, for prefetching
# Over the nodes: mass × signal, and that times each part's z-score and times the signal.
Sums = tuple[Lanes, Lanes, Lanes, Lanes]


@inlined
def _plus_node(sums: Sums, table: Singles, factors: Singles, node: int, wanted: Any) -> Sums:
    signal, (parts, squares) = load(table, (node, 0)), wanted
    weighted = signal * factors[0, node]
    second = sums[2] + signal * factors[2, node] if parts == 2 else sums[2]
    square = sums[3] + weighted * signal if squares else sums[3]
    return sums[0] + weighted, sums[1] + signal * factors[1, node], second, square


@inlined
def _plus(left: Sums, right: Sums) -> Sums:
    return left[0] + right[0], left[1] + right[1], left[2] + right[2], left[3] + right[3]


@inlined
def _block_sums(self: "Predictions", signals: Singles, count: int, block: int, wanted: Any) -> Sums:
    # Four running sums, so that no addition waits for the one before it.
    one = two = three = four = single(0.0), single(0.0), single(0.0), single(0.0)
    for at in range(count):
        place, lane = divmod(self.lanes[at], NODES[wanted[0] - 1] // WIDTH)
        table, weights = signals[place, lane, block], self.factors[at]
        if wanted[0] == 2 and signals.shape[2] > 1:  # such tables outgrow the cache
            wraps = at + _AHEAD >= count
            ahead = self.lanes[min(at + _AHEAD - wraps * count, count - 1)]
            place, lane = divmod(ahead, NODES[1] // WIDTH)
            for node in range(WIDTH):
                prefetch(signals, (place, lane, min(block + wraps, signals.shape[2] - 1), node, 0))
        for node in range(0, WIDTH, 4):
            one = _plus_node(one, table, weights, node, wanted)
            two = _plus_node(two, table, weights, node + 1, wanted)
            three = _plus_node(three, table, weights, node + 2, wanted)
            four = _plus_node(four, table, weights, node + 3, wanted)
    return _plus(_plus(one, two), _plus(three, four))


@compiled_methods
class Predictions(NamedTuple):
    first_column: Ints
    # By column: how its mean m and the next column's mean n make a variance, a·m − b·m² + c·n; what
    # m adds to its source's prediction; and a constant noise, to which its mean square is added.
    recipe: Singles
    has_constant_noise: bool
    lightest: float  # lanes whose every node holds less of the mass than this are left out
    # For one episode at a time: the other lanes; their weights, alone and times each part's
    # z-score; and by column, its mean, the share of the cost that it explains, and its mean square.
    lanes: Ints
    factors: Singles
    sums: Singles

    def predict(self, mesh: Mesh, row: int, weights: Floats) -> float:
        """Fill `sums` for an episode whose `weights` and `scores` the mesh holds.

        Returns its variance, summed with these weights over the parts; NaN if tables are missing.
        """
        parts, count, per_mass = len(mesh.moments.parts), 0, 1 / mesh.mass[row]
        for slot in range(first_awake(mesh, row), mesh.n_slots[row]):
            place, before = mesh.tiles.place[mesh.slots.tile[row, slot]], count
            for node in range(0, n_nodes(mesh), WIDTH):
                weight = load(mesh.weights, (slot, node)) * per_mass
                weight = where_positive(weight - 1e-15, weight, 0.0)
                store(self.factors, (count, 0, 0), weight)
                for part in range(parts):
                    score = load(mesh.scores, (part, slot, node))
                    store(self.factors, (count, part + 1, 0), weight * score)
                self.lanes[count] = place * (n_nodes(mesh) // WIDTH) + node // WIDTH
                count += any_positive(weight - self.lightest)
            if place == NOT_BUILT and count > before:
                return np.nan
        first = cost = weights[0] * mesh.moments.covariance[0, 0, row]
        if parts == 2:
            cost += weights[1] * mesh.moments.covariance[1, 1, row]
        self.add_up(mesh.tables.signals, count, parts, first / cost if parts == 2 else 1.0)
        return float(cost)

    def add_up(self, signals: Singles, count: int, parts: int, first_share: float) -> None:
        """Fill `sums` from the first `count` lanes, given the first part's share of the cost."""
        factors, zero = self.factors, single(0.0)
        mass = first = second = zero
        for place in range(count):
            mass += load(factors, (place, 0, 0))
            first += load(factors, (place, 1, 0))
            second += load(factors, (place, 2, 0))
        # Make up for what is left out: the weights sum to 1 again, and the scores to 0.
        per_mass = np.float32(1) / total(mass)
        first_shift, second_shift = total(first), total(second) if parts == 2 else np.float32(0)
        for block in range(signals.shape[2]):
            if self.has_constant_noise:
                sums = _block_sums(self, signals, count, block, (parts, True))
            else:
                sums = _block_sums(self, signals, count, block, (parts, False))
            signal, with_first, with_second, square = sums
            store(self.sums, (2, block * WIDTH), square * per_mass)
            mean = signal * per_mass
            along = (with_first - mean * first_shift) * per_mass
            explained = along * along * first_share
            if parts == 2:
                along = (with_second - mean * second_shift) * per_mass
                explained += along * along * (1 - first_share)
            store(self.sums, (0, block * WIDTH), mean)
            store(self.sums, (1, block * WIDTH), explained)
        for at in range(0, signals.shape[2] * WIDTH, WIDTH):
            mean = load(self.sums, (0, at))
            square = mean * load(self.recipe, (0, at))
            if self.first_column[len(self.first_column) - 1] > len(self.first_column) - 1:
                square += load(self.sums, (0, at + 1)) * load(self.recipe, (2, at))
            if self.has_constant_noise:
                noise = load(self.recipe, (4, at))
                square = where_positive(noise, load(self.sums, (2, at)) + noise, square)
            variance = maximum(square - mean * mean * load(self.recipe, (1, at)), square * 1e-6)
            share = minimum(load(self.sums, (1, at)) / variance, 1.0)
            store(self.sums, (1, at), where_positive(square, share, 0.0))

    def prediction(self, source: int) -> float:
        prediction = np.float32(0)
        for column in range(self.first_column[source], self.first_column[source + 1]):
            prediction += self.sums[0, column] * self.recipe[3, column]
        return float(prediction)

    def write_explained(self, cost: float, gains: Floats, row: int) -> None:
        """Fill `gains[row]`, which is padded to whole lanes, after `predict`."""
        sources = len(self.first_column) - 1
        if self.first_column[sources] == sources:
            for at in range(0, sources, WIDTH):
                store(gains, (row, at), double(load(self.sums, (1, at))) * cost)
            return
        for source in range(sources):
            share = np.float32(0)
            for column in range(self.first_column[source], self.first_column[source + 1]):
                share += self.sums[1, column]
            gains[row, source] = share * cost


def new_predictions(signals: Signals, nodes: int) -> Predictions:
    """With room for an episode of this many nodes."""
    return Predictions(
        first_column=signals.first_column,
        recipe=signals.recipe,
        has_constant_noise=bool(signals.recipe[4].any()),
        # Finite outcomes' gains are promised exact. The others only feed the observation.
        lightest=LIGHTEST if signals.is_finite.any() else 2e-4,
        lanes=np.zeros(nodes // WIDTH, np.int64),
        factors=aligned_zeros((nodes // WIDTH, 3, WIDTH), np.float32),
        sums=aligned_zeros((3, signals.recipe.shape[1] + WIDTH), np.float32),
    )
