"""Beta arms fused with the aim Best.

With F the arms' distribution functions, C = ∫ F_best (1 − Π F_others) dx. Each F is kept at
Gauss–Legendre nodes, where a reading changes it by one term: with T = xᵃ(1−x)ᵇ / B(a, b), a yes
takes T/a from it and a no adds T/b.
"""

import functools
import math
from typing import NamedTuple

import numpy as np
from scipy import special

from active_env import checks
from active_env._compiled import Ref, compiled_methods, inlined, kernel, outlined
from active_env._compiled.lanes import (
    WIDTH,
    Lanes,
    aligned_zeros,
    double,
    load,
    maximum,
    padded,
    store,
    total,
    where_positive,
)
from active_env.arrays import Floats, Ints, Singles
from active_env.beliefs.base import Belief
from active_env.beliefs.beta import BetaBelief, Betas
from active_env.beliefs.copies import repeat_rows
from active_env.beliefs.ledger import Ledger
from active_env.beliefs.moments import Moments
from active_env.engine.features import (
    Feature,
    Observations,
    count_feature,
    gain_feature,
    moment_features,
    raw_gain,
)
from active_env.engine.kernels.base import Kernel
from active_env.problem.aims.best import Best

_MOST_NODES = 8192
# A term stops falling here, and is found anew so often that it cannot rise far from there.
_LEAST_TERM, _ANEW_EVERY = 1e-200, 16
_legendre = functools.cache(special.roots_sh_legendre)


@compiled_methods
class TabulatedBetas(NamedTuple):
    betas: Betas
    nodes: Floats  # 1 − x, x, and the weights
    prior_tables: Floats
    tables: Floats  # row × arm × (F, T) × node

    def restart(self, row: int) -> None:
        self.betas.restart(row)
        for arm in range(len(self.prior_tables)):
            for node in range(0, self.nodes.shape[1], WIDTH):
                store(self.tables, (row, arm, 0, node), load(self.prior_tables, (arm, 0, node)))
                store(self.tables, (row, arm, 1, node), load(self.prior_tables, (arm, 1, node)))

    def add(self, row: int, source: int, reading: float) -> None:
        arm, outcome, shapes = self.betas.arm[source], int(reading), self.betas.shapes
        both, per_own = shapes[row, arm, 0] + shapes[row, arm, 1], 1 / shapes[row, arm, outcome]
        for node in range(0, self.nodes.shape[1], WIDTH):
            term = load(self.tables, (row, arm, 1, node)) * per_own
            below = load(self.tables, (row, arm, 0, node)) + term * (1 - 2 * reading)
            store(self.tables, (row, arm, 0, node), below)
            term = term * load(self.nodes, (outcome, node)) * both
            store(self.tables, (row, arm, 1, node), maximum(term, _LEAST_TERM))
        self.betas.add(row, source, reading)
        if both > 100 and int(both) % _ANEW_EVERY == 0:
            _set_terms(self, row, arm)

    def refresh(self, rows: Ints) -> bool:
        return True


@outlined
def _set_terms(belief: TabulatedBetas, row: int, arm: int) -> None:
    no, yes = belief.betas.shapes[row, arm, 0], belief.betas.shapes[row, arm, 1]
    constant = math.lgamma(no + yes) - math.lgamma(no) - math.lgamma(yes)
    for node in range(belief.nodes.shape[1]):
        term = no * math.log(belief.nodes[0, node]) + yes * math.log(belief.nodes[1, node])
        belief.tables[row, arm, 1, node] = max(math.exp(term + constant), _LEAST_TERM)


@compiled_methods
class CompiledBest(NamedTuple):
    moments: Moments
    cost: Floats

    def loss(self, row: int, theta: Floats, parameters: Floats) -> Lanes:
        highest = chosen = leading = double(-np.inf)
        for part in range(len(self.moments.parts)):
            mean, value = load(self.moments.mean, (part, row)), load(theta, (part, row))
            chosen = where_positive(mean - leading, value, chosen)
            highest, leading = maximum(value, highest), maximum(mean, leading)
        return highest - chosen


@compiled_methods
class BestArrays(NamedTuple):
    belief: TabulatedBetas
    aim: CompiledBest
    ledger: Ledger
    per_prior_sd: Floats

    def update(self, rows: Ints, observations: Observations, observe: bool) -> bool:
        nodes, tables = self.belief.nodes, self.belief.tables
        for row in rows:
            (first, second), cost = _leaders(self.aim.moments, row), double(0.0)
            for node in range(0, nodes.shape[1], WIDTH):
                others = double(1.0)
                for arm in range(tables.shape[1]):
                    if arm != first:
                        others = others * load(tables, (row, arm, 0, node))
                cost += (
                    load(tables, (row, first, 0, node)) * (1.0 - others) * load(nodes, (2, node))
                )
            self.aim.cost[row] = max(total(cost), 0.0)
            if observe:
                _show_moments(self, row, observations.raw)
            if observe and observations.summary:
                _show_sources(self, row, first, second, observations.raw)
        return True


@inlined
def _leaders(moments: Moments, row: int) -> tuple[int, int]:
    """The arms of the highest mean and of the next."""
    first, second, highest, runner_up = 0, 0, -1.0, -1.0
    for arm in range(len(moments.parts)):
        mean = moments.mean[arm, row]
        second = first if mean > highest else arm if mean > runner_up else second
        first = arm if mean > highest else first
        highest, runner_up = max(highest, mean), max(runner_up, min(highest, mean))
    return first, second


@inlined
def _gain(betas: Betas, row: int, arm: int, rival: int) -> float:
    """Only a no can cost a leader its place, and only a yes can win another arm the lead."""
    no, yes, mean = betas.shapes[row, arm, 0], betas.shapes[row, arm, 1], betas.moments.mean
    is_behind = int(mean[arm, row] < mean[rival, row])
    overshoot = ((yes + is_behind) / (no + yes + 1) - mean[rival, row]) * (2 * is_behind - 1)
    chance = mean[arm, row] if is_behind else 1 - mean[arm, row]
    return float(chance * overshoot if overshoot > 1e-15 else 0.0)


@inlined
def _show_moments(arrays: BestArrays, row: int, raw: Singles) -> None:
    moments = arrays.aim.moments
    for arm in range(len(moments.parts)):
        scale = arrays.per_prior_sd[arm]
        raw[row, 2 * arm] = (moments.mean[arm, row] - moments.prior_mean[arm]) * scale
        raw[row, 2 * arm + 1] = moments.covariance[arm, arm, row] * scale * scale
    raw[row, 2 * len(moments.parts)] = arrays.ledger.n_samples[row]


@inlined
def _show_sources(arrays: BestArrays, row: int, first: int, second: int, raw: Singles) -> None:
    betas, moments, ledger = arrays.belief.betas, arrays.aim.moments, arrays.ledger
    raw[row, 2 * len(moments.parts) + 1] = ledger.n_samples[row] + 1
    raw[row, 2 * len(moments.parts) + 2] = arrays.aim.cost[row] * ledger.per_cost
    for source in range(len(betas.arm)):
        arm, at = betas.arm[source], raw.shape[1] - 4 * (len(betas.arm) - source)
        rival, variance = second if arm == first else first, moments.covariance[arm, arm, row]
        per_both = 1 / (variance + moments.covariance[rival, rival, row])
        gain = _gain(betas, row, arm, rival) * ledger.available[row, source]
        raw[row, at] = raw_gain(ledger, source, gain)
        raw[row, at + 1] = ledger.counts[row, source] + 1
        raw[row, at + 2] = (moments.mean[arm, row] - moments.mean[rival, row]) * math.sqrt(per_both)
        raw[row, at + 3] = 2 * variance * per_both - 1


@kernel
def _gains(betas: Betas, rows: Ints, out: Floats) -> None:
    for place in range(len(rows)):
        first, second = _leaders(betas.moments, rows[place])
        for source in range(len(betas.arm)):
            arm = betas.arm[source]
            out[place, source] = _gain(betas, rows[place], arm, second if arm == first else first)


def _n_nodes(belief: BetaBelief) -> int:
    """Enough for an error of 10⁻⁹; more where a density is no polynomial at the ends."""
    shapes = belief.arrays.prior_shapes
    count = 3.2 * math.sqrt(shapes.sum() + belief.problem.budget)
    return padded(math.ceil(count * (4 if (shapes[shapes < 2] % 1).any() else 1)))


class BetaBestKernel(Kernel):
    preference = 3
    belief: BetaBelief

    @staticmethod
    def fits(belief: Belief) -> bool:
        is_best = type(belief.problem.aim) is Best
        return is_best and isinstance(belief, BetaBelief) and _n_nodes(belief) <= _MOST_NODES

    def __init__(self, belief: BetaBelief) -> None:
        super().__init__(belief)
        (x, weights), betas = _legendre(_n_nodes(belief)), belief.arrays
        no, yes = betas.prior_shapes.T[..., None]
        terms = np.exp(yes * np.log(x) + no * np.log1p(-x) - special.betaln(yes, no))
        first = np.stack([special.betainc(yes, no, x), np.maximum(terms, _LEAST_TERM)], axis=1)
        checks.memory(belief.rows, first.nbytes, "of these posteriors")
        tables = aligned_zeros((belief.rows, *first.shape))
        self._arrays = BestArrays(
            TabulatedBetas(betas, np.array([1 - x, x, weights]), first, tables),
            CompiledBest(belief.moments, self.cost),
            self.ledger,
            1 / self.problem.prior.sd,
        )
        self._ref = Ref(betas)

    def arrays(self) -> BestArrays:
        return self._arrays

    def features(self, summary: bool) -> list[Feature] | None:
        features = moment_features(self.problem, summary)
        for k in range(self.problem.n_sources if summary else 0):
            features += [gain_feature(k), count_feature(k)]
            features += [Feature(f"{name}[{k}]", source=k) for name in Best.part_feature_names]
        return features if self.problem.allowed is None else None

    def repeat_rows(self, runs: Ints) -> None:
        super().repeat_rows(runs)
        repeat_rows(runs, self._arrays.belief.tables)

    def gain(self, rows: Ints) -> Floats:
        gains = np.empty((len(rows), self.problem.n_sources))
        _gains(self._ref, rows, gains)  # type: ignore[arg-type]
        return gains
