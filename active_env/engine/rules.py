"""The rules of an episode, compiled, over a batch. Every interface runs through `advance`."""

from typing import Any, NamedTuple

import numpy as np

from active_env._compiled import compiled_methods, inlined, kernel, outlined
from active_env._compiled.lanes import WIDTH, load, store, where_positive
from active_env.arrays import Bools, Floats, Ints, Keys
from active_env.beliefs.ledger import Ledger
from active_env.chance import random_bits
from active_env.engine.features import Observations
from active_env.engine.kernels.base import CompiledKernel
from active_env.problem import Problem
from active_env.problem.likelihoods.laws import Laws

# Commands. The first three go on to UPDATE. The last three are flags to add to any.
START, ACT_OR_START, ACT, UPDATE = range(4)
OBSERVE, SCIPY_HAS_DRAWN, PYTHON_HAS_OBSERVED = 4, 8, 16
# Answers. The last two are continued with UPDATE. After the other refusals, nothing has changed.
DONE, BAD_ACTION, ALREADY_OVER, NEEDS_EPISODES, NEEDS_SCIPY = range(5)
NEEDS_ASSISTANCE, NEEDS_OBSERVER = 5, 6
# The first axis of `Batch.report`.
REWARD, POSTERIOR_COST, TOTAL_COST, LOSS = range(4)


class Queue(NamedTuple):
    """Episodes drawn ahead by Python, which alone can call the user's functions.

    They come from one stream for all rows, or from one for each.
    """

    cursor: Ints  # by stream: its next place, and the end of its filled places
    episode: Ints
    key: Keys
    theta: Floats
    parameters: Floats


@compiled_methods
class Goal(NamedTuple):
    c: float  # 0 under beta
    beta: float  # ∞ under c
    failure_cost: float

    def final_payment(self, cost: Any, spent: Any) -> Any:
        """What is left to pay on stopping. It takes numbers, arrays or lanes."""
        return cost * self.c + (cost > self.beta) * (self.failure_cost - spent)


def goal_of(problem: Problem) -> Goal:
    return Goal(problem.c, problem.beta or np.inf, problem.failure_cost)


class Batch(NamedTuple):
    goal: Goal
    laws: Laws
    ledger: Ledger
    kernel: CompiledKernel
    queue: Queue
    observations: Observations
    # By row, which is the last axis of `theta` and `report`:
    theta: Floats
    parameters: Floats
    over: Bools
    paid: Floats  # at the last action
    report: Floats
    # By place in the call:
    rows: Ints
    actions: Ints
    given: Floats  # a reading to learn from, or NaN to draw one


@inlined
def _any_above(actions: Ints, stop: int) -> bool:
    highest = np.uint64(0)
    for action in actions:
        highest = max(highest, np.uint64(action))  # negative ones wrap round to the top
    return bool(highest > np.uint64(stop))


@inlined
def _check(batch: Batch, count: int, order: int) -> int:
    command, cursor = order & 3, batch.queue.cursor
    if command != START and _any_above(batch.actions[:count], len(batch.ledger.once)):
        return BAD_ACTION
    if command == ACT:
        for place in range(count):
            if batch.over[batch.rows[place]]:
                return ALREADY_OVER
    elif len(cursor) > 1:
        for place in range(count):
            if cursor[batch.rows[place], 0] == cursor[batch.rows[place], 1]:
                return NEEDS_EPISODES
    elif cursor[0, 1] - cursor[0, 0] < count:
        return NEEDS_EPISODES
    if command != START and batch.laws.needs_scipy and not order & SCIPY_HAS_DRAWN:
        return NEEDS_SCIPY
    return DONE


@outlined
def _start(batch: Batch, row: int) -> None:
    queue, ledger = batch.queue, batch.ledger
    stream = row if len(queue.cursor) > 1 else 0
    place = queue.cursor[stream, 0]
    queue.cursor[stream, 0] = place + 1
    ledger.clear(row)
    ledger.episode[row] = queue.episode[place]
    ledger.key[row] = queue.key[place]
    for part in range(len(queue.theta)):
        batch.theta[part, row] = queue.theta[part, place]
    for column in range(len(queue.parameters)):
        batch.parameters[row, column] = queue.parameters[column, place]
    batch.over[row], batch.paid[row] = False, 0.0
    batch.kernel.belief.restart(row)


@outlined
def _act(batch: Batch, count: int) -> None:
    ledger = batch.ledger
    for place in range(count):
        row, source = batch.rows[place], batch.actions[place]
        if batch.over[row]:
            _start(batch, row)
        elif source == len(ledger.once):
            batch.over[row], batch.paid[row] = True, 0.0
        else:
            reading, price = batch.given[place], ledger.price(row, source)
            if np.isnan(reading):
                bits = random_bits(ledger.key[row], source, ledger.counts[row, source])
                reading = batch.laws.draw(source, batch.parameters, row, bits)
            exhausted = False
            if ledger.maskable[source]:
                reading = reading if ledger.take(row, source) else np.nan
                exhausted = ledger.n_available[row] == 0
            batch.paid[row] = price
            batch.over[row] = (
                ledger.record(row, source, reading, price) == ledger.budget
            ) | exhausted
            if not np.isnan(reading):
                batch.kernel.belief.add(row, source, reading)


@inlined
def _settle(batch: Batch) -> None:
    for row in range(0, len(batch.over), WIDTH):
        cost, spent = load(batch.kernel.aim.cost, (row,)), load(batch.ledger.spent, (row,))
        final = where_positive(load(batch.over, (row,)), batch.goal.final_payment(cost, spent), 0.0)
        store(batch.report, (REWARD, row), 0.0 - load(batch.paid, (row,)) - final)
        store(batch.report, (POSTERIOR_COST, row), cost)
        store(batch.report, (TOTAL_COST, row), spent + final)
        store(batch.report, (LOSS, row), batch.kernel.aim.loss(row, batch.theta, batch.parameters))


@kernel
def advance(batch: Batch, count: int, order: int) -> int:
    """Carry out a command on the first `count` of `batch.rows`, and give one of the answers."""
    command, observe = order & 3, order & OBSERVE != 0
    if command != UPDATE:
        answer = _check(batch, count, order)
        if answer != DONE:
            return answer
    if command == START:
        for place in range(count):
            _start(batch, batch.rows[place])
    elif command != UPDATE:
        _act(batch, count)
    is_fused = batch.observations.is_fused
    if not batch.kernel.update(batch.rows[:count], batch.observations, observe and is_fused):
        return NEEDS_ASSISTANCE
    _settle(batch)
    if observe:
        if not is_fused and not order & PYTHON_HAS_OBSERVED:
            return NEEDS_OBSERVER
        batch.observations.finish()
    return DONE
