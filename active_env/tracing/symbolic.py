"""An array of nodes that NumPy takes for an array of numbers."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

from active_env.tracing.graph import Node, apply


class Symbolic(NDArrayOperatorsMixin):
    """What it cannot do raises, and the function that asked for it is then not traced."""

    dtype = np.dtype(float)

    def __init__(self, nodes: Any) -> None:
        self.nodes = np.asarray(nodes, object)

    def __array_ufunc__(
        self, ufunc: Any, method: Any, *operands: Any, out: Any = None, **options: Any
    ) -> Any:
        options.pop("dtype", None)
        if ufunc is np.matmul:
            result = _symbolic(np.matmul(*_plain(operands)))
        else:
            on_nodes = np.frompyfunc(functools.partial(apply, ufunc), ufunc.nin, 1, identity=None)
            result = _symbolic(getattr(on_nodes, method)(*_plain(operands), **options))
        if out and isinstance(out[0], Symbolic):
            out[0][...] = result
            return out[0]
        return result  # also for `numbers += symbolic`, which then binds the name anew

    def __array_function__(self, function: Any, types: Any, operands: Any, options: Any) -> Any:
        if function in _FUNCTIONS:
            return _FUNCTIONS[function](*operands, **options)
        if function in _ON_OBJECTS:
            return _symbolic(function(*_plain(operands), **options))
        return NotImplemented

    def __getattr__(self, name: str) -> Any:
        if name in ("shape", "ndim", "size", "T", "reshape", "ravel", "flatten", "transpose"):
            found = getattr(self.nodes, name)
            return (lambda *given: Symbolic(found(*given))) if callable(found) else _symbolic(found)
        if name in ("sum", "prod", "mean", "max", "min", "clip", "dot", "copy", "squeeze"):
            return functools.partial(getattr(np, name), self)
        raise AttributeError(name)

    def astype(self, dtype: Any, copy: bool = True) -> Any:
        return {"f": np.copy, "i": np.trunc}[np.dtype(dtype).kind](self)  # type: ignore[operator]

    def __len__(self) -> int:
        return len(self.nodes)

    def __getitem__(self, index: Any) -> Any:
        return Symbolic(self.nodes[index])

    def __setitem__(self, index: Any, value: Any) -> None:
        self.nodes[index] = _plain(value)

    def __array__(self, dtype: Any = None, copy: Any = None) -> Any:
        return self.nodes.astype(dtype or object)

    def __bool__(self) -> bool:
        raise TypeError("a function that branches on θ cannot be traced")


def _plain(value: Any) -> Any:
    if isinstance(value, list | tuple):
        return type(value)(map(_plain, value))
    return value.nodes if isinstance(value, Symbolic) else value


def _symbolic(value: Any) -> Any:
    if isinstance(value, list | tuple):
        return type(value)(map(_symbolic, value))
    return Symbolic(value) if isinstance(value, np.ndarray | Node) else value


def as_array(value: Any, dtype: Any = None, **options: Any) -> Any:
    """`np.array`, which keeps nodes symbolic."""
    array = np.array(_plain(value), **options)
    return Symbolic(array) if array.dtype == object else array.astype(dtype or array.dtype)


def reduction(ufunc: Any) -> Callable[..., Any]:
    return lambda x, axis=None, keepdims=False: ufunc.reduce(
        as_array(x), axis=axis, keepdims=keepdims
    )


def _where(*operands: Any) -> Any:
    return Symbolic(np.frompyfunc(functools.partial(apply, np.where), 3, 1)(*_plain(operands)))


def _clip(x: Any, a_min: Any = None, a_max: Any = None) -> Any:
    x = x if a_min is None else np.maximum(x, a_min)
    return x if a_max is None else np.minimum(x, a_max)


def _mean(x: Any, axis: Any = None, keepdims: bool = False) -> Any:
    total = np.sum(x, axis=axis, keepdims=keepdims)
    return total / (x.size / total.size)


def _norm(x: Any, *, axis: Any, keepdims: bool = False) -> Any:
    return np.sqrt(np.sum(x * x, axis, keepdims=keepdims))


def _polynomial(factors: Any, x: Any) -> Any:
    return functools.reduce(lambda value, factor: value * x + factor, factors)


def _sinc(x: Any) -> Any:
    return np.where(abs(x) > 0, np.sin(np.pi * x) / (np.pi * x), 1.0)


_FUNCTIONS: dict[Any, Callable[..., Any]] = {
    np.where: _where,
    np.clip: _clip,
    np.sum: reduction(np.add),
    np.prod: reduction(np.multiply),
    np.max: reduction(np.maximum),
    np.min: reduction(np.minimum),
    np.mean: _mean,
    np.sinc: _sinc,
    np.linalg.norm: _norm,
    np.polyval: _polynomial,
}
# These only move, add and multiply, which NumPy can do with arrays of any objects.
_ON_OBJECTS = {
    *(np.dot, np.tensordot, np.einsum, np.inner, np.cumsum, np.diff),
    *(np.stack, np.vstack, np.hstack, np.column_stack, np.concatenate, np.split, np.take, np.copy),
    *(np.reshape, np.ravel, np.squeeze, np.expand_dims, np.transpose, np.moveaxis, np.swapaxes),
    *(np.atleast_1d, np.atleast_2d, np.broadcast_to, np.broadcast_arrays, np.flip, np.roll),
    *(np.zeros_like, np.ones_like, np.full_like, np.shape, np.ndim, np.size),
}
