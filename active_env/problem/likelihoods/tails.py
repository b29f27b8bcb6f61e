"""The log-chance of a scipy family's tail, also where scipy's own rounds to 0."""

from typing import Any

import numpy as np
from scipy import special, stats

from active_env.arrays import Floats

# An exp-sinh rule for integrals from 0 to ∞, which suits tails that fall like a power too.
_PLACES = np.arange(-26, 31)[:, None] / 8
_NODES = np.exp(np.pi / 2 * np.sinh(_PLACES))
_LOG_WEIGHTS = np.log(_NODES * np.pi / 16 * np.cosh(_PLACES))
_COUNTS = np.arange(64)[:, None]


def log_tail(family: Any, limit: float, side: int, parameters: Floats) -> Floats:
    """For each column of parameters: log P(X ≤ limit) if `side` is −1, log P(X ≥ limit) if 1."""
    is_discrete = isinstance(family, stats.rv_discrete)
    name, edge = ("cdf", limit) if side < 0 else ("sf", limit - is_discrete)
    general = stats.rv_discrete if is_discrete else stats.rv_continuous

    def has_formula(name: str) -> bool:
        return getattr(type(family), f"_{name}") is not getattr(general, f"_{name}")

    with np.errstate(all="ignore"):
        if has_formula(f"log{name}"):
            value = np.array(getattr(family, f"log{name}")(edge, *parameters))
        else:
            value = np.array(np.log(np.maximum(getattr(family, name)(edge, *parameters), 0)))
        # Without a formula it is a difference from 1. Below −746 it must have come from a log.
        rounds = (value < (-650 if has_formula(name) else -15)) & (value > -746)
        if (far := rounds | (value == -np.inf)).any():
            add_up = _summed if is_discrete else _integrated
            value[far] = np.fmax(add_up(family, limit, side, parameters[:, far]), -np.inf)
    return value


def _summed(family: Any, limit: float, side: int, parameters: Floats) -> Floats:
    """The nearest counts, and the rest as a geometric series."""
    terms = family.logpmf(limit + side * _COUNTS, *parameters)
    ratio = terms[-1] - terms[-2]
    terms[-1] -= np.where(ratio < 0, np.log(-np.expm1(ratio)), 0)
    return np.asarray(special.logsumexp(terms, axis=0))


def _integrated(family: Any, limit: float, side: int, parameters: Floats) -> Floats:
    """In units of the distance over which the density falls by e, and never past its support."""
    room = np.minimum(side * (family.support(*parameters)[side > 0] - limit), 1e300)
    step = 1e-6 * np.minimum(room, abs(limit - parameters[-2]) + parameters[-1])
    here, further = family.logpdf(limit + side * step * np.array([[0], [1]]), *parameters)
    unit = np.fmin(step / abs(here - further), np.minimum(room, 1e6 * step))
    shrinking = -_NODES * (unit / room)
    distances = _NODES * unit * special.exprel(shrinking)
    logs = family.logpdf(limit + side * distances, *parameters)
    terms = np.where(logs < np.inf, logs + shrinking + _LOG_WEIGHTS, -np.inf)
    return np.asarray(special.logsumexp(terms, axis=0) + np.log(unit))
