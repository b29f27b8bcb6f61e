"""What one more reading at each location would tell of the models."""

import math

import numpy as np

from active_env._compiled import compiled, inlined, outlined
from active_env._compiled.lanes import Lanes
from active_env.arrays import Floats, Ints

_NEGLIGIBLE = 1e-9  # a normal's weight in a mixture


@inlined
def divergence(gap: Lanes, one: Lanes, other: Lanes) -> Lanes:
    """The sum of both Kullback–Leibler divergences of two normals, from their variances."""
    unequal = one - other
    return (unequal * unequal + gap * gap * (one + other)) / (one * other * 2.0)


@compiled
def divergences(probability: Floats, mean: Floats, variance: Floats, noise: Floats) -> Floats:
    """n×K: Box and Hill's Σ pᵢpⱼ × divergence over all pairs. `noise` is K variances."""
    out = np.zeros((len(mean), len(noise)))
    for row in range(len(mean)):
        for first in range(mean.shape[1]):
            for second in range(first):
                weight = probability[row, first] * probability[row, second]
                for k in range(len(noise)):
                    one, other = variance[row, first, k], variance[row, second, k]
                    gap = mean[row, first, k] - mean[row, second, k]
                    out[row, k] += weight * divergence(gap, one + noise[k], other + noise[k])
    return out


@compiled
def gains(probability: Floats, mean: Floats, variance: Floats, noise: Floats) -> Floats:
    """n×K: the expected fall in the chance of error, where each model predicts one normal.

    Between the readings at which two models tie, one model wins throughout. The gain adds up how
    far it beats today's leader on each such stretch.
    """
    count, models, locations = mean.shape
    out, cuts = np.zeros((count, locations)), np.empty(models * models + 1)
    sd, before = np.empty(models), np.empty(models)
    for row in range(count):
        chances, leader = probability[row], probability[row].argmax()
        for k in range(locations):
            for model in range(models):
                sd[model], before[model] = math.sqrt(variance[row, model, k] + noise[k]), -math.inf
            used = _add_ties(chances, mean[row, :, k], sd, cuts)
            cuts[used] = math.inf
            for cut in range(used + 1 if used else 0):
                best, leaders = 0.0, 0.0
                for model in range(models):
                    upto = (cuts[cut] - mean[row, model, k]) / sd[model]
                    mass = chances[model] * _between(before[model], upto)
                    before[model] = upto
                    best, leaders = max(best, mass), mass if model == leader else leaders
                out[row, k] += best - leaders
    return out


@compiled
def mixture_gains(normals: Floats, models: Ints, leaders: Ints) -> Floats:
    """As `gains`, from the weights, means and variances (3×n×C×K) of normals of the `models`."""
    _, count, size, locations = normals.shape
    out, densities = np.zeros((count, locations)), np.empty((2, models[size - 1] + 1))
    kept, owners = np.empty((size, 3)), np.empty(size, np.int64)
    for row in range(count):
        for k in range(locations):
            used = 0
            for one in range(size):
                if normals[0, row, one, k] > _NEGLIGIBLE:
                    kept[used, 0], kept[used, 1] = normals[0, row, one, k], normals[1, row, one, k]
                    kept[used, 2], owners[used] = math.sqrt(normals[2, row, one, k]), models[one]
                    used += 1
            out[row, k] = _mixture_gain(kept[:used], owners, leaders[row], densities)
    return out


@outlined
def _mixture_gain(normals: Floats, models: Ints, leader: int, densities: Floats) -> float:
    """The ties are found on a grid of readings that is as fine as the nearest normal is narrow."""
    reading, end = math.inf, -math.inf
    for one in range(len(normals)):
        reading = min(reading, normals[one, 1] - 8 * normals[one, 2])
        end = max(end, normals[one, 1] + 8 * normals[one, 2])
    gain, start, before, now = 0.0, -math.inf, densities[0], densities[1]
    winner, step = _likeliest(normals, models, reading, before)
    while reading < end:
        rival, next_step = _likeliest(normals, models, reading + step, now)
        if rival != winner:
            behind = math.log(before[winner] / before[rival])
            tie = reading + step * behind / (behind + math.log(now[rival] / now[winner]) + 1e-300)
            gain += _lead(normals, models, winner, leader, start, tie)
            start = tie
        winner, reading, step, before, now = rival, reading + step, next_step, now, before
    return gain + _lead(normals, models, winner, leader, start, math.inf)


@outlined
def _likeliest(normals: Floats, models: Ints, reading: float, density: Floats) -> tuple[int, float]:
    """Fill in each model's density of a reading. Give the highest, and the grid's next step."""
    for model in range(len(density)):
        density[model] = 1e-300
    highest, step = 0, math.inf
    for one in range(len(normals)):
        sd, model = normals[one, 2], models[one]
        score = abs(reading - normals[one, 1]) / sd
        density[model] += normals[one, 0] / sd * math.exp(-0.5 * min(score, 30.0) ** 2)
        highest = model if density[model] > density[highest] else highest
        step = min(step, sd * max(0.4, score / 12))
    return highest, max(step, 1e-15 * abs(reading))


@outlined
def _lead(
    normals: Floats, models: Ints, winner: int, leader: int, low: float, high: float
) -> float:
    """How far one model's mass between two readings passes the leader's."""
    lead = 0.0
    for one in range(len(normals)):
        sign = int(models[one] == winner) - int(models[one] == leader)
        if sign:
            mean, sd = normals[one, 1], normals[one, 2]
            lead += sign * normals[one, 0] * _between((low - mean) / sd, (high - mean) / sd)
    return max(lead, 0.0)


@inlined
def _between(low: float, high: float) -> float:
    """A standard normal's mass, precise in both tails."""
    if low + high < 0:
        low, high = -high, -low
    beyond = 0.0 if high > 38 else math.erfc(high * 0.5**0.5)
    return 0.5 * (math.erfc(low * 0.5**0.5) - beyond)


@inlined
def _insert(cuts: Floats, used: int, cut: float) -> int:
    if not math.isfinite(cut):
        return used
    place = used
    while place and cuts[place - 1] > cut:
        cuts[place] = cuts[place - 1]
        place -= 1
    cuts[place] = cut
    return used + 1


@inlined
def _add_ties(chances: Floats, mean: Floats, sd: Floats, cuts: Floats) -> int:
    """List the readings at which two weighted normal densities are equal, and count them."""
    used = 0
    for one in range(len(chances)):
        for other in range(one):
            # a z² + 2 b z + c = 0, in SDs from the first model's mean.
            ratio, gap = sd[one] / sd[other], (mean[other] - mean[one]) / sd[other]
            a, b = ratio * ratio - 1, -ratio * gap
            c = gap * gap + 2 * math.log(chances[one] / (chances[other] * ratio))
            if b * b >= a * c:
                q = -b - math.copysign(math.sqrt(b * b - a * c), b)
                used = _insert(cuts, used, mean[one] + sd[one] * q / a)
                used = _insert(cuts, used, mean[one] + sd[one] * c / q)
    return used
