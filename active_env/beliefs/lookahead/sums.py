"""The share of the cost that a reading explains, for counts and compiled continuous families.

A few readings are spread over what a posterior predicts, and each point shares its mass among them
by their likelihood. Where the noise is wide, that is the trapezoid rule. Where it is narrower than
their spacing, it sorts the points into bins.
"""

import math

import numpy as np

from active_env._compiled import compiled, inlined
from active_env._compiled.lanes import (
    WIDTH,
    Lanes,
    double,
    exp,
    load,
    maximum,
    minimum,
    single,
    store,
    total,
    where_positive,
)
from active_env.arrays import Floats, Ints, Singles
from active_env.beliefs.lookahead.readings import MOST_READINGS, realise, spread
from active_env.problem.likelihoods.laws import STUDENT, Laws


@inlined
def _likelihoods(
    laws: Laws,
    source: int,
    terms: Floats,
    at: int,
    readings: Floats,
    n_readings: int,
    logs: Floats,
    chances: Singles,
) -> tuple[Lanes, Lanes]:
    """Fill `chances` for sixteen points; give a and b that make a·chance + b·chance² sum to 1."""
    top, mass, squares = double(-np.inf), single(0.0), single(0.0)
    for index in range(n_readings):
        value = laws.score(source, readings[0, index], terms, 0, 0, at) + readings[1, index]
        store(logs, (index, 0), value)
        top = maximum(value, top)
    for index in range(n_readings):
        chance = exp(single(load(logs, (index, 0)) - top))
        chance = where_positive(chance - 1e-12, chance, 0.0)  # tinier ones slow the arithmetic
        store(chances, (index, 0), chance)
        mass += chance
        squares += chance * chance
    factor, rest = 1.0 / mass, single(0.0)
    if laws.family[source] == STUDENT:
        # Scaling up a heavy tail would blur a narrow peak, so what is missing goes near the peak.
        half = laws.constant[source] / 2
        constant = math.lgamma(half + 0.5) - math.lgamma(half) - math.log(2 * half * math.pi) / 2
        factor = minimum(exp(single(top + constant)), factor * 2.0)
        rest = (1.0 - factor * mass) / squares
    return factor, rest


@inlined
def _set_importance(moments: Singles, start: int, count: int, out: Singles) -> None:
    """Mostly each point's share of the cost, which under a heavy tail lies far from the mass."""
    for at in range(0, count, WIDTH):
        mass, cost = load(moments, (0, start + at)), single(0.0)
        for moment in range(1, len(moments)):
            value = load(moments, (moment, start + at))
            cost += value * (value / maximum(mass, 1e-30))
        store(out, (at,), mass * 0.2 + cost * 0.8)


@inlined
def _scatter(tally: Singles, index: int) -> float:
    """For random points the lanes are independent, so they show the sampling variance of a sum."""
    chances, squares = load(tally, (0, index, 0)), single(0.0)
    for moment in range(1, len(tally)):
        sums = load(tally, (moment, index, 0))
        offsets = sums - chances * (total(sums) / max(total(chances), 1e-12))
        squares += offsets * offsets
    return float(total(squares) * (WIDTH / (WIDTH - 1)))


@compiled
def _widened(out: Floats, readings: int) -> Floats:
    rows, sources, before, moments = out.shape
    wider = np.zeros((rows * sources, readings * moments))
    narrower = out.reshape(rows * sources, before * moments)
    for pair in range(rows * sources):
        for at in range(before * moments):
            wider[pair, at] = narrower[pair, at]
    return wider.reshape(rows, sources, readings, moments)


@compiled
def tallies(
    laws: Laws,
    sources: Ints,
    table: Floats,
    tiles: Ints,
    nodes: Ints,
    moments: Singles,
    starts: Ints,
    with_scatter: bool,
) -> Floats:
    """Posterior × source × reading × moment, for points with the terms `table[tiles, :, nodes]`.

    The readings are padded to a multiple of 8, which leaves NumPy's sums over them the same.
    """
    out = np.zeros((len(starts) - 1, len(sources), 32, len(moments) + with_scatter))
    terms, readings = np.empty((1, 3, len(tiles))), np.empty((2, MOST_READINGS))
    logs, chances = np.empty((MOST_READINGS, WIDTH)), np.empty((MOST_READINGS, WIDTH), np.float32)
    tally = np.empty((len(moments), MOST_READINGS, WIDTH), np.float32)
    importance = np.empty(len(tiles), np.float32)
    for row in range(len(starts) - 1):
        start, count = starts[row], starts[row + 1] - starts[row]
        _set_importance(moments, start, count, importance)
        for column, source in enumerate(sources):
            first = laws.first_term[source]
            for term in range(laws.first_term[source + 1] - first):
                for point in range(count):
                    place = np.uint64(start + point)
                    tile, node = np.uint64(tiles[place]), np.uint64(nodes[place])
                    terms[0, term, point] = table[tile, first + term, node]
            n_readings = spread(laws, source, terms, importance[:count], readings)
            realise(laws, source, n_readings, readings)
            for moment in range(len(moments)):
                tally[moment, :n_readings] = 0
            for at in range(0, count, WIDTH):
                a, b = _likelihoods(laws, source, terms, at, readings, n_readings, logs, chances)
                for moment in range(len(moments)):
                    values = load(moments, (moment, start + at))
                    linear, square = a * values, b * values
                    for index in range(n_readings):
                        chance = load(chances, (index, 0))
                        sums = load(tally, (moment, index, 0)) + chance * (linear + square * chance)
                        store(tally, (moment, index, 0), sums)
            if n_readings > out.shape[2]:
                out = _widened(out, (n_readings + 7) // 8 * 8)
            for index in range(n_readings):
                for moment in range(len(moments)):
                    out[row, column, index, moment] = total(load(tally, (moment, index, 0)))
                if with_scatter:
                    out[row, column, index, len(moments)] = _scatter(tally, index)
    return out
