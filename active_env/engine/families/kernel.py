"""The kernel of a batch whose rows are on different members, each given by its tables.

It shows what a member's own kernel shows: `QuadratureKernel` or `DecisionKernel`.
"""

from typing import Any, NamedTuple

import numpy as np

from active_env._compiled import Ref, compiled_methods, inlined, kernel, outlined
from active_env._compiled.lanes import (
    WIDTH,
    Lanes,
    aligned_zeros,
    double,
    largest,
    load,
    padded,
    store,
    total,
)
from active_env.arrays import Bools, Floats, Ints, Singles
from active_env.beliefs.ledger import Ledger, new_ledger
from active_env.chance import FOR_MEMBER, FOR_THETA, random_bits, uniform
from active_env.engine.families import nodes
from active_env.engine.families.tables import (
    BETA,
    FAILURE_COST,
    PER_COST,
    PRIOR_COST,
    PRIOR_MEAN,
    PRIOR_SD,
    C,
    Store,
    Tables,
    store_of,
)
from active_env.engine.features import GAIN_FLOOR, Feature, Observations
from active_env.engine.kernels.base import new_kernel
from active_env.engine.kernels.discrete import INFORMATION_FLOOR
from active_env.engine.rules import final_payment
from active_env.problem.aims.decision import LOSS_FLOOR
from active_env.problem.family import Family
from active_env.problem.likelihoods.laws import Laws
from active_env.problem.likelihoods.variates import minus_log

# How far a row's episode is set up. A row that is APART is played outside this kernel.
READY, NEW, APART = range(3)


@compiled_methods
class RowLedger(Ledger):
    """Its `price_table` has a line for each row."""

    def price(self, row: int, source: int) -> float:
        return float(self.price_table[row, source])


@compiled_methods
class RowGoal(NamedTuple):
    """A `Goal` with the numbers of each row's member."""

    numbers: Floats  # column of `Tables.numbers` × row
    n_actions: int
    pays_prices: bool
    is_dense: bool

    def c_of(self, row: int) -> float:
        return float(self.numbers[C, row])

    def due(self, row: int, cost: Lanes, spent: Lanes) -> Lanes:
        c, beta = load(self.numbers, (C, row)), load(self.numbers, (BETA, row))
        return final_payment(cost, spent, c, beta, load(self.numbers, (FAILURE_COST, row)))


@compiled_methods
class Posteriors(NamedTuple):
    tables: Tables
    laws: Laws
    # By row:
    stage: Ints
    begun: Ints  # how many episodes it has had
    member: Ints
    mass: Floats

    def restart(self, row: int) -> None:
        self.stage[row] = NEW
        self.begun[row] += 1

    def add(self, row: int, source: int, reading: float) -> None:
        member, sums = self.member[row], double(0.0)
        cell = self.laws.first_parameter[source] + int(reading - self.laws.constant[source] + 0.5)
        for at in range(0, self.tables.size[member], WIDTH):
            mass = load(self.mass, (row, at)) * double(
                load(self.tables.chances, (member, cell, at))
            )
            store(self.mass, (row, at), mass)
            sums += mass
        per_mass = 1 / total(sums)
        for at in range(0, self.tables.size[member], WIDTH):
            store(self.mass, (row, at), load(self.mass, (row, at)) * per_mass)

    def weighted(self, row: int, statistic: int, at: int) -> Lanes:
        """Sixteen nodes' mass times a statistic."""
        values = load(self.tables.statistics, (self.member[row], statistic, at))
        return load(self.mass, (row, at)) * values


class Findings(NamedTuple):
    """By row, but for the sources' values, which are those of the row last looked ahead from."""

    ledger: RowLedger
    numbers: Floats  # see RowGoal
    truth: Floats  # θ in the prior's SDs from its mean, or its place among the values
    parameters: Floats  # the rules draw readings from them
    losses: Floats
    mean: Floats  # of θ, on the scale of `truth`; under Decision, the choice
    variance: Floats
    sources: Floats  # gain or the feature beside it × source


@inlined
def _raw_gain(found: Findings, row: int, source: int) -> float:
    gain = found.sources[0, source] * found.ledger.available[row, source]
    return float(gain * found.numbers[PER_COST, row] / found.ledger.price(row, source) + GAIN_FLOOR)


@compiled_methods
class NodeVariance(NamedTuple):
    cost: Floats
    found: Findings
    rule: Floats  # the places, weights and factors of `nodes`

    def loss(self, row: int, theta: Floats, parameters: Floats) -> Lanes:
        return load(self.found.losses, (row,))

    def draw_truth(self, belief: Posteriors, row: int, node: int) -> None:
        """θ within the node's panel, by rejection from the interpolated density."""
        tables, member, key = belief.tables, belief.member[row], self.found.ledger.key[row]
        at, number = node - node % WIDTH, 1
        density = load(tables.mass, (member, at)) / load(self.rule, (1, 0))
        while True:
            place = 2 * uniform(random_bits(key, FOR_THETA, number)) - 1
            terms = load(self.rule, (2, 0)) / (place - load(self.rule, (0, 0)))
            basis, level = terms / total(terms), uniform(random_bits(key, FOR_THETA, number + 1))
            number += 2
            if level * 2 * largest(density) < total(basis * density):
                break
        self.found.truth[row] = total(basis * load(tables.statistics, (member, 0, at)))
        for cell in range(tables.chances.shape[1]):
            chances = double(load(tables.chances, (member, cell, at)))
            self.found.parameters[row, cell] = total(basis * chances)

    def assess(self, belief: Posteriors, row: int) -> None:
        found, member, sums, squares = self.found, belief.member[row], double(0.0), double(0.0)
        for at in range(0, belief.tables.size[member], WIDTH):
            weighted = belief.weighted(row, 0, at)
            sums += weighted
            squares += weighted * load(belief.tables.statistics, (member, 0, at))
        found.mean[row] = mean = total(sums)
        found.variance[row] = total(squares) - mean * mean
        self.cost[row] = found.variance[row] * found.numbers[PRIOR_COST, row]
        found.losses[row] = (mean - found.truth[row]) ** 2 * found.numbers[PRIOR_COST, row]

    def look_ahead(self, belief: Posteriors, row: int) -> None:
        """Each source's gain and predicted outcome. Its first outcome follows from the others."""
        found, tables, member = self.found, belief.tables, belief.member[row]
        first = belief.laws.first_parameter
        for source in range(len(first) - 1):
            gain, prediction, chance_left, shift_left = 0.0, 0.0, 1.0, 0.0
            for cell in range(first[source] + 1, first[source + 1]):
                sums, moments = double(0.0), double(0.0)
                for at in range(0, tables.size[member], WIDTH):
                    chances = double(load(tables.chances, (member, cell, at)))
                    sums += load(belief.mass, (row, at)) * chances
                    moments += belief.weighted(row, 0, at) * chances
                chance = total(sums)
                shift = total(moments) - chance * found.mean[row]
                gain += shift * shift / chance
                prediction += chance * (cell - first[source])
                chance_left, shift_left = chance_left - chance, shift_left - shift
            gain += shift_left * shift_left / max(chance_left, 1e-7)
            found.sources[0, source] = gain * found.numbers[PRIOR_COST, row]
            found.sources[1, source] = prediction

    def show(self, belief: Posteriors, row: int, raw: Singles, summary: bool) -> None:
        found, ledger = self.found, self.found.ledger
        raw[row, 0], raw[row, 1] = found.mean[row], found.variance[row]
        raw[row, 2] = ledger.n_samples[row]
        if summary:
            raw[row, 3] = ledger.n_samples[row] + 1
            raw[row, 4] = self.cost[row] * found.numbers[PER_COST, row]
            for source in range(len(ledger.once)):
                raw[row, 5 + 3 * source] = found.sources[1, source]
                raw[row, 6 + 3 * source] = _raw_gain(found, row, source)
                raw[row, 7 + 3 * source] = ledger.counts[row, source] + 1


@compiled_methods
class NodeDecision(NamedTuple):
    cost: Floats
    found: Findings
    n_values: int
    expected: Floats  # each choice's loss, in the row last assessed

    def loss(self, row: int, theta: Floats, parameters: Floats) -> Lanes:
        return load(self.found.losses, (row,))

    def draw_truth(self, belief: Posteriors, row: int, node: int) -> None:
        self.found.truth[row] = node
        for cell in range(belief.tables.chances.shape[1]):
            self.found.parameters[row, cell] = belief.tables.chances[belief.member[row], cell, node]

    def assess(self, belief: Posteriors, row: int) -> None:
        found, least, best = self.found, np.inf, 0
        for choice in range(len(self.expected)):
            sums = double(0.0)
            for at in range(0, self.n_values, WIDTH):
                sums += belief.weighted(row, choice, at)
            self.expected[choice] = loss = total(sums)
            if loss * (1 + 1e-9) < least:
                least, best = loss, choice
        self.cost[row], found.mean[row] = least, best
        found.losses[row] = belief.tables.statistics[
            belief.member[row], best, int(found.truth[row])
        ]

    def look_ahead(self, belief: Posteriors, row: int) -> None:
        """Each source's gain, which is what changing the choice saves, and its information."""
        found, tables, member = self.found, belief.tables, belief.member[row]
        first, best = belief.laws.first_parameter, int(found.mean[row])
        for source in range(len(first) - 1):
            gain, sums = 0.0, double(0.0)
            for at in range(0, self.n_values, WIDTH):
                entropies = double(load(tables.entropies, (member, source, at)))
                sums += load(belief.mass, (row, at)) * entropies
            information = -total(sums)
            for cell in range(first[source], first[source + 1]):
                least, kept = np.inf, 0.0
                for choice in range(len(self.expected)):
                    sums = double(0.0)
                    for at in range(0, self.n_values, WIDTH):
                        chances = double(load(tables.chances, (member, cell, at)))
                        sums += belief.weighted(row, choice, at) * chances
                    loss = total(sums)
                    least, kept = min(least, loss), loss if choice == best else kept
                gain += (kept - least) * (kept > least * (1 + 1e-9))
                sums = double(0.0)
                for at in range(0, self.n_values, WIDTH):
                    chances = double(load(tables.chances, (member, cell, at)))
                    sums += load(belief.mass, (row, at)) * chances
                information += total(sums) * minus_log(total(sums))
            found.sources[0, source], found.sources[1, source] = gain, max(information, 0.0)

    def show(self, belief: Posteriors, row: int, raw: Singles, summary: bool) -> None:
        found, ledger, column = self.found, self.found.ledger, 2 * self.n_values
        for value in range(self.n_values):
            raw[row, value] = raw[row, self.n_values + value] = belief.mass[row, value]
        raw[row, column], per_cost = ledger.n_samples[row], found.numbers[PER_COST, row]
        if not summary:
            return
        raw[row, column + 1] = ledger.n_samples[row] + 1
        raw[row, column + 2] = self.cost[row] * per_cost
        for choice in range(len(self.expected)):
            raw[row, column + 3 + choice] = self.expected[choice] * per_cost + LOSS_FLOOR
        for source in range(len(ledger.once)):
            at = column + 3 + len(self.expected) + 3 * source
            per_price = ledger.available[row, source] / ledger.price(row, source)
            raw[row, at] = _raw_gain(found, row, source)
            raw[row, at + 1] = found.sources[1, source] * per_price + INFORMATION_FLOOR
            raw[row, at + 2] = ledger.counts[row, source] + 1


@compiled_methods
class FamilyArrays(NamedTuple):
    belief: Posteriors
    aim: NodeVariance | NodeDecision
    shown: Singles  # the whole observations, which begin with the context

    def update(self, rows: Ints, observations: Observations, observe: bool) -> bool:
        belief, complete = self.belief, True
        for row in rows:
            if belief.stage[row] == NEW:
                _begin(self, row)
                complete &= belief.stage[row] == READY
        for row in rows:
            if complete and belief.stage[row] == READY:
                self.aim.assess(belief, row)
                if observe and observations.summary:
                    self.aim.look_ahead(belief, row)
                if observe:
                    self.aim.show(belief, row, observations.raw, observations.summary)
        return complete


@outlined
def _begin(arrays: FamilyArrays, row: int) -> None:
    """Draw the row's member and, if that has its tables, θ."""
    belief, tables, found = arrays.belief, arrays.belief.tables, arrays.aim.found
    key = found.ledger.key[row]
    belief.member[row] = member = int(uniform(random_bits(key, FOR_MEMBER, 0)) * len(tables.size))
    if tables.size[member] <= 0:
        return
    belief.stage[row], level, panel = READY, uniform(random_bits(key, FOR_THETA, 0)), 0
    for column in range(len(found.numbers)):
        found.numbers[column, row] = tables.numbers[member, column]
    for source in range(tables.prices.shape[1]):
        found.ledger.price_table[row, source] = tables.prices[member, source]
    for column in range(tables.context.shape[1]):
        arrays.shown[row, column] = tables.context[member, column]
    left = level
    for at in range(0, tables.size[member], WIDTH):
        mass = load(tables.mass, (member, at))
        store(belief.mass, (row, at), mass)
        if left > 0 and total(mass) > 0:
            panel, level, left = at, left, left - total(mass)
    node = panel
    for at in range(panel, panel + WIDTH):
        if level > 0 and tables.mass[member, at] > 0:
            node, level = at, level - tables.mass[member, at]
    arrays.aim.draw_truth(belief, row, node)


@kernel
def _all_gains(arrays: FamilyArrays, rows: Ints, out: Floats) -> None:
    for place in range(len(rows)):
        if arrays.belief.stage[rows[place]] == READY:
            arrays.aim.look_ahead(arrays.belief, rows[place])
            for source in range(out.shape[1]):
                out[place, source] = arrays.aim.found.sources[0, source]


class FamilyKernel:
    """It stands for the kernel and its belief, as far as `Episodes` and `FamilyState` need them."""

    cheap_fields = ()

    def __init__(self, family: Family, rows: int, played: tuple[int, str, bool]) -> None:
        self.problem = first = family.typical
        self.belief, self._family, self._played = self, family, played
        own, size = new_kernel(first, 1), padded(rows)
        self._features = {summary: own.features(summary) for summary in (False, True)}
        prices = np.ones((rows, first.n_sources))
        self.ledger = RowLedger(*new_ledger(first, rows)._replace(price_table=prices))
        self.stage, self.begun, self.member = (np.zeros(rows, np.int64) for _ in range(3))
        self.mass = aligned_zeros((rows, self.store.tables.mass.shape[1]))
        self.cost, self.stage[:] = np.zeros(size), APART
        self.found = Findings(
            self.ledger,
            numbers=np.zeros((self.store.tables.numbers.shape[1], size)),
            truth=np.zeros(size),
            parameters=np.zeros((size, first.laws.first_parameter[-1])),
            losses=np.zeros(size),
            mean=np.zeros(size),
            variance=np.zeros(size),
            sources=np.zeros((2, first.n_sources)),
        )
        self.shown = np.zeros((0, 0), np.float32)  # the engine gives it
        self.set_apart: list[int] = []  # rows that have begun on a member without tables
        self.has_set_apart = False
        self.known_fields = ("probability",) if self.store.is_decision else ("mean", "sd")

    @property
    def store(self) -> Store:
        """It is looked up, so that a copy of the kernel shares it and a pickle leaves it out."""
        return store_of(self._family, *self._played)

    def arrays(self) -> Any:
        store, first = self.store, self.problem
        store.build(self.member[self.stage == READY])  # in a process that has only unpickled it
        belief = Posteriors(
            store.tables, first.laws, self.stage, self.begun, self.member, self.mass
        )
        aim: NodeVariance | NodeDecision
        if store.is_decision:
            choices = np.zeros(store.tables.statistics.shape[1])
            aim = NodeDecision(self.cost, self.found, first.probes.shape[1], choices)
        else:
            rule = np.array([nodes.PLACES, nodes.WEIGHTS, nodes.FACTORS])
            aim = NodeVariance(self.cost, self.found, rule)
        return FamilyArrays(belief, aim, self.shown)

    def features(self, summary: bool) -> list[Feature] | None:
        return self._features[summary]

    def prepare(self, start_first_row: object) -> None:
        return

    def assist(self, rows: Ints, theta: Floats, needs_loss: Bools) -> None:
        rows = rows[self.stage[rows] == NEW]
        self.store.build(self.member[rows])
        rows = rows[self.store.tables.size[self.member[rows]] < 0]
        self.stage[rows] = APART
        self.set_apart += rows.tolist()
        self.has_set_apart |= bool(len(rows))

    def gain(self, rows: Ints) -> Floats:
        gains = np.zeros((len(rows), self.problem.n_sources))
        _all_gains(Ref(self.arrays()), rows, gains)  # type: ignore[arg-type]
        return gains

    def mean(self, rows: Ints) -> Floats:
        numbers = self.found.numbers[:, rows, None]
        return np.asarray(numbers[PRIOR_MEAN] + numbers[PRIOR_SD] * self.found.mean[rows, None])

    def variance(self, rows: Ints) -> Floats:
        return np.asarray(self.found.numbers[PRIOR_SD, rows] ** 2 * self.found.variance[rows])[
            :, None
        ]

    def probability(self, rows: Ints) -> Floats:
        return self.mass[rows, : self.problem.probes.shape[1]]
