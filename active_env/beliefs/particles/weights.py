"""What weighted particles say of the posterior, and how far that can be trusted."""

import math

import numpy as np

from active_env._compiled import compiled, kernel
from active_env._compiled.lanes import (
    EXP_RANGE,
    WIDTH,
    double,
    exp,
    largest,
    load,
    maximum,
    single,
    store,
    total,
    where_positive,
)
from active_env.arrays import Bools, Floats, Ints

_BATCHES = 32


@kernel
def reweigh(
    log_weights: Floats, increment: Floats, step: float, weights: Floats
) -> tuple[float, float, float]:
    """Fill `weights` in proportion to exp(log_weights + step × increment), with a sum of 1.

    Returns the log of their sum before, their effective share of all, and the mean increment.
    """
    places, highest, top = range(0, len(weights), WIDTH), double(-np.inf), double(-np.inf)
    for at in places:
        highest = maximum(load(increment, (at,)), highest)
    peak = largest(highest)  # taken out first, as it may be so large that it would round the rest
    for at in places:
        logs = load(log_weights, (at,)) + (load(increment, (at,)) - peak) * step
        store(weights, (at,), logs)
        top = maximum(logs, top)
    shift, sums, squares, mean = largest(top), double(0.0), double(0.0), double(0.0)
    for at in places:
        logs = load(weights, (at,)) - shift
        weight = where_positive(logs + EXP_RANGE, double(exp(single(logs))), 0.0)
        store(weights, (at,), weight)
        sums, squares = sums + weight, squares + weight * weight
        mean += weight * load(increment, (at,))
    mass = total(sums)
    for at in places:
        store(weights, (at,), load(weights, (at,)) * (1 / mass))
    share = mass * mass / total(squares) / len(weights)
    return shift + math.log(mass) + step * peak, share, total(mean) / mass


@kernel
def advance(
    log_weights: Floats, log_density: Floats, increment: Floats, step: float, weights: Floats
) -> None:
    """Add step × increment to both logs, given the `weights` that `reweigh` made of them."""
    heaviest, most = 0, double(0.0)
    for at in range(0, len(weights), WIDTH):
        most = maximum(load(weights, (at,)), most)
    top = largest(most)
    while heaviest < len(weights) - 1 and weights[heaviest] < top:
        heaviest += 1
    # Relative to one particle, as the increments may be so large that they would round the rest.
    own, shift = increment[heaviest], math.log(top) - log_weights[heaviest]
    for at in range(0, len(weights), WIDTH):
        change = load(increment, (at,))
        store(log_weights, (at,), load(log_weights, (at,)) + (change - own) * step + shift)
        store(log_density, (at,), load(log_density, (at,)) + change * step)


@kernel
def summarise(
    theta: Floats, weights: Floats, is_measured: Bools, mean: Floats, covariance: Floats
) -> tuple[float, float]:
    """Fill in the moments. Return the largest standard error of a log variance or a mean in SDs,
    and the largest that independent particles would have.

    Resampling keeps the particles in order, so relatives are neighbours. The errors come from the
    scatter between batches of neighbours, and so allow for particles that moves left alike.
    """
    places, length, worst = range(0, len(weights), WIDTH), len(weights) // _BATCHES, 0.0
    least = 0.0
    for part in range(len(theta)):
        sums = double(0.0)
        for at in places:
            sums += load(weights, (at,)) * load(theta, (part, at))
        mean[part] = centre = total(sums)
        for other in range(part + 1):
            sums = double(0.0)
            for at in places:
                weighted = load(weights, (at,)) * (load(theta, (part, at)) - centre)
                sums += weighted * (load(theta, (other, at)) - mean[other])
            covariance[part, other] = covariance[other, part] = total(sums)
        per_variance, of_mean, of_variance = 1 / (covariance[part, part] + 1e-300), 0.0, 0.0
        alone = double(0.0)
        for first in range(0, len(weights), length):
            sums, squares = double(0.0), double(0.0)
            for at in range(first, first + length, WIDTH):
                weight, offset = load(weights, (at,)), load(theta, (part, at)) - centre
                sums += weight * offset
                excess = weight * (offset * offset * per_variance - 1.0)
                squares, alone = squares + excess, alone + excess * excess
            of_mean += total(sums) ** 2 * per_variance
            of_variance += total(squares) ** 2
        if is_measured[part]:
            worst, least = max(worst, of_mean, of_variance), max(least, total(alone))
    return math.sqrt(worst), math.sqrt(least)


@compiled
def resample(weights: Floats, count: int, level: float) -> Ints:
    """Systematic resampling: `count` indices in rising order, given one uniform number."""
    picks, reached = np.zeros(count + 1, np.int64), level
    for index in range(len(weights) - 1):
        reached += weights[index] * count
        picks[min(int(reached), count)] = index + 1  # the last to start at a place is picked there
    for place in range(1, count):
        picks[place] = max(picks[place], picks[place - 1])
    return picks[:count]
