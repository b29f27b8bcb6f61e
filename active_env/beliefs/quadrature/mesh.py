"""Each episode's tiles and its log-density on them, and the weights and moments that follow."""

import math
from typing import NamedTuple

import numpy as np

from active_env._compiled import inlined, outlined
from active_env._compiled.lanes import (
    WIDTH,
    Lanes,
    double,
    exp,
    largest,
    load,
    maximum,
    minimum,
    prefetch,
    single,
    store,
    total,
)
from active_env.arrays import Bools, Floats, Ints, Singles
from active_env.beliefs.ledger import Ledger
from active_env.beliefs.moments import Moments
from active_env.beliefs.quadrature.rule import NODES, Rule
from active_env.beliefs.quadrature.tiles import LOWEST_LOG, Tables, Tiles
from active_env.problem.likelihoods.laws import Laws

CURRENT = -1  # in `Slots.behind`
# Why a posterior cannot be trusted: no θ was found for its readings, or doubles cannot resolve it.
SOUND, UNEXPLAINED, TOO_NARROW = range(3)


class Slots(NamedTuple):
    """By episode and by place in its list of tiles."""

    tile: Ints
    logs: Floats  # the log-density at each node, up to a constant
    split_axis: Ints
    behind: Ints  # the first reading that Python has yet to add to `logs`, or CURRENT
    ceiling: Floats  # see `dormancy`


class Mesh(NamedTuple):
    ledger: Ledger
    moments: Moments
    laws: Laws
    rule: Rule
    tiles: Tiles
    tables: Tables
    first_tiles: Ints  # those that resolve the prior
    prior_sd: Floats
    most_squares: Singles  # by part: the cap on z² in `importance`, for heavy tails
    has_ceilings: bool  # whether tiles may be dormant
    slots: Slots
    # By episode:
    n_slots: Ints
    n_dormant: Ints
    floor: Floats  # the highest ceiling that a dormant tile may have
    absorbed: Ints  # how many of its readings `logs` holds, or else is marked to be behind with
    n_passed: Ints  # how many of its first slots have passed the tests since its last reading
    tested: Floats  # the logs of its mass and of its variances' product when all were tested
    unresolved: Ints  # how many of its slots are marked to be split
    settled: Bools
    is_behind: Bools  # whether any of its slots is
    health: Ints
    revision: Ints  # rises whenever its posterior changes
    top: Floats  # the highest of its logs
    mass: Floats
    # For one episode at a time, by slot and node:
    heights: Singles  # logs − top, with a spare slot at each end
    weights: Singles
    scores: Singles  # by part first: (θ − mean) / SD


@inlined
def n_nodes(mesh: Mesh) -> int:
    nodes: int = NODES[len(mesh.moments.parts) - 1]
    return nodes


@inlined
def is_plane(mesh: Mesh) -> bool:
    """A constant to the compiler. On a line, a few tiles that stay in the cache are the rule."""
    return len(mesh.moments.parts) == 2


@inlined
def first_awake(mesh: Mesh, row: int) -> int:
    first: int = mesh.n_dormant[row] if is_plane(mesh) else 0
    return first


@inlined
def _weigh_at(mesh: Mesh, row: int, slot: int, node: int, top: float) -> Lanes:
    height = single(maximum(load(mesh.slots.logs, (row, slot, node)) - top, LOWEST_LOG))
    volume = mesh.tiles.volume[mesh.slots.tile[row, slot]]
    weight = exp(height) * (load(mesh.rule.weight, (node,)) * volume)
    store(mesh.heights, (slot + 1, node), height)
    store(mesh.weights, (slot, node), weight)
    return weight


@inlined
def _offset_at(mesh: Mesh, row: int, tile: int, part: int, node: int) -> Lanes:
    return load(mesh.tiles.theta, (tile, part, node)) - mesh.moments.mean[part, row]


@inlined
def _set_scores(mesh: Mesh, row: int, first: int) -> None:
    for part in range(len(mesh.moments.parts)):
        per_sd = 1 / math.sqrt(mesh.moments.covariance[part, part, row])
        for slot in range(first, mesh.n_slots[row]):
            for node in range(0, n_nodes(mesh), WIDTH):
                score = single(
                    _offset_at(mesh, row, mesh.slots.tile[row, slot], part, node) * per_sd
                )
                store(mesh.scores, (part, slot, node), maximum(minimum(score, 1e15), -1e15))


@outlined
def weigh(mesh: Mesh, row: int) -> None:
    """Fill `weights` and `scores` for an episode that is settled."""
    for slot in range(mesh.n_slots[row]):
        for node in range(0, n_nodes(mesh), WIDTH):
            _weigh_at(mesh, row, slot, node, mesh.top[row])
    _set_scores(mesh, row, 0)


@inlined
def summarise(mesh: Mesh, row: int) -> None:
    """Fill `heights`, `weights`, the posterior's moments and `scores`, from the tiles awake."""
    moments, nodes, first = mesh.moments, n_nodes(mesh), first_awake(mesh, row)
    has_second = is_plane(mesh)
    top = double(-np.inf)
    for slot in range(first, mesh.n_slots[row]):
        for node in range(0, nodes, WIDTH):
            for part in range(2 * has_second):
                prefetch(mesh.tiles.theta, (mesh.slots.tile[row, slot], part, node))
            top = maximum(load(mesh.slots.logs, (row, slot, node)), top)
    mesh.top[row] = highest = largest(top)
    # Sums about the last mean lose no digits, even for a narrow posterior far from 0.
    mass = sum_x = sum_xx = sum_y = sum_yy = sum_xy = double(0.0)
    for slot in range(first, mesh.n_slots[row]):
        tile = mesh.slots.tile[row, slot]
        for node in range(0, nodes, WIDTH):
            weight = double(_weigh_at(mesh, row, slot, node, highest))
            x = _offset_at(mesh, row, tile, 0, node)
            mass += weight
            sum_x += weight * x
            sum_xx += weight * x * x
            if has_second:
                y = _offset_at(mesh, row, tile, 1, node)
                sum_y += weight * y
                sum_yy += weight * y * y
                sum_xy += weight * x * y
    mesh.mass[row] = total(mass)
    per_mass = 1 / mesh.mass[row]
    shift_x = _set_moments(moments, row, 0, total(sum_x) * per_mass, total(sum_xx) * per_mass)
    if has_second:
        shift_y = _set_moments(moments, row, 1, total(sum_y) * per_mass, total(sum_yy) * per_mass)
        between = total(sum_xy) * per_mass - shift_x * shift_y
        moments.covariance[0, 1, row] = moments.covariance[1, 0, row] = between
    _set_scores(mesh, row, first)


@inlined
def _set_moments(moments: Moments, row: int, part: int, shift: float, square: float) -> float:
    moments.mean[part, row] += shift
    moments.covariance[part, part, row] = max(square - shift * shift, 1e-15 * square, 1e-290)
    return shift
