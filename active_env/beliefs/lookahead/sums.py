"""The share of the cost that a reading explains, for counts and compiled continuous families.

A few readings are spread over what a posterior predicts, and each point shares its mass among them
by their likelihood. Where the noise is wide, that is the trapezoid rule. Where it is narrower than
their spacing, it sorts the points into bins.
"""

import math

import numpy as np

from active_env.arrays import Floats, Ints, Singles
from active_env.compiled import compiled, inlined, outlined
from active_env.compiled.lanes import (
    WIDTH,
    Lanes,
    double,
    exp,
    largest,
    load,
    log,
    maximum,
    minimum,
    single,
    sqrt,
    store,
    total,
    where_positive,
)
from active_env.models.sensors import (
    BINOMIAL,
    GAMMA,
    LAPLACE,
    LOGISTIC,
    LOGNORMAL,
    NEGATIVE_BINOMIAL,
    POISSON,
    SHIFT,
    STUDENT,
    WEIBULL,
    Sensors,
)

_READINGS = 28


@inlined
def _is_count(family: int) -> bool:
    return POISSON <= family <= NEGATIVE_BINOMIAL


@inlined
def _centre_and_width(sensors: Sensors, source: int, terms: Floats, at: int) -> tuple[Lanes, Lanes]:
    """Of sixteen points' readings: as they are, as roots of counts, or as logarithms."""
    family, constant = sensors.family[source], sensors.constant[source]
    if family == SHIFT:
        return load(terms, (0, 0, at)), double(1 / constant)
    second, third = load(terms, (0, 1, at)), load(terms, (0, 2, at))
    if family == GAMMA:
        per_shape = 1.0 / maximum(third + 1.0, 1e-3)
        centre = double(log(single(-1.0 / (second * per_shape))))
        return centre, sqrt(per_shape + per_shape * per_shape * 0.25)
    if not _is_count(family):
        return second, 1.0 / maximum(third, 1e-100)
    clumping = (int(family == NEGATIVE_BINOMIAL) - int(family == BINOMIAL)) / constant
    return sqrt(third), sqrt(maximum(third * clumping + 1.0, 1e-6)) * 0.5


@inlined
def _reach(family: int, constant: float) -> tuple[float, float]:
    """How many widths the noise reaches down and up."""
    if family == STUDENT:
        return 3 + 150 / constant**2, 3 + 150 / constant**2
    if family in (LOGISTIC, LAPLACE):
        return 7.0, 7.0
    if family in (GAMMA, WEIBULL):
        return 7.0, 4.0
    return 4.0, 5.0 if _is_count(family) else 4.0


@outlined
def _spread_readings(
    sensors: Sensors, source: int, terms: Floats, mass: Singles, readings: Floats
) -> None:
    """Fill in readings and their widths, as `_centre_and_width` measures, densest in the middle."""
    down, up = _reach(sensors.family[source], sensors.constant[source])
    mean = variance = double(0.0)
    for at in range(0, len(mass), WIDTH):
        mean += _centre_and_width(sensors, source, terms, at)[0] * double(load(mass, (at,)))
    middle, below, above = total(mean), double(0.0), double(0.0)
    for at in range(0, len(mass), WIDTH):
        centre, width = _centre_and_width(sensors, source, terms, at)
        offset, weight = centre - middle, double(load(mass, (at,)))
        variance += (offset * offset + width * width) * weight
        below = maximum(where_positive(weight - 1e-7, width * down - offset, 0.0), below)
        above = maximum(where_positive(weight - 1e-7, width * up + offset, 0.0), above)
    unit, lowest = math.sqrt(total(variance)), largest(below)
    if _is_count(sensors.family[source]):
        lowest = min(lowest, middle)
    first, last = -math.asinh(lowest / unit), math.asinh(largest(above) / unit)
    step = (last - first) / (_READINGS - 1)
    power, factor = math.exp(first), math.exp(step)
    for index in range(_READINGS):
        readings[0, index] = middle + unit * (power - 1 / power) / 2
        readings[1, index] = step * unit * (power + 1 / power) / 2
        power *= factor


@outlined
def _weigh_readings(sensors: Sensors, source: int, readings: Floats) -> None:
    """Turn those into real readings, and what their scores lack of the log of a chance."""
    family, constant = sensors.family[source], sensors.constant[source]
    values, weights = readings[0], readings[1]
    for index in range(_READINGS if _is_count(family) else 0):
        least = values[index - 1] + 1 if index else 0.0  # so that small counts are summed exactly
        most = constant - (_READINGS - 1 - index) if family == BINOMIAL else np.inf
        values[index] = min(max(np.rint(values[index] ** 2), least), most)
    for index in range(_READINGS):
        value = values[index]
        if _is_count(family):
            before = values[index - 1] if index else value - 1
            after = values[index + 1] if index + 1 < _READINGS else value + 1
            weights[index] = math.log(max(after - before, 1.0)) - math.lgamma(value + 1)
        else:
            weights[index] = math.log(weights[index])
        if family == BINOMIAL:
            weights[index] -= math.lgamma(constant - value + 1)
        elif family == NEGATIVE_BINOMIAL:
            weights[index] += math.lgamma(constant + value)
        elif family == GAMMA or family >= LOGNORMAL:
            value = max(min(value, 230.0), -690.0)
            weights[index] += value * (family == GAMMA)
            values[index] = math.exp(value)


@inlined
def _likelihoods(
    sensors: Sensors,
    source: int,
    terms: Floats,
    at: int,
    readings: Floats,
    logs: Floats,
    chances: Singles,
) -> tuple[Lanes, Lanes]:
    """Fill `chances` for sixteen points; give a and b that make a·chance + b·chance² sum to 1."""
    top, mass, squares = double(-np.inf), single(0.0), single(0.0)
    for index in range(_READINGS):
        value = sensors.score(source, readings[0, index], terms, 0, 0, at) + readings[1, index]
        store(logs, (index, 0), value)
        top = maximum(value, top)
    for index in range(_READINGS):
        chance = exp(single(load(logs, (index, 0)) - top))
        chance = where_positive(chance - 1e-12, chance, 0.0)  # tinier ones slow the arithmetic
        store(chances, (index, 0), chance)
        mass += chance
        squares += chance * chance
    factor, rest = 1.0 / mass, single(0.0)
    if sensors.family[source] == STUDENT:
        # Scaling up a heavy tail would blur a narrow peak, so what is missing goes near the peak.
        half = sensors.constant[source] / 2
        constant = math.lgamma(half + 0.5) - math.lgamma(half) - math.log(2 * half * math.pi) / 2
        factor = minimum(exp(single(top + constant)), factor * 2.0)
        rest = (1.0 - factor * mass) / squares
    return factor, rest


@compiled
def explained_shares(
    sensors: Sensors,
    sources: Ints,
    table: Floats,
    tiles: Ints,
    nodes: Ints,
    moments: Singles,
    starts: Ints,
) -> Floats:
    """Posterior × source, for a `Cloud` whose points have the terms `table[tiles, :, nodes]`."""
    shares = np.zeros((len(starts) - 1, len(sources)))
    terms, readings = np.empty((1, 3, len(tiles))), np.empty((2, _READINGS))
    logs, chances = np.empty((_READINGS, WIDTH)), np.empty((_READINGS, WIDTH), np.float32)
    tally = np.empty((len(moments), _READINGS, WIDTH), np.float32)
    for row in range(len(shares)):
        start, count = starts[row], starts[row + 1] - starts[row]
        for column, source in enumerate(sources):
            first = sensors.first_term[source]
            for term in range(sensors.first_term[source + 1] - first):
                for point in range(count):
                    place = np.uint64(start + point)
                    tile, node = np.uint64(tiles[place]), np.uint64(nodes[place])
                    terms[0, term, point] = table[tile, first + term, node]
            _spread_readings(sensors, source, terms, moments[0, start : start + count], readings)
            _weigh_readings(sensors, source, readings)
            tally[:] = 0
            for at in range(0, count, WIDTH):
                a, b = _likelihoods(sensors, source, terms, at, readings, logs, chances)
                for moment in range(len(moments)):
                    values = load(moments, (moment, start + at))
                    linear, square = a * values, b * values
                    for index in range(_READINGS):
                        chance = load(chances, (index, 0))
                        sums = load(tally, (moment, index, 0)) + chance * (linear + square * chance)
                        store(tally, (moment, index, 0), sums)
            for index in range(_READINGS):
                per_chance = 1 / max(total(load(tally, (0, index, 0))), 1e-12)
                for moment in range(1, len(moments)):
                    shares[row, column] += total(load(tally, (moment, index, 0))) ** 2 * per_chance
    return shares
