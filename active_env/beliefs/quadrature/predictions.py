"""Each source's prediction, and the variance that it explains, as dot products with its signals.

With finite outcomes that variance is exact. Otherwise it is that of the best linear estimate from
one statistic of the reading: cheap enough for an observation, though only a lower bound.
"""

from typing import NamedTuple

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
    padded,
    single,
    store,
    total,
    where_positive,
)
from active_env.arrays import Floats, Ints, Singles
from active_env.beliefs.quadrature.mesh import Mesh, n_nodes
from active_env.beliefs.quadrature.rule import NODES
from active_env.beliefs.quadrature.signals import Signals

# Over the nodes: mass × signal, and that times each part's z-score.
Sums = tuple[Lanes, Lanes, Lanes]


@inlined
def _plus_node(sums: Sums, signals: Singles, factors: Singles, node: int, parts: int) -> Sums:
    signal = load(signals, (node, 0))
    second = sums[2] + signal * factors[2, node] if parts == 2 else sums[2]
    return sums[0] + signal * factors[0, node], sums[1] + signal * factors[1, node], second


@inlined
def _plus(left: Sums, right: Sums) -> Sums:
    return left[0] + right[0], left[1] + right[1], left[2] + right[2]


@compiled_methods
class Predictions(NamedTuple):
    first_column: Ints
    # By column: how its mean m and the next column's mean n make a variance, a·m − b·m² + c·n; and
    # what m adds to its source's prediction.
    recipe: Singles
    lightest: float  # lanes whose every node holds less of the mass than this are left out
    # For one episode at a time: the other lanes; their weights, alone and times each part's
    # z-score; and by column, its mean and the share of the cost that it explains.
    lanes: Ints
    factors: Singles
    sums: Singles

    def predict(self, mesh: Mesh, row: int, weights: Floats) -> float:
        """Fill `sums` for an episode whose `weights` and `scores` the mesh holds.

        Returns its variance, summed with these weights over the parts.
        """
        parts, count, per_mass = len(mesh.moments.parts), 0, 1 / mesh.mass[row]
        for slot in range(mesh.n_slots[row]):
            for node in range(0, n_nodes(mesh), WIDTH):
                weight = load(mesh.weights, (slot, node)) * per_mass
                weight = where_positive(weight - 1e-15, weight, 0.0)
                store(self.factors, (count, 0, 0), weight)
                for part in range(parts):
                    score = load(mesh.scores, (part, slot, node))
                    store(self.factors, (count, part + 1, 0), weight * score)
                self.lanes[count] = (mesh.slots.tile[row, slot] * n_nodes(mesh) + node) // WIDTH
                count += any_positive(weight - self.lightest)
        first = cost = weights[0] * mesh.moments.covariance[0, 0, row]
        if parts == 2:
            cost += weights[1] * mesh.moments.covariance[1, 1, row]
        self.add_up(mesh.tiles.signals, count, parts, first / cost if parts == 2 else 1.0)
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
            # Four running sums, so that no addition waits for the one before it.
            one = two = three = four = zero, zero, zero
            for place in range(count):
                # Lanes are numbered on through the tiles.
                tile, lane = divmod(self.lanes[place], NODES[parts - 1] // WIDTH)
                table, weights = signals[tile, lane, block], factors[place]
                for node in range(0, WIDTH, 4):
                    one = _plus_node(one, table, weights, node, parts)
                    two = _plus_node(two, table, weights, node + 1, parts)
                    three = _plus_node(three, table, weights, node + 2, parts)
                    four = _plus_node(four, table, weights, node + 3, parts)
            signal, with_first, with_second = _plus(_plus(one, two), _plus(three, four))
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
    recipe = np.concatenate(signals.recipes, dtype=np.float32).T
    columns = padded(recipe.shape[1])
    return Predictions(
        first_column=np.cumsum([0, *map(len, signals.recipes)]),
        recipe=np.ascontiguousarray(np.pad(recipe, [(0, 0), (0, columns - recipe.shape[1])])),
        # Finite outcomes' gains are promised exact. The others only feed the observation.
        lightest=1e-7 if signals.is_finite.any() else 2e-4,
        lanes=np.zeros(nodes // WIDTH, np.int64),
        factors=aligned_zeros((nodes // WIDTH, 3, WIDTH), np.float32),
        sums=aligned_zeros((2, columns + WIDTH), np.float32),
    )
