"""Adds the readings that compiled code could not: scipy's, and those on tiles without tables."""

import numpy as np

from active_env._compiled import compiled, kernel
from active_env._compiled.lanes import WIDTH, store
from active_env.arrays import Floats, Ints
from active_env.beliefs.quadrature.mesh import CURRENT, Mesh
from active_env.beliefs.quadrature.tiles import NOT_BUILT, TileStore
from active_env.problem import Problem
from active_env.problem.likelihoods.laws import SCIPY, Laws

_NODES_AT_A_TIME = 2**21


def catch_up(problem: Problem, tiles: TileStore, mesh: Mesh, rows: Ints, slots: Ints) -> None:
    """Bring these slots up to date, to the same bits as if compiled code had done it."""
    ledger, nodes = mesh.ledger, len(mesh.rule.weight)
    now = ledger.n_samples[rows]
    ends = (now - mesh.slots.behind[rows, slots]).cumsum()
    mesh.slots.behind[rows, slots], mesh.is_behind[rows] = CURRENT, False
    for first in range(0, ends[-1], _NODES_AT_A_TIME // nodes):
        pairs = np.arange(first, min(first + _NODES_AT_A_TIME // nodes, ends[-1]))
        owner = np.searchsorted(ends, pairs, side="right")  # a pair is a slot and a reading
        entry, place = (
            (now[owner] - (ends[owner] - pairs), rows[owner]),
            (rows[owner], slots[owner]),
        )
        sources, readings, own = (
            ledger.sources[entry],
            ledger.readings[entry],
            mesh.slots.tile[place],
        )
        order = np.flatnonzero(~np.isnan(readings))
        scores, read = np.zeros((len(pairs), nodes)), sources[order]
        for source in np.flatnonzero(np.bincount(read)).tolist():
            some = order[read == source]
            scores[some] = _scores(problem, tiles, source, readings[some], own[some])
        _add_in_order(mesh.slots.logs, *place, scores)


def _scores(problem: Problem, tiles: TileStore, source: int, readings: Floats, own: Ints) -> Floats:
    likelihood, places = problem.likelihoods[source], tiles.tiles.place[own]
    if places.min() != NOT_BUILT:
        terms = tiles.tables.terms[places, slice(*problem.laws.first_term[source : source + 2])]
    else:
        theta = tiles.theta(own)
        terms = likelihood.terms(theta, tiles.parameters(source, theta))
        terms = terms.reshape(len(terms), len(own), -1).swapaxes(0, 1)
    if likelihood.code == SCIPY:
        return likelihood.log_likelihood(readings[:, None], terms.swapaxes(0, 1))
    scores = np.empty_like(terms[:, 0], order="C")
    _score(problem.compiled_laws, source, readings, np.ascontiguousarray(terms), scores)
    return scores


@kernel
def _score(laws: Laws, source: int, readings: Floats, terms: Floats, out: Floats) -> None:
    for pair, reading in enumerate(readings):
        for node in range(0, out.shape[1], WIDTH):
            store(out, (pair, node), laws.score(source, reading, terms, pair, 0, node))


@compiled
def _add_in_order(logs: Floats, rows: Ints, slots: Ints, scores: Floats) -> None:
    for pair in range(len(rows)):
        for node in range(scores.shape[1]):
            logs[rows[pair], slots[pair], node] += scores[pair, node]
