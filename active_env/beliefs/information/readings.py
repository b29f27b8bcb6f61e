"""The information in a count or a continuous reading, for any family.

It is the posterior mean of KL(reading | θ ‖ reading). Where the noise at θ is wide, that divergence
comes from sorting the reading into bins, and the loss from binning is extrapolated away. Where it
is narrower than the bins, it comes from simulated readings and their nearest neighbours, so it is
not capped by the number of points that hold the posterior.
"""

from collections.abc import Callable

import numpy as np
from scipy import special

from active_env.arrays import Bools, Floats, Ints
from active_env.beliefs.draws import pick
from active_env.beliefs.points import Points
from active_env.problem.likelihoods import Likelihood

# The bins' edges, as levels: an odd number, so that every second one makes coarser bins.
_EDGES = special.ndtr(np.sinh(np.linspace(-1.5, 1.5, 31)) * 4.5 / np.sinh(1.5))
_NOISE_SCORES = np.linspace(-4.5, 4.5, 19)
_STRATA = 96, 512  # for one parameter that varies, and for more
_UNRESOLVED = 0.05  # nats lost by merging bins, past which extrapolation fails
_NEIGHBOURS = 16


def _strata(count: int) -> tuple[Floats, Floats]:
    """Levels from 0 to 1 that crowd into both tails, and the mass about each."""
    steps = np.linspace(-1.5, 1.5, count)
    scores = np.sinh(steps) * 4.8 / np.sinh(1.5)
    return special.ndtr(scores), special.softmax(np.log(np.cosh(steps)) - scores**2 / 2)


def valid_parameters(likelihood: Likelihood, theta: Floats) -> Floats:
    """Far in the prior's tails, where a source may be invalid, other points' stand in."""
    parameters = likelihood.parameters(theta)
    if (invalid := np.isnan(parameters).any(axis=0)).any():
        parameters[:, invalid] = parameters[:, ~invalid][:, :1]
    return parameters


def information(
    likelihood: Likelihood, points: Points, many: Callable[[int], tuple[Floats, int]]
) -> Floats:
    """One for each posterior.

    `many(i)` gives thousands of equally likely θ of posterior i, and how often each is repeated.
    """
    parameters = valid_parameters(likelihood, points.theta)
    varying = np.flatnonzero(np.ptp(likelihood.parameters(likelihood.prior.probes), axis=1))
    if not len(varying):
        return np.zeros(len(points.starts) - 1)
    chosen, mass = _thinned(parameters[varying[0]], points, _STRATA[len(varying) > 1])
    parameters = parameters[:, chosen]
    divergence, is_sharp = _binned(likelihood, parameters, mass)
    shares = mass * divergence
    matters = (mass * is_sharp).sum(axis=1) > 5e-3 * shares.sum(axis=1) + 1e-12
    totals = (shares * ~(is_sharp & matters[:, None])).sum(axis=1)
    for row in np.flatnonzero(matters).tolist():
        theta, repeats = many(row)
        drawn = valid_parameters(likelihood, theta)
        drawn = drawn[:, drawn[varying[0]].argsort(kind="stable")]
        stratum = pick(mass[row], (np.arange(theta.shape[1]) + 0.5) / theta.shape[1])
        ratios = _log_ratios(likelihood, drawn, _NEIGHBOURS * repeats)
        if (counted := is_sharp[row, stratum]).sum() >= _NEIGHBOURS * repeats:
            totals[row] += ratios[counted].mean() * (mass[row] @ is_sharp[row])
        else:  # too rare to be simulated
            totals[row] = shares[row].sum()
    return np.asarray(np.maximum(totals, 0))


def _thinned(key: Floats, points: Points, count: int) -> tuple[Ints, Floats]:
    """Posterior × stratum: points in the order of `key`, and their masses."""
    spans = list(map(slice, points.starts[:-1], points.starts[1:]))
    orders = [span.start + key[span].argsort(kind="stable") for span in spans]
    if {len(order) for order in orders} == {len(orders[0])} and len(orders[0]) <= count:
        return np.array(orders), points.mass[np.array(orders)]
    levels, mass = _strata(count)
    chosen = np.array([order[pick(points.mass[order], levels)] for order in orders])
    return chosen, np.broadcast_to(mass, chosen.shape)


def _edges(likelihood: Likelihood, parameters: Floats, mass: Floats) -> Floats:
    """Edge × posterior: about the quantiles of the next reading."""
    levels, shares = _strata(17)
    chosen = np.array([pick(one, levels) for one in mass])
    some = np.take_along_axis(parameters, chosen[None], axis=2)
    readings = likelihood.quantile(special.ndtr(_NOISE_SCORES)[:, None, None], some)
    readings = readings.swapaxes(0, 1).reshape(len(mass), -1)
    shares = np.outer(special.softmax(-(_NOISE_SCORES**2) / 2), shares).ravel()
    edges = np.empty((len(_EDGES), len(mass)))
    for row, order in enumerate(readings.argsort(axis=1)):
        reached = shares[order].cumsum() - shares[order] / 2
        edges[:, row] = np.interp(_EDGES, reached, readings[row, order])
    if likelihood.is_discrete:  # no two edges on one count, so that small counts each have a bin
        steps = np.arange(len(edges))[:, None]
        return np.asarray(np.maximum.accumulate(np.floor(edges) - steps, axis=0) + steps)
    # A reading that has a chance of its own, as at a censoring limit, gets a bin of its own.
    is_first = np.diff(1 * (edges[:-1] == edges[1:]), axis=0, prepend=0, append=0) > 0
    return np.where(is_first, np.nextafter(edges, -np.inf), edges)


def _binned(likelihood: Likelihood, parameters: Floats, mass: Floats) -> tuple[Floats, Bools]:
    """Posterior × stratum: the divergence, and whether the noise is too narrow for the bins."""
    edges = _edges(likelihood, parameters, mass)
    below = likelihood.cdf(edges[..., None], parameters)
    chances = np.maximum(np.diff(below, axis=0, prepend=0, append=1), 1e-300)

    def divergences(chances: Floats) -> Floats:
        return np.asarray(chances * np.log(chances / (chances * mass).sum(axis=2, keepdims=True)))

    fine, coarse = divergences(chances), divergences(chances[::2] + chances[1::2])
    # Binning loses in proportion to width², less that of a bin that holds a single reading.
    unit = 1 if likelihood.is_discrete else np.abs(np.spacing(edges[:-1]))
    lossy = 1 - (unit / np.maximum(np.diff(edges, axis=0), unit)) ** 2
    lossy = np.pad(lossy, [(1, 1), (0, 0)], mode="edge")[..., None]
    lost = ((fine[::2] + fine[1::2] - coarse) * np.minimum(lossy[::2], lossy[1::2])).sum(axis=0)
    is_sharp = (lost > _UNRESOLVED) | ((chances * lossy).max(axis=0) > 0.4)
    return fine.sum(axis=0) + lost / 3, is_sharp


def _log_ratios(likelihood: Likelihood, parameters: Floats, neighbours: int) -> Floats:
    """log p(y | θ) / p(y) at one simulated reading y for each column of `parameters`."""
    count = parameters.shape[1]
    levels, dither = (np.arange(count) * np.array([[0.5 * 5**0.5 + 0.5], [2**0.5]]) + 0.5) % 1
    levels = np.clip(levels, 1e-6, 1 - 1e-6)
    readings = likelihood.quantile(levels, parameters)
    if likelihood.is_discrete:  # spread evenly up to the next count, which keeps the ratio
        own = _chances(likelihood, readings, readings - 1, parameters)
        return np.asarray(np.log(own / _density(readings + dither, neighbours) + 1e-300))
    step = 0.02 * np.minimum(levels, 1 - levels)
    width = np.subtract(*likelihood.quantile(levels + np.array([step, -step]), parameters))
    ratios = 2 * step / np.maximum(width, np.abs(np.spacing(readings)) + 1e-150)
    _, which, repeats = np.unique(readings, return_inverse=True, return_counts=True)
    is_atom: Bools = np.isin(readings, likelihood.censored or ())
    if is_atom.any():
        own = _chances(likelihood, readings, np.nextafter(readings, -np.inf), parameters)
        ratios[is_atom] = (own * count / repeats[which])[is_atom]
    if (others := count - is_atom.sum()) > 1:
        ratios[~is_atom] /= _density(readings[~is_atom], neighbours) * others / count
    return np.asarray(np.log(ratios + 1e-300))


def _chances(
    likelihood: Likelihood, readings: Floats, before: Floats, parameters: Floats
) -> Floats:
    """Of each reading. `cdf` leaves out that of an upper censoring limit."""
    up_to, below = likelihood.cdf(np.array([readings, before]), parameters)
    if likelihood.censored:
        up_to = np.where(readings >= likelihood.censored[1], 1, up_to)
    return np.asarray(np.maximum(up_to - below, 0))


def _density(values: Floats, neighbours: int) -> Floats:
    """At each of these draws, from the distance to its nearest neighbours but so many."""
    order, k = values.argsort(), min(neighbours, len(values) - 1)
    ordered = values[order]
    # The windows of k + 1 values that hold a value move up until their middle passes it.
    first = (ordered[:-k] + ordered[k:]).searchsorted(2 * ordered) - np.array([[0], [1]])
    first = np.clip(first, 0, len(values) - k - 1)
    reach = np.maximum(ordered - ordered[first], ordered[first + k] - ordered).min(axis=0)
    density = np.empty(len(values))
    density[order] = (k - 0.25) / (2 * reach * len(values) + 1e-150)
    return density
