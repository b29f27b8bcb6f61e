"""The groups of θ's parts that the prior and the sources leave independent of each other."""

import functools
from collections.abc import Iterator, Sequence
from types import MappingProxyType
from typing import Any, NamedTuple, NoReturn

import numpy as np
from scipy import stats

from active_env.arrays import Bools, Floats, Ints
from active_env.problem.aims.base import Aim
from active_env.problem.likelihoods import Likelihood
from active_env.problem.priors import Prior
from active_env.problem.source import Source
from active_env.tracing import Graph

MAX_LINKED = 8


class Group(NamedTuple):
    parts: Ints
    sources: Ints  # the first group also has those that use no part


class NoAim(Aim):
    """That of a group's own problem, which only beliefs see."""

    def behaviour(self, probes: Floats) -> Iterator[str]:
        yield "no aim"

    def _refuse(self, *arguments: Any, **options: Any) -> NoReturn:
        raise TypeError("a group has no aim of its own: ask the whole problem's")

    cost = decision = loss = gain = _refuse


def parts_used(likelihood: Likelihood) -> Bools:
    """m: the parts of θ on which a source's readings may depend."""
    used = np.zeros(likelihood.prior.size, bool)
    for name, graph in likelihood.graphs.items():
        if graph is None:
            used |= _parts_noticed(likelihood.arguments[name], likelihood.prior)
        else:
            used[list(graph.parts)] = True
    return used


def _parts_noticed(function: Any, prior: Prior) -> Bools:
    """A part goes unnoticed if no other value of it, not even NaN, changes one bit at any probe."""
    theta, noticed = prior.probes.copy(), np.ones(prior.size, bool)
    for part, own in enumerate(prior.probes if prior.size > 1 else ()):
        results = []
        try:
            for theta[part] in (np.nan, own.min(), own.max(), own[::-1], np.roll(own, 1), own):
                with np.errstate(all="ignore"):
                    results.append(np.asarray(function(theta), float).tobytes())
            noticed[part] = len(set(results)) > 1
        except Exception:  # users' code may raise anything at NaN
            theta[part] = own
    return noticed


def linked_groups(prior: Prior, uses: Bools) -> tuple[Group, ...]:
    """The smallest groups that no source, and no dependence in the prior, reaches across."""
    label = np.arange(prior.size)
    for linked in (*map(list, prior.groups), *np.unique(uses[uses.sum(axis=1) > 1], axis=0)):
        label[np.isin(label, label[linked])] = label[linked].min()
    of_source = label[uses.argmax(axis=1)]
    return tuple(
        Group(np.flatnonzero(label == one), np.flatnonzero(of_source == one))
        for one in np.unique(label)
    )


def check_sizes(groups: Sequence[Group], uses: Bools, likelihoods: Sequence[Likelihood]) -> None:
    parts, sources = max(groups, key=lambda group: len(group.parts))
    if len(parts) <= MAX_LINKED:
        return
    cause = "the prior makes them depend on each other"
    if len(sources) and (counts := uses[sources].sum(axis=1)).max() > 1:
        widest = likelihoods[sources[counts.argmax()]]
        verb = "may use" if None in widest.graphs.values() else "uses"
        cause = f"sources share them, and {widest.label} {verb} {counts.max()}"
    raise ValueError(
        f"{len(parts)} parts of θ are linked, as {cause}. At most {MAX_LINKED} may be: more need "
        "groups that are independent in the prior and share no source"
    )


def own_sources(
    group: Group, sources: Sequence[Source], likelihoods: Sequence[Likelihood]
) -> list[Source]:
    """A group's sources, as functions of its parts alone. Without any, one that tells nothing."""
    own = []
    for k in group.sources:
        prior, arguments = likelihoods[k].prior, dict(sources[k].arguments)
        for name, graph in likelihoods[k].graphs.items():
            arguments[name] = (
                functools.partial(_filled_in, arguments[name], prior.median, group.parts.tolist())
                if graph is None
                else functools.partial(_traced, graph, group.parts.tolist())
            )
        names = {"name": likelihoods[k].label, "digest": f"{sources[k].digest} {group.parts}"}
        own.append(sources[k]._with(arguments=MappingProxyType(arguments), **names))
    return own or [Source(stats.bernoulli, p=0.5)]


def _traced(graph: Graph, parts: list[int], theta: Floats) -> Any:
    inputs: Any = {part: theta[place] for place, part in enumerate(parts)}
    return graph.fold(inputs, float, _as_number)


def _as_number(operation: Any, *operands: Any) -> Any:
    return 1.0 * operation(*operands)


def _filled_in(function: Any, median: Floats, parts: list[int], theta: Floats) -> Any:
    whole = np.repeat(median[:, None], theta.shape[1], axis=1)
    whole[parts] = theta
    return function(whole)
