"""Leaves out of an episode's sums the tiles that are sure to hold next to none of its posterior.

Such dormant tiles stand first in its list, and still take in every reading. Each has a ceiling: a
bound on the log of its mass × (1 + z²), with z in the prior's units. The ceiling stays true as long
as no reading has a positive score, and its tile wakes when the others have fallen to it.
"""

import math

import numpy as np

from active_env._compiled import inlined, outlined
from active_env._compiled.lanes import (
    WIDTH,
    largest,
    load,
    log,
    maximum,
    minimum,
    single,
    store,
    total,
)
from active_env.beliefs.quadrature.mesh import Mesh, n_nodes
from active_env.beliefs.quadrature.resolution import hidden_height
from active_env.beliefs.quadrature.tiles import LOWEST_LOG

_NEGLIGIBLE = 5e-3  # the most of the mass or of the variance that all dormant tiles may hold
_MARGIN = 2.5  # in logs: tiles wake this early, so that few sums have to be done again


@outlined
def arrange(mesh: Mesh, row: int) -> None:
    """Make dormant the tiles whose ceilings lie well below the row's floor, and wake the others."""
    ceilings, floor = mesh.slots.ceiling, mesh.floor[row] - _MARGIN
    first, last = 0, mesh.n_slots[row] - 1
    while first <= last:
        if ceilings[row, first] < floor:
            first += 1
            continue
        if ceilings[row, last] < floor:
            _swap(mesh, row, first, last)
        last -= 1
    mesh.n_dormant[row] = first


@inlined
def _swap(mesh: Mesh, row: int, one: int, other: int) -> None:
    tile, logs, ceiling = mesh.slots.tile, mesh.slots.logs, mesh.slots.ceiling
    tile[row, one], tile[row, other] = tile[row, other], tile[row, one]
    ceiling[row, one], ceiling[row, other] = ceiling[row, other], ceiling[row, one]
    for node in range(0, n_nodes(mesh), WIDTH):
        kept = load(logs, (row, one, node))
        store(logs, (row, one, node), load(logs, (row, other, node)))
        store(logs, (row, other, node), kept)


@outlined
def must_wake(mesh: Mesh, row: int) -> bool:
    """After `summarise`, set the row's floor, and say whether a dormant tile may reach it."""
    moments, stretch = mesh.moments, 1.0  # the most by which 1 + z² exceeds that of the prior
    for part in range(len(moments.parts)):
        shift = moments.mean[part, row] - moments.prior_mean[part]
        stretch += (mesh.prior_sd[part] ** 2 + shift**2) / moments.covariance[part, part, row]
    share = _NEGLIGIBLE * mesh.mass[row] / (mesh.n_slots[row] * stretch)
    mesh.floor[row] = floor = mesh.top[row] + math.log(share)
    highest = -np.inf
    for slot in range(mesh.n_dormant[row]):
        highest = max(highest, mesh.slots.ceiling[row, slot])
    return bool(highest > floor)


@outlined
def set_ceilings(mesh: Mesh, row: int) -> None:
    """For the tiles that are awake, once the row is settled. A heavy tile's is infinite."""
    light = math.exp(mesh.floor[row] - mesh.top[row] - _MARGIN)
    for slot in range(mesh.n_dormant[row], mesh.n_slots[row]):
        mass = single(0.0)
        for node in range(0, n_nodes(mesh), WIDTH):
            mass += load(mesh.weights, (slot, node))
        mesh.slots.ceiling[row, slot] = _ceiling(mesh, row, slot) if total(mass) < light else np.inf


@inlined
def _ceiling(mesh: Mesh, row: int, slot: int) -> float:
    tile, highest = mesh.slots.tile[row, slot], single(LOWEST_LOG)
    for node in range(0, n_nodes(mesh), WIDTH):
        height, importance = load(mesh.heights, (slot + 1, node)), single(1.0)
        for part in range(len(mesh.moments.parts)):
            height = maximum(hidden_height(mesh, slot, node, part, False), height)
            offset = load(mesh.tiles.theta, (tile, part, node)) - mesh.moments.prior_mean[part]
            score = single(offset * (1 / mesh.prior_sd[part]))
            importance += score * score
        highest = maximum(height + log(minimum(importance, 1e30)), highest)
    # Heights are in single precision, so one far below the top has lost its last digits.
    return float(mesh.top[row] + 0.999 * largest(highest) + math.log(mesh.tiles.volume[tile]))
