"""Random variates in compiled code, each from the 64 random bits of one reading."""

import math

import numpy as np

from active_env._compiled import inlined
from active_env._compiled.lanes import log_series
from active_env.chance import derive, uniform, uniform_pair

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
def gamma(shape: float, bits: np.uint64) -> float:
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
def poisson(mean: float, bits: np.uint64) -> float:
    # A Poisson process reaches its n-th event at a gamma time, which skips most of a large count.
    count = 0.0
    while mean > 100:
        events = np.floor(mean - 8 * math.sqrt(mean))
        mean -= gamma(events, derive(bits, 0))
        count += events
        bits = derive(bits, 1)
    chance, extra = math.exp(-mean), 0
    level = uniform(bits) - chance
    while level > 0 and extra < 300:
        extra += 1
        chance *= mean / extra
        level -= chance
    return count + extra


@inlined
def binomial(trials: float, chance: float, bits: np.uint64) -> float:
    # The middle one of n uniform numbers has a beta distribution, and settles half of the trials.
    count = 0.0
    while trials > 0:
        rank = np.floor((trials + 1) / 2)
        below = gamma(rank, derive(bits, 1))
        middle = below / (below + gamma(trials + 1 - rank, derive(bits, 2)))
        if middle < chance:
            count, trials, chance = count + rank, trials - rank, (chance - middle) / (1 - middle)
        else:
            trials, chance = rank - 1, chance / middle
        bits = derive(bits, 3)
    return count
