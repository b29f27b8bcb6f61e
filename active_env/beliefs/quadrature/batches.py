"""Joins sources that differ only in their functions, so that tabulating them takes few calls."""

import copy
import functools
from collections.abc import Hashable
from typing import Any, NamedTuple

import numpy as np

from active_env.arrays import Floats, Ints
from active_env.problem import Problem
from active_env.problem.aims.base import Function
from active_env.problem.likelihoods import Likelihood
from active_env.problem.likelihoods.laws import SCIPY
from active_env.tracing.graph import CONSTANT, Graph


class Batch(NamedTuple):
    """`likelihood` takes the same values of θ once for each of the `sources`, one after another."""

    sources: Ints
    likelihood: Likelihood
    terms: Ints | slice  # their places among all sources' terms, by term and then by source


def batches(problem: Problem) -> list[Batch]:
    if Batch not in problem.shared:
        alike: dict[Hashable, list[int]] = {}
        for source, likelihood in enumerate(problem.likelihoods):
            alike.setdefault(_kind(likelihood) or source, []).append(source)
        problem.shared[Batch] = [_batch(problem, np.array(some)) for some in alike.values()]
    found: list[Batch] = problem.shared[Batch]
    return found


def _kind(one: Likelihood) -> Any:
    """None for a source that stays alone, as its terms may use more than its functions' values."""
    if one.code == SCIPY or one.is_discrete:
        return None
    numbers = (None if callable(value) else float(value) for value in one.arguments.values())
    return type(one), one.scipy_name, one.signal_is_positive, *numbers


def _batch(problem: Problem, sources: Ints) -> Batch:
    members, first = [problem.likelihoods[k] for k in sources], problem.laws.first_term
    start, end = first[sources[0] : sources[0] + 2]
    if len(members) == 1:
        return Batch(sources, members[0], slice(start, end))
    joint, probes = copy.copy(members[0]), problem.prior.shown(problem.prior.probes[:, :64])
    joint.arguments = {
        name: _Joined(members, name, probes) if callable(value) else value
        for name, value in joint.arguments.items()
    }
    return Batch(sources, joint, np.add.outer(np.arange(end - start), first[sources]).ravel())


class _Joined:
    """One argument of several sources. Traces of one shape run as one, on arrays of constants."""

    def __init__(self, members: list[Likelihood], name: str, probes: Floats) -> None:
        self._count, self._calls = len(members), dict[int, tuple[Ints | int, Function]]()
        alike: dict[Hashable, list[tuple[int, Graph]]] = {}
        for row, one in enumerate(members):
            self._calls[row] = row, one.arguments[name]
            if graph := one.graphs[name]:
                shape = (step[:2] if step.operation is CONSTANT else step for step in graph.steps)
                alike.setdefault(tuple(shape), []).append((row, graph))
        for rows, graphs in (zip(*some, strict=True) for some in alike.values() if len(some) > 2):
            constants = [[s.value for s in one.steps if s.operation is CONSTANT] for one in graphs]
            together = functools.partial(_run, graphs[0], np.array(constants).T[..., None])
            values = np.broadcast_to(together(probes), (len(rows), probes.shape[-1]))
            # Only to the bit, as no result may depend on whether a tile has a table.
            with np.errstate(all="ignore"):
                apart = [self._calls[row][1](probes) for row in rows]
            if all(np.array_equal(*pair) for pair in zip(values, apart, strict=True)):
                self._calls = {row: call for row, call in self._calls.items() if row not in rows}
                self._calls[rows[0]] = np.array(rows), together

    def __call__(self, repeated: Floats) -> Floats:
        values = np.empty((self._count, repeated.shape[-1] // self._count))
        theta = repeated[..., : values.shape[1]]
        for rows, function in self._calls.values():
            values[rows] = function(theta)
        return values.ravel()


def _run(graph: Graph, constants: Floats, theta: Floats) -> Any:
    columns = iter(constants)
    return graph.fold(
        list(np.atleast_2d(theta)), lambda _: next(columns), lambda f, *x: np.asarray(f(*x), float)
    )
