"""The field and its readings at each location, as mixtures of normals.

An array of normals has their weights, means and variances on its first axis.
"""

import numpy as np
from scipy import special

from active_env.arrays import Floats
from active_env.selection.components import PointField

_CUTS = np.array([-7, -4.5, -3, -1.5, 0, 1.5, 3, 4.5, 7])  # in SDs about each mean
_MOST_CUT = 24  # the heaviest normals, and the widest, set where the integral is cut
_STRATA = special.ndtr(np.linspace(-3.5, 3.5, 31))


def mixture_entropy(weights: Floats, means: Floats, variances: Floats) -> Floats:
    """Of K mixtures of normals, given as component × K."""
    sds, (nodes, shares) = np.sqrt(variances), special.roots_sh_legendre(4)
    cut = np.union1d(weights.max(axis=1).argsort()[-_MOST_CUT:], (weights * sds).argmax(axis=0))
    cut = np.union1d(cut, [means.argmin(axis=0), means.argmax(axis=0)])
    cuts = np.sort(np.concatenate(means[cut] + sds[cut] * _CUTS[:, None, None]), axis=0)
    widths = np.diff(cuts, axis=0)
    readings = cuts[:-1] + widths * nodes[:, None, None]
    density = sum(
        weight / (sd * np.sqrt(2 * np.pi)) * np.exp(-0.5 * ((readings - mean) / sd) ** 2)
        for weight, mean, sd in zip(weights, means, sds, strict=True)
    )
    return np.asarray(np.einsum("n,nck,ck->k", shares, special.entr(density), widths))


def as_normals(weight: float, field: PointField) -> Floats:
    """3×C×K: one normal for each stratum of the particles' values at each location."""
    values, mass = field.points(fine=False)
    order = values.argsort(axis=1)
    values, mass = np.take_along_axis(values, order, axis=1), mass[order]
    size, places = len(_STRATA) + 1, np.arange(len(values))[:, None]
    strata = _STRATA.searchsorted(mass.cumsum(axis=1) - mass / 2) + size * places

    def total(terms: Floats) -> Floats:
        return np.bincount(strata.ravel(), terms.ravel(), size * len(values)).astype(float)

    weights = total(mass) + 1e-300
    means = total(mass * values) / weights
    variances = total(mass * (values - means[strata]) ** 2) / weights
    return np.reshape([weight * weights, means, variances], (3, -1, size)).swapaxes(1, 2)


def with_noise(normals: Floats, shares: Floats, variances: Floats) -> Floats:
    """The normals of a reading, where the noise has these shares of these variances by location."""
    weight, mean, variance = normals
    kinds = zip(shares, variances, strict=True)
    return np.concatenate([[weight * share, mean, variance + own] for share, own in kinds], axis=-2)


def field_information(normals: Floats, shares: Floats, variances: Floats) -> Floats:
    """K: the information about the field in a reading, H(reading) − H(noise)."""
    known = np.zeros_like(normals[:, :1])
    known[0] = 1
    fields = normals[:, normals[0].max(axis=1) > 1e-12], known
    reading, noise = (mixture_entropy(*with_noise(one, shares, variances)) for one in fields)
    return np.maximum(reading - noise, 0)
