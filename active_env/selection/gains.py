"""What one more reading at each location would tell of the models.

Each model's view of the field there is taken as one normal. That is exact for linear models and
Gaussian processes without outliers.
"""

import math

import numpy as np

from active_env._compiled import compiled, inlined
from active_env._compiled.lanes import Lanes
from active_env.arrays import Floats

# In SDs about each model's mean. With outliers, the leader changes at no closed-form reading.
_EXTRA_CUTS = np.array([-5, -4, -3.5, -3, -2.5, -2, 2, 2.5, 3, 3.5, 4, 5])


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
def gains(
    probability: Floats, mean: Floats, variance: Floats, noise: Floats, outliers: float
) -> Floats:
    """n×K: the expected fall in the chance of error. `noise` is 2×K variances, sound and wild.

    Between the readings at which two models tie, one model wins throughout. The gain adds up how
    far it beats today's leader on each such stretch.
    """
    count, models, locations = mean.shape
    out = np.zeros((count, locations))
    cuts = np.empty(models * (2 * models + len(_EXTRA_CUTS)) + 1)
    sd, before = np.empty((2, models)), np.empty((2, models))
    kinds = 2 if outliers else 1
    for row in range(count):
        chances, leader = probability[row], probability[row].argmax()
        for k in range(locations):
            used = 0
            for wild in range(kinds):
                for model in range(models):
                    sd[wild, model] = math.sqrt(variance[row, model, k] + noise[wild, k])
                    before[wild, model] = -math.inf
                used = _add_ties(chances, mean[row, :, k], sd[wild], cuts, used)
            for model in range(models if outliers else 0):
                for offset in _EXTRA_CUTS:
                    used = _insert(cuts, used, mean[row, model, k] + offset * sd[0, model])
            cuts[used] = math.inf
            for cut in range(used + 1 if used else 0):
                best, leaders = 0.0, 0.0
                for model in range(models):
                    mass = 0.0
                    for wild in range(kinds):
                        upto = (cuts[cut] - mean[row, model, k]) / sd[wild, model]
                        share = outliers if wild else 1 - outliers
                        mass += chances[model] * share * _between(before[wild, model], upto)
                        before[wild, model] = upto
                    best, leaders = max(best, mass), mass if model == leader else leaders
                out[row, k] += best - leaders
    return out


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
def _add_ties(chances: Floats, mean: Floats, sd: Floats, cuts: Floats, used: int) -> int:
    """Add the readings at which two weighted normal densities are equal, in order."""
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
