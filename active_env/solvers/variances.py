"""Two normal sources of which only the variance depends on θ.

The state is each source's count and mean square. Posteriors after a reading are integrated
exactly, and only the value of reading on is interpolated, in the two log mean squares.
"""

import functools
import math
from typing import NamedTuple

import numpy as np
from scipy import special

from active_env.arrays import Floats, Ints, Singles, Tables
from active_env.engine.state import State
from active_env.problem import Problem
from active_env.problem.likelihoods import NormalLikelihood
from active_env.solvers import cubic, histories
from active_env.solvers.base import Solution, too_large

MAX_HORIZON = 200
_BEND = 1.5  # the grid is even within about this distance of the typical log variance


class _Resolution(NamedTuple):
    horizon: int
    points: int  # of each mean square
    readings: int  # nodes of the next reading
    thetas: int


def _prior_nodes(problem: Problem, count: int) -> tuple[Floats, Floats, Floats]:
    """θ, its weights and both variances. The nodes reach far into both tails."""
    steps = np.linspace(-2.8, 2.8, count)
    levels = special.expit(2 * np.sinh(steps))
    theta = problem.prior.quantiles(levels)
    variances = problem.parameters(theta)[1::2] ** 2
    return theta[0], np.cosh(steps) * levels * (1 - levels), variances


class VarianceSolution(Solution):
    method = "backward induction over both counts and a grid of both mean squares"

    @staticmethod
    def fits(problem: Problem) -> bool:
        if problem.prior.size > 1 or problem.n_sources != 2 or problem.once.any():
            return False
        if not all(
            isinstance(m, NormalLikelihood) and m.signal_is_positive for m in problem.likelihoods
        ):
            return False
        variances = problem.parameters(problem.probes)[1::2] ** 2
        return bool((variances.max(axis=1) < 20 * np.median(variances, axis=1)).all())

    def __init__(self, problem: Problem) -> None:
        super().__init__(problem)
        self._prices = problem.price_table[0]
        theta, weights, variances = _prior_nodes(problem, 129)
        self._centre, self._largest = np.log(np.median(variances, axis=1)), variances.max(axis=1)
        ends = np.column_stack([self._centre - 14, np.log(25 * self._largest)])
        self._ends = np.arcsinh((ends - self._centre[:, None]) / _BEND)
        # How many readings the hardest θ needs, were each to add its Fisher information.
        bulk = weights > 1e-3 * weights.max()
        information = np.gradient(np.log(variances[:, bulk]), theta[bulk], axis=1) ** 2 / 2
        information += 1e-100
        if problem.beta:
            needed = problem.weights[0] / problem.beta / information.max(axis=0).min()
        else:
            worth = (information / self._prices[:, None]).max(axis=0).min()
            needed = math.sqrt(problem.c * problem.weights[0] / worth) / self._prices.min()
        horizon = math.ceil(min(1.5 * needed + 10, problem.budget))
        self._fine = _Resolution(horizon, points=48, readings=16, thetas=96)
        self.states = horizon * (horizon + 1) // 2 * self._fine.points**2
        if horizon > MAX_HORIZON:
            easier = "larger beta" if problem.beta else "smaller c"
            remedy = f"use a budget of at most {MAX_HORIZON}, or a {easier}"
            raise too_large(problem, self.states, remedy)

    def seconds(self) -> float:
        return self.states * 1.5e-6

    def compute(self) -> Tables:
        horizon = self._fine.horizon
        shorter = horizon if horizon == self.problem.budget else horizon * 4 // 5
        rough, _ = self._induce(_Resolution(shorter, points=32, readings=12, thetas=64))
        value, table = self._induce(self._fine)
        return {"table": table, "value": np.array(value), "error": np.array(abs(value - rough))}

    def _place(self, source: int, mean_square: Floats) -> Floats:
        low, high = self._ends[source]
        bent = np.arcsinh((np.log(mean_square + 1e-300) - self._centre[source]) / _BEND)
        return np.asarray((bent - low) / (high - low))

    def _beyond(
        self, cost: Floats, precision: Floats, readings: Ints | int, spent: Floats | float
    ) -> Floats:
        """The value past the horizon, as if every further reading added the same precision."""
        problem, price, left = self.problem, self._prices.mean(), self.problem.budget - readings
        cost, precision = np.maximum(cost, 1e-100), np.maximum(precision, 1e-100)
        if problem.beta:
            more = (1 / problem.beta - 1 / cost) / precision + 0.5
            onward = np.where(more <= left, price * np.maximum(more, 1), np.inf)
        else:
            more = (np.sqrt(problem.c * precision / price) - 1 / cost) / precision
            more = np.clip(np.rint(more), 0, left)
            onward = price * more + problem.c / (1 / cost + more * precision)
        return np.asarray(np.minimum(onward, self.stop_values(cost, spent)))

    def _readings_beyond(
        self, cost: Floats, gains: Floats, readings: Ints | int, spent: Floats | float
    ) -> Floats:
        """Both readings' values from the horizon on. The source is the first axis of `gains`."""
        cost = np.maximum(cost, 1e-100)
        after = np.clip(cost - gains, 1e-3 * cost, cost)
        precision = (1 / after - 1 / cost).max(axis=0)
        return np.array(
            [
                price + self._beyond(own, precision, readings + 1, spent + price)
                for price, own in zip(self._prices, after, strict=True)
            ]
        )

    def _induce(self, resolution: _Resolution) -> tuple[float, Singles]:
        """J*, and each reading's value, less c·C, by both counts and both mean squares."""
        problem, horizon, points = self.problem, resolution.horizon, resolution.points
        grid = _Grid(self, resolution)
        table = np.empty((horizon * (horizon + 1) // 2, points, points, 2), np.float32)
        onward: list[Floats] = []  # the best reading's entry at the next total, by the first count
        for total in range(horizon, -1, -1):
            later, onward = onward, []
            for first in range(total + 1 if total < problem.budget else 0):
                counts = first, total - first
                spent, cost = float(self._prices @ counts), grid.cost(counts)
                if total == horizon:
                    gains = np.array([cost - grid.expect(counts, k, None) for k in range(2)])
                    values = self._readings_beyond(cost, gains, total, spent)
                else:
                    values = np.array(
                        [
                            price
                            + grid.expect(
                                counts, k, (later[first + 1 - k] if later else None, spent + price)
                            )
                            for k, price in enumerate(self._prices)
                        ]
                    )
                values -= problem.c * cost
                onward.append(values.min(axis=0))
                if total < horizon:
                    table[total * (total + 1) // 2 + first] = values.transpose(1, 2, 0)
        stop = self.stop_values(cost[0, 0], 0.0)
        return float(min(onward[0][0, 0] + problem.c * cost[0, 0], stop)), table

    def _action_values(self, state: State) -> Floats:
        problem, table = self.problem, self.tables["table"]
        means = np.array([likelihood.typical[0] for likelihood in problem.likelihoods])
        points, sums = table.shape[1], histories.sums_of_squares(state, means)
        (down, down_weights), (across, across_weights) = (
            cubic.stencil(self._place(k, sums[k] / np.maximum(state.counts[:, k], 1)), points)
            for k in range(2)
        )
        total = state.n_samples
        pair = np.minimum(total * (total + 1) // 2 + state.counts[:, 0], len(table) - 1)
        corner = (pair * points + down) * points + across
        square = (cubic.STENCIL[:, None] * points + cubic.STENCIL).ravel()
        around = table.reshape(-1, 2).take(corner[:, None] + square, axis=0)
        weights = (down_weights[:, :, None] * across_weights[:, None]).reshape(-1, 1, 16)
        values = (weights @ around)[:, 0] + problem.c * state.cost[:, None]
        if (far := total >= self._fine.horizon).any():
            gains = state.subset(far).gain.T
            values[far] = self._readings_beyond(
                state.cost[far], gains, total[far], state.spent[far]
            ).T
        return np.column_stack([values, self.stop_values(state.cost, state.spent)])


class _Grid:
    """The posteriors at every pair of mean squares, and after one more reading."""

    def __init__(self, solution: VarianceSolution, resolution: _Resolution) -> None:
        self._solution, self._resolution, problem = solution, resolution, solution.problem
        theta, weights, self._variances = _prior_nodes(problem, resolution.thetas)
        theta = (theta - problem.prior.mean[0]) * math.sqrt(problem.weights[0])
        self._powers = (weights * theta ** np.arange(3)[:, None])[:, None]
        bent = np.linspace(solution._ends[:, 0], solution._ends[:, 1], resolution.points, axis=1)
        self._mean_squares = np.exp(solution._centre[:, None] + _BEND * np.sinh(bent))
        self._now = functools.cache(self._likelihood_now)
        self._next = functools.cache(self._likelihood_next)

    def _likelihood(self, source: int, count: int, sums: Floats) -> tuple[Floats, Floats]:
        variance = self._variances[source]
        logs = -0.5 * (count * np.log(variance) + sums[..., None] / variance)
        top = logs.max(axis=-1)
        return np.exp(np.maximum(logs - top[..., None], -320)), top

    def _likelihood_now(self, source: int, count: int) -> Floats:
        return self._likelihood(source, count, count * self._mean_squares[source])[0]

    def _likelihood_next(self, source: int, count: int) -> tuple[Floats, Floats, Floats]:
        """After one more reading, by its node and the mean square before it.

        Gives the likelihood of θ over its peak, the factor that makes its integral proportional to
        the node's chance, and the matrix that interpolates a table at the new mean square.
        """
        solution, mean_square = self._solution, self._mean_squares[source]
        largest = solution._largest[source]
        # Early readings have the widest range, and weigh most in J*.
        nodes = self._resolution.readings * (3 if count < 3 else 1)
        scale = np.sqrt(
            np.minimum(mean_square, largest / 2)
            if count
            else np.full(len(mean_square), 1e-3 * largest)
        )
        # Nodes are even in small readings, and even in the logarithm of large ones.
        reach = np.arcsinh(5.5 * math.sqrt(largest) / scale)
        steps = (np.arange(nodes)[:, None] + 0.5) / nodes * reach
        sums = count * mean_square + (scale * np.sinh(steps)) ** 2
        likelihood, top = self._likelihood(source, count + 1, sums)
        weights = np.cosh(steps) * np.exp(np.maximum(top - top.max(axis=0), -40))
        places = solution._place(source, sums / (count + 1)).reshape(-1, 1)
        return (
            likelihood.reshape(sums.size, -1),
            weights[..., None],
            cubic.matrix(places, len(mean_square)),
        )

    def _posteriors(self, own: Floats, other: Floats) -> tuple[Floats, Floats]:
        mass, first, second = own @ (other * self._powers).transpose(0, 2, 1)
        return mass, np.maximum(second / mass - (first / mass) ** 2, 1e-100)

    def cost(self, counts: tuple[int, int]) -> Floats:
        return self._posteriors(self._now(0, counts[0]), self._now(1, counts[1]))[1]

    def expect(
        self, counts: tuple[int, int], source: int, then: tuple[Floats | None, float] | None
    ) -> Floats:
        """The expected value after a reading, given the next entries and the prices paid by then.

        Without those, it is the expected cost.
        """
        problem, points = self._solution.problem, self._resolution.points
        likelihood, weights, interpolation = self._next(source, counts[source])
        mass, cost = self._posteriors(likelihood, self._now(1 - source, counts[1 - source]))
        values = cost.reshape(-1, points, points)
        chances = mass.reshape(values.shape) * weights
        if then is not None:
            entries, spent = then
            reading: Floats | float = np.inf
            if entries is not None:
                reading = (interpolation @ (entries.T if source else entries)).reshape(values.shape)
            if problem.beta:
                # A node that straddles beta counts in part, or the jump there would be noise.
                excess = np.log(values / problem.beta)
                missed = np.clip(0.5 + excess / (np.abs(np.gradient(excess, axis=0)) + 1e-12), 0, 1)
                values = missed * np.minimum(reading, problem.failure_cost - spent)
            else:
                values = problem.c * values + np.minimum(reading, 0)
        expected = np.einsum("qij,qij->ij", chances, values) / chances.sum(axis=0)
        return np.asarray(expected.T if source else expected)
