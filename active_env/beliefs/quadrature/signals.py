"""What each source's reading is expected to be at each node, tabulated for dot products.

With finite outcomes, the signals are the outcomes' chances. Otherwise they are the first two
moments of one statistic of the reading, or only the first where the noise is the same for all θ.
"""

from typing import NamedTuple

import numpy as np

from active_env._compiled import Ref, inlined, kernel
from active_env._compiled.lanes import (
    WIDTH,
    double,
    load,
    maximum,
    minimum,
    padded,
    sqrt,
    store_down,
    total,
    where_positive,
)
from active_env.arrays import Floats, Ints, Singles
from active_env.beliefs.quadrature.batches import Batch
from active_env.beliefs.quadrature.rule import Rule, make_rule
from active_env.problem import Problem
from active_env.problem.likelihoods import FiniteLikelihood, NormalLikelihood
from active_env.problem.likelihoods.laws import SHIFT

_FEW_SOURCES = 8
CHANCE, MEAN, SQUARE = range(3)  # what a column holds
ROUGHEST = 64.0


class Columns(NamedTuple):
    """By column. A mean is tabulated as (mean − origin) × per_unit."""

    rule: Rule
    source: Ints
    kind: Ints
    origin: Floats
    per_unit: Floats


class Signals:
    """Chooses each source's signals, scaled by what the prior predicts."""

    def __init__(self, problem: Problem) -> None:
        self._problem = problem
        self.is_finite = np.array(
            [isinstance(likelihood, FiniteLikelihood) for likelihood in problem.likelihoods]
        )
        self.is_squared = np.array(
            [
                isinstance(likelihood, NormalLikelihood) and likelihood.signal_is_positive
                for likelihood in problem.likelihoods
            ]
        )
        self.origin, self.unit = np.zeros(problem.n_sources), np.ones(problem.n_sources)
        for source in np.flatnonzero(~self.is_finite):
            likelihood = problem.likelihoods[source]
            centre, variance = likelihood.signal(likelihood.parameters(problem.probes[:, :128]))
            low, middle, high = np.quantile(centre, [0.16, 0.5, 0.84])
            if likelihood.signal_is_positive:
                self.unit[source] = middle
                self.origin[source] = likelihood.typical[0] if self.is_squared[source] else 0
            else:
                self.unit[source] = np.sqrt((high - low) ** 2 / 4 + np.median(variance)) or 1
                self.origin[source] = middle
        self.has_totals = not self.is_finite.all() and problem.n_sources <= _FEW_SOURCES
        columns = np.array([(k, *one) for k in range(problem.n_sources) for one in self._layout(k)])
        sources, kinds = columns.T[:2].astype(np.int64)
        self.first_column = sources.searchsorted(np.arange(problem.n_sources + 1))
        self.recipe = np.zeros((5, padded(len(columns))), np.float32)
        self.recipe[:, : len(columns)] = columns.T[2:]
        origin, rule = np.where(self.is_squared, 0, self.origin), make_rule(problem.prior.size)
        self._columns = Ref(Columns(rule, sources, kinds, origin[sources], 1 / self.unit[sources]))

    def _layout(self, source: int) -> list[tuple[float, ...]]:
        """A source's columns: each one's kind, and then its `Predictions.recipe`."""
        likelihood = self._problem.likelihoods[source]
        if likelihood.code == SHIFT:
            noise = (likelihood.typical[1] / self.unit[source]) ** 2
            return [(MEAN, 0, 1, 0, 1, max(noise, 1e-30))]
        if not isinstance(likelihood, FiniteLikelihood):
            return [(MEAN, 0, 1, 1, 1, 0), (SQUARE, 0, 0, 0, 0, 0)]
        if len(likelihood.outcomes) == 2:  # one chance tells the other
            return [(CHANCE, 1, 1, 0, 1, 0)]
        return [(CHANCE, 1, 0, 0, outcome, 0) for outcome in range(len(likelihood.outcomes))]

    def new_tables(self) -> tuple[Singles, Singles]:
        """For one tile: the signals, by lane × block of columns × node × column, and the roughness.

        That is two numbers for each source, in units of its noise: the mean step of its signal
        from node to node, and the square of the part that zigzags.
        """
        lanes, blocks = len(self._columns.fields[0].weight) // WIDTH, self.recipe.shape[1] // WIDTH
        shapes = (1, lanes, blocks, WIDTH, WIDTH), (1, 2, padded(self._problem.n_sources))
        return np.zeros(shapes[0], np.float32), np.zeros(shapes[1], np.float32)

    def fill(
        self,
        parameters: list[tuple[Batch, Floats]],
        log_prior: Floats,
        places: Ints,
        *tables: Singles,
    ) -> None:
        """Write both tables at these places, from each batch's parameters at the tiles' nodes."""
        moments = np.empty((2, self.first_column[-1], log_prior.size + WIDTH))
        moments[..., -WIDTH:] = 0  # differences are taken a little past the last node
        with np.errstate(all="ignore"):
            for (sources, likelihood, _), values in parameters:
                first, end = self.first_column[sources[0] : sources[0] + 2]
                if self.is_finite[sources[0]]:
                    own = moments[:, first:end, :-WIDTH]
                    own[0], own[1] = values[first - end :], 0.1
                    continue
                columns = np.add.outer(np.arange(end - first), self.first_column[sources])
                for own, moment in zip(moments, likelihood.signal(values), strict=True):
                    own[columns, :-WIDTH] = moment.reshape(len(sources), -1)
        weights = np.exp(log_prior - log_prior.max(axis=1, keepdims=True))
        weights *= self._columns.fields[0].weight
        _fill(self._columns, moments, weights / weights.sum(axis=1, keepdims=True), places, *tables)  # type: ignore[arg-type]


@kernel
def _fill(
    columns: Columns,
    moments: Floats,
    weights: Floats,
    places: Ints,
    signals: Singles,
    roughness: Singles,
) -> None:
    nodes = weights.shape[1]
    for tile, place in enumerate(places):
        roughness[place] = 0
        for column, kind in enumerate(columns.kind):
            per_unit, source = columns.per_unit[column], columns.source[column]
            for node in range(0, nodes, WIDTH):
                value = load(moments, (0, column, tile * nodes + node)) - columns.origin[column]
                value = value * per_unit
                if kind == SQUARE:
                    variance = load(moments, (1, column, tile * nodes + node))
                    value = value * value + variance * (per_unit * per_unit)
                elif kind == CHANCE:  # tinier ones slow the arithmetic down
                    value = where_positive(value - 1e-20, value, 0.0)
                block = signals[place, node // WIDTH, column // WIDTH]
                store_down(block, (0, column % WIDTH), maximum(minimum(value, 1e18), -1e18))
            for axis in range(len(columns.rule.stride) if kind != SQUARE else 0):
                step, zigzag = _roughness(columns.rule, moments, column, weights, tile, axis)
                roughness[place, 0, source] = max(
                    roughness[place, 0, source], step * (kind == MEAN)
                )
                roughness[place, 1, source] = max(roughness[place, 1, source], zigzag)


@inlined
def _roughness(
    rule: Rule, moments: Floats, column: int, weights: Floats, tile: int, axis: int
) -> tuple[float, float]:
    steps = zigzags = double(0.0)
    stride = rule.stride[axis]
    for node in range(0, weights.shape[1], WIDTH):
        at, weight = tile * weights.shape[1] + node, load(weights, (tile, node))
        left, right = load(moments, (0, column, at)), load(moments, (0, column, at + stride))
        noise, next_noise = load(moments, (1, column, at)), load(moments, (1, column, at + stride))
        per_noise, rise = 2.0 / (noise + next_noise), right - left
        widening = (next_noise - noise) * per_noise
        step = minimum(sqrt(rise * rise * per_noise + widening * widening * 1.5), ROUGHEST)
        turn = rise * (right - load(moments, (0, column, at + 2 * stride))) * per_noise
        turn = minimum(maximum(turn, 0.0), ROUGHEST)
        to_go = (rule.order - 1.0) - load(rule.position, (axis, node))
        steps += where_positive(to_go, step * weight, 0.0)
        zigzags += where_positive(to_go - 1.0, turn * weight, 0.0)
    return total(steps), total(zigzags)
