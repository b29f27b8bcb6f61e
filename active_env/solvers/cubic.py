"""Cubic interpolation on an even grid, as weights that serve many tables at once."""

import numpy as np

from active_env.arrays import Floats, Ints

STENCIL = np.arange(4)


def stencil(place: Floats, points: int) -> tuple[Ints, Floats]:
    """The first of the four points around each place in [0, 1], and their weights on a new axis."""
    place = np.clip(place, 0, 1) * (points - 1)
    first = np.clip(place.astype(np.int64) - 1, 0, points - 4)
    a = place - first
    b, c, d = a - 1, a - 2, a - 3
    low, high = a * b, c * d
    return first, np.stack([b * high / -6, a * high / 2, low * d / -2, low * c / 6], axis=-1)


def matrix(places: Floats, points: int, weights: Floats | float = 1.0) -> Floats:
    """Maps a table's values to the weighted sum of their interpolants over each row of places."""
    first, factors = stencil(places, points)
    entries = (first + points * np.arange(len(places))[:, None])[..., None] + STENCIL
    factors *= np.asarray(weights)[..., None]
    sums = np.bincount(entries.ravel(), factors.ravel(), len(places) * points)
    return sums.reshape(len(places), points).astype(float, copy=False)
