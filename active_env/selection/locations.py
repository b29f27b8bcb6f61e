"""Locations on a line or a plane, held as a K×d array, and values given for each of them."""

import collections

import numpy as np
from numpy.typing import ArrayLike

from active_env.arrays import Floats


def finite(name: str, given: object) -> Floats:
    try:
        values = np.asarray(given).astype(float, casting="same_kind")
    except (TypeError, ValueError):
        raise TypeError(f"{name} must be numbers, not {given!r}") from None
    if not np.isfinite(values).all():
        raise ValueError(f"{name} must be finite, not {values[~np.isfinite(values)][0]}")
    return values


def one_each(name: str, given: object, count: int, of: str) -> Floats:
    """`count` numbers, from that many or from one for all."""
    values = finite(name, given)
    if values.shape not in ((), (count,)):
        raise ValueError(
            f"{name} must be one number, or one for each of the {count} {of}; "
            f"not of shape {values.shape}"
        )
    return np.full(count, values)


def checked_noise(noise: ArrayLike, count: int, name: str = "noise") -> Floats:
    sds = one_each(name, noise, count, "locations")
    if (wrong := (sds < 1e-50) | (sds > 1e50)).any():
        raise ValueError(f"{name} is a positive SD, from 1e-50 to 1e50, not {sds[wrong][0]:g}")
    return sds


def checked_points(locations: ArrayLike, most: int) -> Floats:
    points = finite("locations", locations)
    points = points[:, None] if points.ndim == 1 else points
    if points.ndim != 2 or points.shape[1] not in (1, 2):
        raise ValueError(
            "locations must be a list of numbers (a line) or of pairs (a plane), "
            f"not of shape {points.shape}"
        )
    if not 1 <= len(points) <= most:
        raise ValueError(f"there must be from 1 to {most:,} locations, not {len(points):,}")
    return points


def as_argument(points: Floats) -> Floats:
    """What a user's function gets as x: like θ, a plane's coordinates are on the first axis."""
    return np.array(points[:, 0] if points.shape[1] == 1 else points.T)


def squared_distances(origins: Floats, points: Floats) -> Floats:
    return np.asarray(((origins[:, None] - points) ** 2).sum(axis=2))


def default_names(points: Floats) -> list[str]:
    """Each location's coordinates, and a number from its second listing on."""
    names, seen = [], collections.Counter[str]()
    for point in np.where(np.abs(points) < 1e-12 * np.abs(points).max(), 0, points):
        name = ", ".join(f"{coordinate + 0.0:.10g}" for coordinate in point)
        name = f"x={name}" if len(point) == 1 else f"({name})"
        seen[name] += 1
        names.append(name if seen[name] == 1 else f"{name} #{seen[name]}")
    return names
