"""Gamma readings of a rate with a gamma prior.

The posterior is Gamma(shape, rate). A reading of shape s adds s to the shape, and divides the rate
by a Beta(shape, s) variable. Past a known rate, the boundary, stopping is surely best; the grid
lies in the depth, log(boundary / rate), and is densest near 0. Shapes are counted in levels.
"""

import math
from fractions import Fraction

import numpy as np
from numpy.polynomial import legendre
from scipy import special, stats

from active_env.arrays import Floats, Ints, Singles, Tables
from active_env.beliefs.gamma import GammaBelief
from active_env.engine.state import State
from active_env.problem import Problem
from active_env.solvers import cubic
from active_env.solvers.base import Solution, Unsolvable, too_large

MAX_ENTRIES = 60_000_000
_MAX_STEPS = 200_000  # levels × sources
_NEGLIGIBLE = 1e-7
_POINTS, _FEWEST_POINTS = 128, 48
_NODES, _WEIGHTS = legendre.leggauss(20)


class GammaSolution(Solution):
    method = "backward induction over the posterior's shape and a grid of its rate"
    fits = staticmethod(GammaBelief.fits)

    def __init__(self, problem: Problem) -> None:
        super().__init__(problem)
        mean, variance = problem.prior.mean[0], problem.prior.covariance[0, 0]
        self._shape, self._rate = mean**2 / variance, mean / variance
        self._added = problem.parameters(np.array([[mean]]))[::3, 0]
        self._prices = problem.price_table[0]
        ratios = [Fraction(x).limit_denominator(12) for x in self._added / self._added.min()]
        self._unit = self._added.min() / math.lcm(*(ratio.denominator for ratio in ratios))
        self._steps = np.rint(self._added / self._unit).astype(np.int64)
        if problem.once.any() or not np.allclose(self._steps * self._unit, self._added, 1e-9, 0):
            raise Unsolvable(
                f"{problem} has gamma sources that are read once, or whose shapes are in no simple "
                "ratio: the solver needs repeatable ones, with shapes such as 1, 1.5 and 4"
            )
        if problem.beta and np.ptp(self._prices):
            raise Unsolvable(f"{problem} has gamma sources at different prices: use c, not beta")
        self._lay_out()

    def _lay_out(self) -> None:
        """A level has a column for each number of readings, or one if the budget never binds."""
        problem, shortest, longest = self.problem, self._steps.min(), self._steps.max()
        last = (problem.budget - 1) * longest
        if problem.c:  # how much shape can arrive before the boundary does
            share = min(self._rate / self._boundary(np.ones(1))[0], 1)
            arrivals = stats.nbinom.isf(_NEGLIGIBLE, self._shape, share) + self._added.max()
            last = int(min(last, arrivals / self._unit))
        self._unlimited = last // shortest < problem.budget - 1
        if last * problem.n_sources > _MAX_STEPS:
            raise self._too_large(last * _POINTS)
        levels = np.arange(last + 1)
        self._fewest = -(-levels // longest)
        most = np.minimum(levels // shortest, problem.budget - 1)
        columns = np.maximum(most - self._fewest + 1, 0)
        self._starts = np.append(0, (np.ones_like(levels) if self._unlimited else columns).cumsum())
        room = MAX_ENTRIES // (self._starts[-1] * problem.n_sources)
        self._points = int(np.clip(room, _FEWEST_POINTS, _POINTS))
        self.states = int(self._starts[-1]) * self._points
        if room < _FEWEST_POINTS:
            raise self._too_large(self.states)

    def _too_large(self, states: float) -> Unsolvable:
        problem, spread = self.problem, max(np.ptp(self._steps), 1e-9)
        columns = MAX_ENTRIES // (_FEWEST_POINTS * problem.n_sources)
        # A budget of B has under B² × spread / 2 columns, and B × the longest step levels.
        by_columns = math.sqrt(2 * columns / spread) - 1
        fitting = max(int(min(by_columns, _MAX_STEPS / problem.n_sources / self._steps.max())), 1)
        remedy = f"use a budget of at most {fitting}" + (", or a smaller c" if problem.c else "")
        return too_large(problem, states, remedy)

    def seconds(self) -> float:
        return self.problem.n_sources * (len(self._fewest) * 7e-4 + self.states * 5e-8)

    def _boundary(self, shape: Floats) -> Floats:
        problem, weight = self.problem, self.problem.weights[0]
        if problem.beta:
            return np.asarray(np.sqrt(weight * shape / problem.beta))
        # No gain exceeds weight·s/rate², and the rate only grows.
        rate = math.sqrt(problem.c * weight * (self._added / self._prices).max())
        return np.full(shape.shape, rate)

    def _span(self, shape: Floats) -> Floats:
        """The greatest depth, at the prior's rate."""
        return np.asarray(np.maximum(np.log(self._boundary(shape) / self._rate), 0.01))

    def _stop(self, shape: Floats, rate: Floats, readings: Ints) -> Floats:
        cost = self.problem.weights[0] * shape / rate**2
        return self.stop_values(cost, readings * self._prices[0])

    def _stop_after(self, shape: Floats, rate: Floats) -> Floats:
        """The expected cost of stopping after each source's reading; under beta, once it is met."""
        cost = self.problem.weights[0] * shape / rate**2
        return np.asarray(self.problem.c * cost * (shape + 1) / (shape + self._added + 1))

    def compute(self) -> Tables:
        rough, _ = self._induce(self._points // 2)
        value, table = self._induce(self._points)
        return {"table": table, "value": np.array(value), "error": np.array(abs(value - rough))}

    def _induce(self, points: int) -> tuple[float, Singles]:
        """J*, and each reading's value by column and by the depth below its next boundary."""
        problem, grid = self.problem, np.linspace(0, 1, points) ** 2
        table = np.empty((self._starts[-1], problem.n_sources, points), np.float32)
        for level in range(len(self._fewest) - 1, -1, -1):
            columns = table[self._starts[level] : self._starts[level + 1]]
            if len(columns):
                shape = np.full(1, self._shape + level * self._unit)
                readings = self._fewest[level] + np.arange(len(columns))
                for source, step in enumerate(self._steps):
                    moves, stopped = self._transition(shape, source, grid)
                    later = self._values(table, level + step, readings + 1, grid)
                    columns[:, source] = self._prices[source] + stopped + later @ moves.T
        start = np.zeros(1, np.int64)
        shape, rate = np.full(1, self._shape), np.full(1, self._rate)
        best = self._reading_values(table, start, start, rate).min()
        return float(min(best, self._stop(shape, rate, start)[0])), table

    def _transition(self, shape: Floats, source: int, grid: Floats) -> tuple[Floats, Floats]:
        """The chances of the next level's grid points, and the expected cost past its boundary."""
        added = self._added[source]
        span = self._span(shape + added)
        depth, share = span * grid, np.exp(-span * grid)
        # The fall in depth is −log of the Beta variable; squaring smooths its density at 0.
        least = np.minimum(-np.log1p(-special.betaincinv(added, shape, 1e-10)), depth)[:, None]
        most = -np.log(np.maximum(special.betaincinv(shape, added, 1e-10), 1e-300))
        power, roots = max(2, 1 / added), (_NODES + 1) / 2
        fall = least + (np.minimum(most, depth)[:, None] - least) * roots**power + 1e-300
        logs = (added - 1) * np.log(-np.expm1(-fall)) - shape * fall
        weights = np.exp(logs - logs.max(axis=1, keepdims=True)) * _WEIGHTS * roots ** (power - 1)
        weights *= ((1 - special.betainc(shape, added, share)) / weights.sum(axis=1))[:, None]
        places = np.sqrt(np.maximum(depth[:, None] - fall, 0) / span)
        rate = self._boundary(shape + added) * share
        stopped = self._stop_after(shape, rate[:, None])[:, source]
        return (
            cubic.matrix(places, len(grid), weights),
            stopped * special.betainc(shape + 2, added, share),
        )

    def _values(self, table: Singles, level: int, readings: Ints, grid: Floats) -> Floats:
        """The optimal values of one level's columns on its grid."""
        shape = np.full(1, self._shape + level * self._unit)
        rate = self._boundary(shape) * np.exp(-self._span(shape) * grid - 1e-12)
        values = self._stop(shape, rate, readings[:, None]) + np.zeros((len(readings), 1))
        if level < len(self._fewest):
            going = readings < self.problem.budget
            columns = table[self._column(level, readings[going])]
            for source, places in enumerate(self._places(shape, rate[:, None]).T):
                reading = columns[:, source].astype(float)
                if self.problem.beta:  # the boundary moves with the shape
                    reading = reading @ cubic.matrix(places[:, None], len(grid)).T
                values[going] = np.minimum(values[going], reading)
        return values

    def _column(self, level: Ints | int, readings: Ints) -> Ints:
        return np.asarray(
            self._starts[level] + (readings - self._fewest[level]) * (not self._unlimited)
        )

    def _places(self, shape: Floats, rate: Floats) -> Floats:
        """Where a rate lies on each source's grid; 0 past the boundary."""
        depth = np.log(self._boundary(shape + self._added) / rate)
        return np.asarray(np.sqrt(np.maximum(depth, 0) / self._span(shape + self._added)))

    def _reading_values(self, table: Singles, level: Ints, readings: Ints, rate: Floats) -> Floats:
        shape = (self._shape + level * self._unit)[:, None]
        values = self._prices + self._stop_after(shape, rate[:, None])
        places = self._places(shape, rate[:, None])
        inside = (level < len(self._fewest)) & (readings < self.problem.budget)
        rows, sources = np.nonzero((places > 0) & inside[:, None])
        first, weights = cubic.stencil(places[rows, sources], table.shape[2])
        first += (
            self._column(level[rows], readings[rows]) * table.shape[1] + sources
        ) * table.shape[2]
        around = table.take(first[:, None] + cubic.STENCIL)
        values[rows, sources] = np.einsum("nj,nj->n", around, weights)
        return np.asarray(values)

    def _action_values(self, state: State) -> Floats:
        rate = state.mean[:, 0] / state.covariance[:, 0, 0]
        level = state.counts @ self._steps
        readings = self._reading_values(self.tables["table"], level, state.n_samples, rate)
        return np.column_stack([readings, self.stop_values(state.cost, state.spent)])
