"""Find the graph of a function by calling it on symbolic arrays."""

import functools
import types
from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import special, stats

from active_env.arrays import Floats
from active_env.tracing.graph import INPUT, Graph, Node
from active_env.tracing.symbolic import Symbolic, as_array, reduction

_MOST_STEPS = 2000
_Frozen = type(stats.uniform())
_STAND_INS: dict[Any, Any] = {
    np.array: as_array,
    np.asarray: as_array,
    np.asanyarray: as_array,
    np.sum: reduction(np.add),  # NumPy would not ask a list of symbolic arrays
    np.prod: reduction(np.multiply),
    special.logsumexp: reduction(np.logaddexp),
}


def trace(function: Callable[..., Any], *probes: Floats) -> Graph | None:
    """The graph of `function`, or None unless one is found that gives its values at the probes.

    `probes` are the function's arguments, each n or m×n for n points. The graph's inputs are
    their rows, in order.
    """
    inputs = np.vstack(probes)
    nodes = np.array([[Node(INPUT, value=index)] for index in range(len(inputs))], object)
    groups = np.split(
        nodes, np.cumsum([len(np.atleast_2d(each)) for each in probes[:-1]], dtype=int)
    )
    arguments = [Symbolic(g if p.ndim > 1 else g[0]) for g, p in zip(groups, probes, strict=True)]
    try:
        with np.errstate(all="ignore"):
            output = np.asarray(_traceable(function, {})(*arguments), object)
            graph = Graph.of(output.item(), len(inputs))
            wanted = np.asarray(function(*(each.copy() for each in probes)), float)
            size = np.median(np.nan_to_num(abs(wanted)))
            agrees = np.allclose(graph(inputs), wanted, 1e-9, 1e-12 * size, equal_nan=True)
    except Exception:  # users' code may raise anything when it gets no real array
        return None
    return graph if agrees and len(graph.steps) <= _MOST_STEPS else None


def _traceable(value: Any, copies: dict[Any, Any]) -> Any:
    """A copy that finds stand-ins for those library functions that insist on real arrays."""
    if isinstance(value, types.ModuleType):
        return _Module(value) if value.__name__.split(".")[0] in ("numpy", "scipy") else value
    if isinstance(value, stats.rv_continuous | _Frozen):
        return _Distribution(value)
    if isinstance(value, types.MethodType) and isinstance(
        value.__self__, stats.rv_continuous | _Frozen
    ):
        return getattr(_Distribution(value.__self__), value.__name__)
    if isinstance(value, functools.partial):
        return functools.partial(_traceable(value.func, copies), *value.args, **value.keywords)
    if callable(value) and value.__hash__ and value in _STAND_INS:
        return _STAND_INS[value]
    if not isinstance(value, types.FunctionType) or str(value.__module__).startswith(
        ("numpy", "scipy")
    ):
        return value
    if value not in copies:
        names, cells = dict(value.__globals__), value.__closure__ or ()
        closure = tuple(types.CellType() for _ in cells)
        copy = copies[value] = types.FunctionType(value.__code__, names, closure=closure)
        copy.__defaults__ = tuple(_traceable(each, copies) for each in value.__defaults__ or ())
        copy.__kwdefaults__ = value.__kwdefaults__
        for name in _names(value.__code__) & names.keys():
            names[name] = _traceable(names[name], copies)
        for new, old in zip(closure, cells, strict=True):
            new.cell_contents = _traceable(old.cell_contents, copies)
    return copies[value]


def _names(code: types.CodeType) -> set[str]:
    inner = (_names(each) for each in code.co_consts if isinstance(each, types.CodeType))
    return set(code.co_names).union(*inner)


class _Module:
    def __init__(self, module: types.ModuleType) -> None:
        self._module = module

    def __getattr__(self, name: str) -> Any:
        return _traceable(getattr(self._module, name), {})


class _Distribution:
    """A scipy distribution without the checks around the formulas that its family defines."""

    def __init__(self, given: Any, *arguments: Any, **options: Any) -> None:
        if isinstance(given, _Frozen):
            given, arguments, options = given.dist, given.args, given.kwds
        self._family, self._arguments, self._options = given, arguments, options

    def __call__(self, *arguments: Any, **options: Any) -> "_Distribution":
        return _Distribution(self._family, *arguments, **options)

    def __getattr__(self, name: str) -> Callable[..., Any]:
        def method(x: Any, *arguments: Any, **options: Any) -> Any:
            family, arguments = self._family, (*self._arguments, *arguments)
            options |= self._options
            if not any(isinstance(each, Symbolic) for each in (x, *arguments, *options.values())):
                return getattr(family, name)(x, *arguments, **options)
            shapes, loc, scale = family._parse_args(*arguments, **options)
            low, high = family._get_support(*shapes)
            score = (x - loc) / scale
            held = np.clip(score, low, high) if np.isfinite([low, high]).any() else score
            value = {"cdf": family._cdf, "sf": family._sf, "pdf": family._pdf}[name](held, *shapes)
            if name != "pdf":
                return value
            return (value if held is score else np.where(abs(held - score) > 0, 0, value)) / scale

        return method
