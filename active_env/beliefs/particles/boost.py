"""Where particles are put: not like the posterior π, but like π × g, each with the weight 1/g.

The boost g adds points far from the mean, which carry the variance; points from the flatter
π^FLATNESS, which keep small peaks alive in case later readings favour them; and points from the
sharper π^SHARPNESS, which lead the way into narrow places.
"""

from typing import NamedTuple

import numpy as np

from active_env._compiled import compiled, inlined
from active_env._compiled.lanes import (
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
    store,
    total,
)
from active_env.arrays import Floats

FLATNESS, SHARPNESS = 0.3, 2.0
PLAIN_SHARE, DISTANT_SHARE, FLAT_SHARE, SHARP_SHARE = 0.3, 0.3, 0.25, 0.15
_SHARPEST = 12.0  # in logs


class Boost(NamedTuple):
    mean: Floats
    precision: Floats  # by part, such that the mean of `_distance` is 1
    log_flat: float  # log E[π^(FLATNESS − 1)]
    log_sharp: float


@inlined
def _distance(boost: Boost, theta: Floats, at: int) -> Lanes:
    distance = double(0.0)
    for part in range(len(theta)):
        offset = load(theta, (part, at)) - boost.mean[part]
        distance += offset * offset * boost.precision[part]
    return minimum(distance, 1e30)


@compiled
def tail_weights(theta: Floats, weights: Floats, mean: Floats, precision: Floats) -> Floats:
    """Each part's kurtosis, with far points counting only by their squares."""
    values = np.empty(len(theta))
    for part in range(len(theta)):
        sums = double(0.0)
        for at in range(0, len(weights), WIDTH):
            offset = load(theta, (part, at)) - mean[part]
            square = minimum(offset * offset * precision[part], 1e30)
            sums += square * minimum(square, 20.0) * load(weights, (at,))
        values[part] = total(sums)
    return values


@compiled
def log_mean_power(log_weights: Floats, log_density: Floats, power: float) -> float:
    """log E[π^power]."""
    top, sums = double(-np.inf), double(0.0)
    for at in range(0, len(log_weights), WIDTH):
        top = maximum(load(log_weights, (at,)) + load(log_density, (at,)) * power, top)
    shift = largest(top)
    for at in range(0, len(log_weights), WIDTH):
        logs = load(log_weights, (at,)) + load(log_density, (at,)) * power - shift
        sums += double(exp(single(minimum(logs, 0.0))))
    return float(shift + np.log(total(sums)))


@compiled
def log_boosted(boost: Boost, theta: Floats, log_density: Floats, logs: Floats) -> Floats:
    """`logs` plus log g."""
    values = np.empty(len(logs))
    for at in range(0, len(values), WIDTH):
        height = load(log_density, (at,))
        flat = height * (FLATNESS - 1) - boost.log_flat
        sharp = minimum(height * (SHARPNESS - 1) - boost.log_sharp, _SHARPEST)
        near = single(_distance(boost, theta, at) * DISTANT_SHARE + PLAIN_SHARE)
        near += exp(single(sharp)) * SHARP_SHARE
        excess = maximum(flat, 0.0)
        whole = near * exp(single(0.0 - excess)) + exp(single(flat - excess)) * FLAT_SHARE
        store(values, (at,), load(logs, (at,)) + excess + double(log(whole)))
    return values


@compiled
def importance(boost: Boost, theta: Floats, log_density: Floats, log_target: Floats) -> Floats:
    """How much it matters that each particle moves: mostly its share in the variances' errors."""
    values, whole = np.empty(len(log_density)), double(1e-300)
    for at in range(0, len(values), WIDTH):
        log_weight = load(log_density, (at,)) - load(log_target, (at,))
        share = _distance(boost, theta, at) * double(exp(single(log_weight)))
        share = minimum(share, 1 / DISTANT_SHARE)
        sharp = minimum(load(log_density, (at,)) * (SHARPNESS - 1) - boost.log_sharp, _SHARPEST)
        sharp = double(exp(single(sharp + log_weight)))
        share = share * share + sharp * sharp * 0.5
        store(values, (at,), share)
        whole += share
    factor, floor = 0.7 / total(whole), 0.3 / len(values)
    for at in range(0, len(values), WIDTH):
        store(values, (at,), load(values, (at,)) * factor + floor)
    return values
