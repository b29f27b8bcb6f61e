"""The information about the field in one more reading: H(reading) − H(noise)."""

import numpy as np
from scipy import special

from active_env.arrays import Floats
from active_env.selection.components import NormalField, PointField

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


def as_normals(weight: float, field: NormalField | PointField) -> Floats:
    """A field as a few normals at each location: their weights, means and variances."""
    if isinstance(field, NormalField):
        return np.array([[weight + 0 * field.mean], [field.mean], [(field.root**2).sum(axis=0)]])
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


def field_information(normals: Floats, noise: Floats, outliers: float) -> Floats:
    """K values, from the field's weights, means and variances, and the noise's two variances."""
    weights, means, variances = normals
    shares = np.array([1 - outliers, outliers])[: 1 + bool(outliers), None]
    noise, count = noise[: len(shares), : means.shape[1]], len(shares)
    entropy = mixture_entropy(
        np.concatenate(shares[:, None] * weights),
        np.tile(means, (count, 1)),
        np.concatenate(noise[:, None] + variances),
    )
    return np.maximum(entropy - mixture_entropy(shares + 0 * noise, 0 * noise, noise), 0)
