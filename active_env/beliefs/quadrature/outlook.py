"""Each source's prediction and expected gain, as dot products with tabulated signals.

With finite outcomes, the signals are the outcomes' chances and the gain is exact. Otherwise they
are the first two moments of one statistic of the reading, and the gain is that of the best linear
estimate from it: cheap enough for an observation, though only a lower bound.
"""

from typing import NamedTuple

import numpy as np

from active_env.arrays import Bools, Floats, Ints, Singles
from active_env.beliefs.posterior import count_feature, gain_feature
from active_env.beliefs.quadrature.rule import NODES
from active_env.compiled import compiled_methods, inlined
from active_env.compiled.lanes import (
    WIDTH,
    Lanes,
    aligned_zeros,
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
from active_env.features import Feature
from active_env.models import FiniteModel, Model, NormalModel
from active_env.problem import Problem

_FEW_SOURCES = 8


Sums = tuple[Lanes, Lanes, Lanes]


@inlined
def _plus_node(sums: Sums, signals: Singles, factors: Singles, node: int, parts: int) -> Sums:
    signal = load(signals, (node, 0))
    second = sums[2] + signal * factors[2, node] if parts == 2 else sums[2]
    return sums[0] + signal * factors[0, node], sums[1] + signal * factors[1, node], second


@compiled_methods
class Outlook(NamedTuple):
    first_column: Ints
    is_finite: Bools
    # By column: how its mean m and the next column's mean n make a variance, a·m − b·m² + c·n; and
    # what m adds to its source's prediction.
    recipe: Singles
    # A reading's statistic is (reading − origin), squared or not, times per_unit.
    origin: Floats
    is_squared: Bools
    per_unit: Floats
    shows_average: bool
    lightest: float  # lanes whose every node holds less of the mass than this are left out
    # For one episode at a time: the other lanes; their weights, alone and times each part's
    # z-score; and by column, its mean and the share of the cost that it explains.
    lanes: Ints
    factors: Singles
    sums: Singles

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
            a = b = c = d = zero, zero, zero
            for place in range(count):
                # Lanes are numbered on through the tiles.
                tile, lane = divmod(self.lanes[place], NODES[parts - 1] // WIDTH)
                table, weights = signals[tile, lane, block], factors[place]
                for node in range(0, WIDTH, 4):
                    a = _plus_node(a, table, weights, node, parts)
                    b = _plus_node(b, table, weights, node + 1, parts)
                    c = _plus_node(c, table, weights, node + 2, parts)
                    d = _plus_node(d, table, weights, node + 3, parts)
            mean = (a[0] + b[0] + (c[0] + d[0])) * per_mass
            along = (a[1] + b[1] + (c[1] + d[1]) - mean * first_shift) * per_mass
            explained = along * along * first_share
            if parts == 2:
                along = (a[2] + b[2] + (c[2] + d[2]) - mean * second_shift) * per_mass
                explained += along * along * (1 - first_share)
            store(self.sums, (0, block * WIDTH), mean)
            store(self.sums, (1, block * WIDTH), explained)
        for at in range(0, signals.shape[2] * WIDTH, WIDTH):
            mean = load(self.sums, (0, at))
            square = mean * load(self.recipe, (0, at))
            if self.first_column[len(self.is_finite)] > len(self.is_finite):
                square += load(self.sums, (0, at + 1)) * load(self.recipe, (2, at))
            variance = maximum(square - mean * mean * load(self.recipe, (1, at)), square * 1e-6)
            share = minimum(load(self.sums, (1, at)) / variance, 1.0)
            store(self.sums, (1, at), where_positive(square, share, 0.0))

    def prediction(self, source: int) -> float:
        prediction = np.float32(0)
        for column in range(self.first_column[source], self.first_column[source + 1]):
            prediction += self.sums[0, column] * self.recipe[3, column]
        return float(prediction)

    def write_gains(self, cost: float, gains: Floats, row: int) -> None:
        """Fill `gains[row]`, which is padded to whole lanes, after `add_up`."""
        sources = len(self.is_finite)
        if self.first_column[sources] == sources:
            for at in range(0, sources, WIDTH):
                store(gains, (row, at), double(load(self.sums, (1, at))) * cost)
            return
        for source in range(sources):
            share = np.float32(0)
            for column in range(self.first_column[source], self.first_column[source + 1]):
                share += self.sums[1, column]
            gains[row, source] = share * cost

    def statistic(self, source: int, reading: float) -> float:
        value = reading - self.origin[source]
        return float((value * value if self.is_squared[source] else value) * self.per_unit[source])


def _recipe(model: Model) -> list[tuple[int, int, int, int]]:
    """A source's columns in `Outlook.recipe`."""
    if not isinstance(model, FiniteModel):
        return [(0, 1, 1, 1), (0, 0, 0, 0)]
    if len(model.outcomes) == 2:  # one chance tells the other
        return [(1, 1, 0, 1)]
    return [(1, 0, 0, outcome) for outcome in range(len(model.outcomes))]


class Signals:
    """Chooses each source's signals, scaled by what the prior predicts."""

    def __init__(self, problem: Problem) -> None:
        self._problem = problem
        self._is_finite = np.array([isinstance(model, FiniteModel) for model in problem.models])
        self._is_squared = np.array(
            [
                isinstance(model, NormalModel) and model.signal_is_positive
                for model in problem.models
            ]
        )
        self._origin, self._unit = np.zeros(problem.stop), np.ones(problem.stop)
        for source in np.flatnonzero(~self._is_finite):
            model = problem.models[source]
            centre, variance = model.signal(model.parameters(problem.probes[:, :128]))
            low, middle, high = np.quantile(centre, [0.16, 0.5, 0.84])
            if model.signal_is_positive:
                self._unit[source] = middle
                self._origin[source] = model.typical[0] if self._is_squared[source] else 0
            else:
                self._unit[source] = np.sqrt((high - low) ** 2 / 4 + np.median(variance)) or 1
                self._origin[source] = middle
        self.shows_average = not self._is_finite.all() and problem.stop <= _FEW_SOURCES
        # Finite outcomes' gains are promised exact. The others only feed the observation.
        self._lightest = 1e-7 if self._is_finite.any() else 2e-4
        self._recipes = [_recipe(model) for model in problem.models]

    def table(self, parameters: list[Floats], tiles: int) -> Singles:
        """Tile × lane × block of columns × node × column, from each source's parameters."""
        columns = [self._columns(source, values) for source, values in enumerate(parameters)]
        spare = np.zeros((-sum(map(len, columns)) % WIDTH, parameters[0].shape[1]))
        table = np.concatenate([*columns, spare], dtype=np.float32)
        table = table.reshape(len(table) // WIDTH, WIDTH, tiles, -1, WIDTH)
        return np.ascontiguousarray(table.transpose(2, 3, 0, 4, 1))

    def _columns(self, source: int, parameters: Floats) -> Floats:
        if self._is_finite[source]:
            chances = parameters[1:] if len(parameters) == 2 else parameters
            return np.where(chances > 1e-20, chances, 0)  # tinier ones slow the arithmetic down
        with np.errstate(all="ignore"):
            centre, variance = self._problem.models[source].signal(parameters)
            origin = 0 if self._is_squared[source] else self._origin[source]
            centre = (centre - origin) / self._unit[source]
            moments = np.array([centre, centre**2 + variance / self._unit[source] ** 2])
        return np.asarray(np.fmin(np.maximum(moments, -1e18), 1e18))

    def new_outlook(self, nodes: int) -> Outlook:
        recipe = np.concatenate(self._recipes, dtype=np.float32).T
        columns = padded(recipe.shape[1])
        return Outlook(
            first_column=np.cumsum([0, *map(len, self._recipes)]),
            is_finite=self._is_finite,
            recipe=np.ascontiguousarray(np.pad(recipe, [(0, 0), (0, columns - recipe.shape[1])])),
            origin=self._origin,
            is_squared=self._is_squared,
            per_unit=1 / self._unit,
            shows_average=self.shows_average,
            lightest=self._lightest,
            lanes=np.zeros(nodes // WIDTH, np.int64),
            factors=aligned_zeros((nodes // WIDTH, 3, WIDTH), np.float32),
            sums=aligned_zeros((2, columns + WIDTH), np.float32),
        )

    def features(self, source: int) -> list[Feature]:
        if self._is_finite[source]:
            level = Feature("", scale=2 / self._recipes[source][-1][3], shift=-1.0, source=source)
        else:
            level = Feature("", log=self._problem.models[source].signal_is_positive, source=source)
        features = [level._replace(name=f"prediction[{source}]")]
        features += [gain_feature(source), count_feature(source)]
        if self.shows_average:
            features.append(level._replace(name=f"average[{source}]"))
        return features
