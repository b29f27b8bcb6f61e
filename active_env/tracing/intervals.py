"""Bounds on a graph over boxes of inputs, by interval arithmetic."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import special

from active_env.arrays import Floats
from active_env.tracing.graph import Graph, Operation

Interval = tuple[Any, Any]
_LINE = (-np.inf, np.inf)
# Functions that rise, or fall, in every operand; with their domains.
_MONOTONE: dict[Operation, Interval] = {
    **dict.fromkeys([np.add, np.maximum, np.minimum, np.fmax, np.fmin, np.logaddexp], _LINE),
    **dict.fromkeys([np.exp, np.expm1, np.tanh, np.sinh, np.arctan, np.arcsinh, np.cbrt], _LINE),
    **dict.fromkeys([np.floor, np.ceil, np.rint, np.trunc, np.sign], _LINE),
    **dict.fromkeys([special.expit, special.log_expit, special.ndtr, special.log_ndtr], _LINE),
    **dict.fromkeys([special.erf, special.erfc, special.erfcx, special.exprel], _LINE),
    **dict.fromkeys([special.expm1, special.exp10, special.exp2], _LINE),
    **dict.fromkeys([np.log, np.sqrt], (0, np.inf)),
    **dict.fromkeys([np.log1p, special.log1p], (-1, np.inf)),
    **dict.fromkeys([np.arcsin, np.arccos, np.arctanh], (-1, 1)),
    **dict.fromkeys([special.logit, special.ndtri], (0, 1)),
}


def bounds(graph: Graph, low: Floats, high: Floats) -> tuple[Floats, Floats]:
    """The least and the most that `graph` can be in each box, where it is defined, up to rounding.

    `low` and `high` have the inputs on their first axis, and may be infinite. The bounds close
    in as a box shrinks, unless the graph has a function with no rule here, which is unbounded.
    """
    boxes = list(zip(low, high, strict=True))
    least, most = graph.fold(boxes, lambda value: (np.float64(value),) * 2, _bound)
    return least + np.zeros(low.shape[1:]), most + np.zeros(low.shape[1:])


def _bound(operation: Operation, *operands: Interval) -> Interval:
    if operation in _MONOTONE:
        domain = _MONOTONE[operation]
        if domain is not _LINE:
            operands = (tuple(np.clip(end, *domain) for end in operands[0]),)
        low, high = _hull(*(operation(*ends) for ends in zip(*operands, strict=True)))
    else:
        low, high = _RULES[operation](*operands) if operation in _RULES else _LINE
    return np.fmax(low, -np.inf), np.fmin(high, np.inf)  # NaN, as from ∞ − ∞, bounds nothing


def _hull(*values: Any) -> Interval:
    return functools.reduce(np.minimum, values), functools.reduce(np.maximum, values)


def _multiply(x: Interval, y: Interval) -> Interval:
    products = [a * b for a in x for b in y]
    return _hull(*(np.where(np.isnan(product), 0, product) for product in products))  # 0 × ∞


def _reciprocal(x: Interval) -> Interval:
    low, high = x
    least = np.where((low < 0) & (high >= 0), -np.inf, 1 / high)
    return least, np.where((low <= 0) & (high > 0), np.inf, 1 / low)


def _absolute(x: Interval) -> Interval:
    return np.maximum(np.maximum(x[0], -x[1]), 0), np.maximum(-x[0], x[1])


def _power(x: Interval, y: Interval) -> Interval:
    if np.ndim(y[0]) == 0 and y[0] == y[1] and y[0] % 1 == 0:
        if y[0] < 0:
            return _reciprocal(_power(x, (-y[0], -y[0])))
        return _hull(*(end ** y[0] for end in (x if y[0] % 2 else _absolute(x))))
    return _hull(*(np.maximum(a, 0) ** b for a in x for b in y))


def _cos(x: Interval) -> Interval:
    low, high = _hull(np.cos(x[0]), np.cos(x[1]))
    first, last = x[0] / (2 * np.pi), x[1] / (2 * np.pi)
    has_trough, has_crest = np.floor(last - 0.5) >= first - 0.5, np.floor(last) >= first
    return np.where(has_trough, -1, low), np.where(has_crest, 1, high)


def _where(test: Interval, x: Interval, y: Interval) -> Interval:
    never, always = (test[0] == 0) & (test[1] == 0), (test[0] > 0) | (test[1] < 0)
    either = np.minimum(x[0], y[0]), np.maximum(x[1], y[1])
    low, high = (np.where(always, x[end], np.where(never, y[end], either[end])) for end in (0, 1))
    return low, high


def _arctan2(y: Interval, x: Interval) -> Interval:
    low, high = _hull(*(np.arctan2(b, a) for b in y for a in x))
    meets_cut = (x[0] <= 0) & (y[0] <= 0) & (y[1] >= 0)
    return np.where(meets_cut, -np.pi, low), np.where(meets_cut, np.pi, high)


_RULES: dict[Operation, Callable[..., Interval]] = {
    np.subtract: lambda x, y: (x[0] - y[1], x[1] - y[0]),
    np.multiply: _multiply,
    np.divide: lambda x, y: _multiply(x, _reciprocal(y)),
    np.absolute: _absolute,
    np.square: lambda x: _hull(*map(np.square, _absolute(x))),
    np.cosh: lambda x: _hull(*map(np.cosh, _absolute(x))),
    np.power: _power,
    np.cos: _cos,
    np.sin: lambda x: _cos((x[0] - np.pi / 2, x[1] - np.pi / 2)),
    np.arctan2: _arctan2,
    np.less: lambda x, y: (1.0 * (x[1] < y[0]), 1.0 * (x[0] < y[1])),
    np.less_equal: lambda x, y: (1.0 * (x[1] <= y[0]), 1.0 * (x[0] <= y[1])),
    np.where: _where,
}
