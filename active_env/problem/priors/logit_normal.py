"""Mixtures of normals for the log-odds of numbers from 0 to 1, with given moments of those."""

import numpy as np
from scipy import optimize, special

from active_env.arrays import Floats
from active_env.problem.priors.mixture import CHUNK, NormalMixture

_SCORES = np.linspace(-10, 10, 401)
_WEIGHTS = special.softmax(-0.5 * _SCORES**2)
_ORDERS = np.arange(41)
# Orthonormal Hermite polynomials. Functions of two scores with correlation ρ have the covariance
# Σ aⱼ·bⱼ·ρʲ over j ≥ 1, where a and b are their coefficients (Mehler's formula).
_HERMITE = special.eval_hermitenorm(_ORDERS, _SCORES[:, None]) / special.factorial(_ORDERS) ** 0.5


def with_moments_of(mixture: NormalMixture, log_odds: Floats, values: Floats) -> NormalMixture:
    """Give each component the share, mean and covariance of its members among m×n `values`.

    The whole then has those of all the values, and no peak moves to make up for another.
    """
    centres, sums = special.expit(mixture.means), 0.0
    for start in range(0, values.shape[1], CHUNK):
        chances, _ = mixture.memberships(log_odds[:, start : start + CHUNK])
        offsets = np.insert(values[:, start : start + CHUNK] - centres[..., None], 0, 1, axis=1)
        sums += (offsets * chances[:, None]) @ offsets.swapaxes(1, 2)
    tallies = np.asarray(sums)
    counts = tallies[:, 0, 0]
    shifts = tallies[:, 0, 1:] / counts[:, None]
    covariances = tallies[:, 1:, 1:] / counts[:, None, None] - shifts[:, None] * shifts[..., None]
    matched = map(_matched, mixture.means, mixture.roots, centres + shifts, covariances)
    return NormalMixture(counts / counts.sum(), *map(np.array, zip(*matched, strict=True)))


def moments(mixture: NormalMixture) -> tuple[Floats, Floats]:
    """The mean and covariance of the numbers."""
    sds = np.linalg.norm(mixture.roots, axis=2)
    unit = mixture.roots / sds[..., None]
    series = _series(mixture.means, sds)
    mean = mixture.shares @ series[..., 0]
    series[..., 0] -= mean
    powers = (unit @ unit.swapaxes(1, 2))[..., None] ** _ORDERS
    return mean, np.einsum("k,kio,kjo,kijo->ij", mixture.shares, series, series, powers)


def _series(centre: Floats, sd: Floats) -> Floats:
    return np.asarray(
        special.expit(centre[..., None] + sd[..., None] * _SCORES) * _WEIGHTS @ _HERMITE
    )


def _matched(
    centre: Floats, root: Floats, mean: Floats, covariance: Floats
) -> tuple[Floats, Floats]:
    sds = np.linalg.norm(root, axis=1)
    centre, sds = np.transpose([*map(_matched_part, centre, sds, mean, np.diag(covariance))])
    series = _series(centre, sds)[:, 1:]
    products, correlation = series[:, None] * series, np.zeros_like(covariance)
    for step in 0.5 ** np.arange(1, 41):  # bisection, for all pairs at once
        reached = (products * correlation[..., None] ** _ORDERS[1:]).sum(axis=2)
        correlation += step * np.sign(covariance - reached)
    np.fill_diagonal(correlation, 1)
    values, vectors = np.linalg.eigh(correlation)
    # Curved dependence may ask for more than normal scores can give.
    least = 0.1 * np.linalg.svd(root / np.linalg.norm(root, axis=1)[:, None])[1][-1] ** 2
    factor = np.linalg.cholesky(vectors * np.maximum(values, least) @ vectors.T)
    return centre, factor * (sds / np.linalg.norm(factor, axis=1))[:, None]


def _matched_part(centre: float, sd: float, mean: float, variance: float) -> tuple[float, float]:
    """Unchanged where its members all but tie, as a density cannot follow them there."""

    def errors(change: Floats) -> Floats:
        series = _series(np.array(centre + sd * change[0]), sd * np.exp(change[1]))
        return np.array(
            [(series[0] - mean) / variance**0.5, np.log(series[1:] @ series[1:] / variance)]
        )

    with np.errstate(all="ignore"):
        found = optimize.root(errors, np.zeros(2))
    if not (abs(found.fun) < 1e-6).all() or found.x[1] < -2:
        return centre, sd
    return centre + sd * found.x[0], sd * np.exp(found.x[1])
