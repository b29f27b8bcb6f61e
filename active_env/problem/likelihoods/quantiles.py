"""Quantiles of a continuous family with fixed shapes, where scipy would search for each one."""

import functools
from typing import Any

import numpy as np
from scipy import interpolate, special, stats

from active_env.arrays import Floats

_SCORES = np.linspace(-5, 5, 257)
_TOLERANCE = 1e-5  # as a share of the nearer tail


def standard_quantiles(family: Any, shapes: tuple[float, ...], levels: Floats) -> Floats:
    if type(family)._ppf is not stats.rv_continuous._ppf:  # it has a formula
        return np.asarray(family.ppf(levels, *shapes))
    values = np.asarray(_spline(family, shapes)(special.ndtri(levels)))
    error = np.abs(family.cdf(values, *shapes) - levels)
    if (wrong := ~(error <= _TOLERANCE * np.minimum(levels, 1 - levels))).any():
        values[wrong] = family.ppf(levels[wrong], *shapes)
    return values


@functools.lru_cache(256)
def _spline(family: Any, shapes: tuple[float, ...]) -> Any:
    values = np.nan_to_num(family.ppf(special.ndtr(_SCORES), *shapes), posinf=0, neginf=0)
    return interpolate.CubicSpline(_SCORES, values)
