"""The compiled side of the models: draw a reading, and score one against a table of terms."""

import math
from typing import NamedTuple

import numpy as np

from active_env.arrays import Floats, Ints
from active_env.chance import derive, uniform, uniform_pair
from active_env.compiled import compiled_methods, inlined, outlined
from active_env.compiled.lanes import Lanes, double, load, log_series

# SHIFT is a normal whose SD is a constant. Python deals with SCIPY.
SCIPY, FINITE, SHIFT, NORMAL, GAMMA, POISSON = range(6)
# The log-likelihood of what cannot happen. It is finite so that differences stay defined.
IMPOSSIBLE = -1e22
# Outside a support it falls on by this much for each unit of the source's scale, which leads a
# search to a support that is narrower than its steps.
OUTSIDE_SLOPE = 1e28


@compiled_methods
class Sensors(NamedTuple):
    needs_scipy: bool
    family: Ints
    first_parameter: Ints  # where each source starts in a row of all sources' parameters
    first_term: Ints  # and among all sources' terms
    constant: Floats  # the lowest outcome for FINITE, 1/SD for SHIFT

    def draw(self, source: int, parameters: Floats, row: int, bits: np.uint64) -> float:
        family, first = self.family[source], self.first_parameter[source]
        shape = parameters[row, first]
        # Shapes 1 and 2 in one test and without a call, as agents alternate between them.
        if family == GAMMA and shape * (3 - shape) == 2:
            one, other = uniform_pair(bits)
            return float(minus_log(one * max(other, 2 - shape)) * parameters[row, first + 2])
        return _draw(self, source, parameters[row, first], parameters[row, first + 1 :], bits)

    def score(self, source: int, reading: float, terms: Floats, tile: int, node: int) -> Lanes:
        """A reading's log-likelihood at sixteen nodes, up to a constant; 0 for SCIPY."""
        family, first = self.family[source], self.first_term[source]
        if family == FINITE:
            return load(terms, (tile, first + int(reading - self.constant[source] + 0.5), node))
        if family == SCIPY:
            return double(0.0)
        value = load(terms, (tile, first, node))
        if family == SHIFT:
            error = (value - reading) * self.constant[source]
            return error * error * -0.5
        second = load(terms, (tile, first + 1, node))
        if family == POISSON:
            return value + second * reading
        third = load(terms, (tile, first + 2, node))
        if family == GAMMA:
            return value + second * reading - third * minus_log(max(reading, 1e-300))
        error = (second - reading) * third
        return value - error * error * 0.5


@outlined
def _draw(sensors: Sensors, source: int, leading: float, others: Floats, bits: np.uint64) -> float:
    family = sensors.family[source]
    if family == FINITE:
        level, outcome = uniform(bits) - leading, 0
        for index in range(
            sensors.first_parameter[source + 1] - sensors.first_parameter[source] - 1
        ):
            outcome += level > 0
            level -= others[index]
        return float(sensors.constant[source] + outcome)
    if family == GAMMA:
        return float(_gamma(leading, bits) * others[1])
    if family == POISSON:
        return _poisson(leading, bits)
    return float(leading + others[0] * standard_normal(bits))


_LOG = log_series(9)
# sin(πx)/x in powers of x², the highest first: within 10⁻⁹ for |x| ≤ ½.
_SINE = tuple(
    (-1) ** n * math.pi ** (2 * n + 1) / math.factorial(2 * n + 1) for n in range(6, -1, -1)
)


@inlined
def minus_log(x: float) -> float:
    """−log(x) within 10⁻⁸, in a third of the C library's time."""
    bits = np.float64(x).view(np.int64)
    exponent = (bits - 0x3FE6A09E667F3BCD) >> 52  # the bits of √½
    f = np.int64(bits - (exponent << 52)).view(np.float64) - 1
    # Grouped so that few operations wait for one another.
    f2 = f * f
    f4 = f2 * f2
    low = _LOG[0] + _LOG[1] * f + (_LOG[2] + _LOG[3] * f) * f2
    high = _LOG[4] + _LOG[5] * f + (_LOG[6] + _LOG[7] * f) * f2 + (_LOG[8] + _LOG[9] * f) * f4
    return float(exponent * -0.6931471805599453 - f * (low + high * f4))


@inlined
def standard_normal(bits: np.uint64) -> float:
    radius, angle = uniform_pair(bits)
    x = 2 * abs(angle - 0.5) - 0.5  # cos(2π·angle) is sin(πx)
    cosine = 0.0
    for coefficient in _SINE:
        cosine = cosine * x * x + coefficient
    return math.sqrt(2 * minus_log(radius)) * cosine * x


@inlined
def _gamma(shape: float, bits: np.uint64) -> float:
    # Marsaglia and Tsang's method, which needs a shape of at least 1.
    shrink = uniform(bits) ** (1 / shape) if shape < 1 else 1.0
    mode = shape - 1 / 3 + (shape < 1)
    while True:
        bits = derive(bits, 0)
        normal = standard_normal(bits)
        cube = (1 + normal / math.sqrt(9 * mode)) ** 3
        level = math.log(uniform(derive(bits, 1)))
        if cube > 0 and level < normal * normal / 2 + mode * (1 - cube + math.log(cube)):
            return float(max(mode * cube * shrink, 1e-300))


@inlined
def _poisson(mean: float, bits: np.uint64) -> float:
    # A Poisson process reaches its n-th event at a gamma time, which skips most of a large count.
    count = 0.0
    while mean > 100:
        events = np.floor(mean - 8 * math.sqrt(mean))
        mean -= _gamma(events, derive(bits, 0))
        count += events
        bits = derive(bits, 1)
    chance, extra = math.exp(-mean), 0
    level = uniform(bits) - chance
    while level > 0 and extra < 300:
        extra += 1
        chance *= mean / extra
        level -= chance
    return count + extra
