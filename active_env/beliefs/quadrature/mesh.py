"""Each episode's tiles and its log-density on them: learning, and refining where needed."""

import math
from typing import NamedTuple

import numpy as np

from active_env.arrays import Bools, Floats, Ints, Singles
from active_env.beliefs.posterior import Posterior, raw_gain
from active_env.beliefs.quadrature.outlook import Outlook
from active_env.beliefs.quadrature.resolution import WHOLE, mark_unresolved
from active_env.beliefs.quadrature.rule import NODES, Rule
from active_env.beliefs.quadrature.tiles import LOWEST_LOG, NOT_BUILT, Tiles
from active_env.compiled import compiled_methods, inlined, outlined
from active_env.compiled.lanes import (
    WIDTH,
    Lanes,
    any_positive,
    double,
    exp,
    largest,
    load,
    maximum,
    minimum,
    single,
    store,
    total,
    where_positive,
)
from active_env.features import Screen
from active_env.ledger import Ledger
from active_env.models.sensors import IMPOSSIBLE, Sensors

_LONGEST_SEARCH = 1000  # in tiles, for a θ that explains all the readings


class Slots(NamedTuple):
    """By episode and by place in its list of tiles."""

    tile: Ints
    logs: Floats  # the log-density at each node, up to a constant
    split_axis: Ints
    scored: Ints  # how much of the history has its SCIPY readings in `logs`


@compiled_methods
class Mesh(NamedTuple):
    ledger: Ledger
    posterior: Posterior
    sensors: Sensors
    rule: Rule
    tiles: Tiles
    first_tiles: Ints  # those that resolve the prior
    outlook: Outlook
    slots: Slots
    updates_since_gain: Ints  # one number: an agent that asked for gains will ask again
    # By episode:
    n_slots: Ints
    unresolved: Ints  # how many of its slots are marked to be split
    settled: Bools
    foreseen: Bools  # whether its `gains` are current
    gains: Floats
    shown: Bools  # whether the screen has its sources' features
    top: Floats  # the highest of its logs
    mass: Floats
    totals: Floats  # of each source's statistics
    # For one episode at a time, by slot and node:
    heights: Singles  # logs − top, with a spare slot at each end
    weights: Singles
    scores: Singles  # by part first: (θ − mean) / SD

    def restart(self, row: int) -> None:
        self.n_slots[row], self.unresolved[row] = len(self.first_tiles), 0
        self.settled[row] = self.foreseen[row] = self.shown[row] = False
        for slot in range(len(self.first_tiles)):
            _place(self, row, slot, self.first_tiles[slot])
        for part in range(len(self.posterior.parts)):
            self.posterior.mean[part, row] = self.posterior.prior_mean[part]
        for source in range(self.totals.shape[1]):
            self.totals[row, source] = 0.0

    def add(self, row: int, source: int, reading: float) -> None:
        self.settled[row] = self.foreseen[row] = self.shown[row] = False
        _absorb(self, row, 0, source, reading)
        if self.outlook.shows_average:
            self.totals[row, source] += self.outlook.statistic(source, reading)

    def update(self, rows: Ints, screen: Screen, observe: bool) -> bool:
        complete, show = True, observe and screen.summary
        expects_gains = self.updates_since_gain[0] < 3
        self.updates_since_gain[0] += 1
        for row in rows:
            was_settled = self.settled[row]
            if not was_settled and not _settle(self, row):
                complete = False
            elif show and not self.shown[row]:
                if was_settled:
                    weigh(self, row)
                look_ahead(self, row)
                _write_sources(self, row, screen.raw)
            elif expects_gains and not was_settled:  # now, while its weights are at hand
                look_ahead(self, row)
        self.posterior.conclude_all(self.ledger, screen, observe)
        return complete

    def loss(self, row: int, theta: Floats) -> Lanes:
        return self.posterior.squared_error(row, theta)


@outlined
def _settle(mesh: Mesh, row: int) -> bool:
    """Split tiles until the posterior is resolved; False where that needs Python."""
    ledger, now = mesh.ledger, mesh.ledger.n_samples[row]
    while True:
        for slot in range(mesh.n_slots[row] if mesh.sensors.needs_scipy else 0):
            if mesh.slots.scored[row, slot] < now:
                return False
        if mesh.unresolved[row] == 0:  # or else this goes on from where it waited for Python
            _summarise(mesh, row)
            is_lost = mesh.top[row] < IMPOSSIBLE / 2 and mesh.n_slots[row] > _LONGEST_SEARCH
            mesh.unresolved[row] = 0 if is_lost else mark_unresolved(mesh, row)
        if mesh.unresolved[row] == 0:
            mesh.settled[row] = True
            return True
        if not _can_split(mesh, row):
            return False
        mesh.unresolved[row] = 0
        first_new = _split(mesh, row)
        for time in range(now):
            if not np.isnan(ledger.readings[time, row]):
                _absorb(mesh, row, first_new, ledger.sources[time, row], ledger.readings[time, row])


@inlined
def _write_sources(mesh: Mesh, row: int, raw: Singles) -> None:
    ledger, outlook, column = mesh.ledger, mesh.outlook, mesh.posterior.summary_width()
    mesh.shown[row] = True
    for source in range(len(ledger.once)):
        prediction, gain = outlook.prediction(source), mesh.gains[row, source]
        count = ledger.counts[row, source]
        raw[row, column] = prediction
        raw[row, column + 1] = raw_gain(ledger, source, gain * ledger.available[row, source])
        raw[row, column + 2] = count + 1
        column += 3
        if outlook.shows_average:
            taught = 1 if ledger.once[source] else count
            raw[row, column] = mesh.totals[row, source] / taught if count else prediction
            column += 1


@inlined
def _nodes(mesh: Mesh) -> int:
    nodes: int = NODES[len(mesh.posterior.parts) - 1]
    return nodes


@inlined
def _place(mesh: Mesh, row: int, slot: int, tile: int) -> None:
    mesh.slots.tile[row, slot] = tile
    mesh.slots.scored[row, slot] = 0
    mesh.slots.split_axis[row, slot] = WHOLE
    for node in range(0, _nodes(mesh), WIDTH):
        store(mesh.slots.logs, (row, slot, node), load(mesh.tiles.log_prior, (tile, node)))


@inlined
def _absorb(mesh: Mesh, row: int, first_slot: int, source: int, reading: float) -> None:
    terms, logs, first = mesh.tiles.terms, mesh.slots.logs, mesh.sensors.first_term[source]
    for slot in range(first_slot, mesh.n_slots[row]):
        tile = mesh.slots.tile[row, slot]
        for node in range(0, _nodes(mesh), WIDTH):
            value = mesh.sensors.score(source, reading, terms, tile, first, node)
            store(logs, (row, slot, node), load(logs, (row, slot, node)) + value)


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
    return load(mesh.tiles.theta, (tile, part, node)) - mesh.posterior.mean[part, row]


@inlined
def _set_scores(mesh: Mesh, row: int) -> None:
    for part in range(len(mesh.posterior.parts)):
        per_sd = 1 / math.sqrt(mesh.posterior.covariance[part, part, row])
        for slot in range(mesh.n_slots[row]):
            for node in range(0, _nodes(mesh), WIDTH):
                score = single(
                    _offset_at(mesh, row, mesh.slots.tile[row, slot], part, node) * per_sd
                )
                store(mesh.scores, (part, slot, node), maximum(minimum(score, 1e15), -1e15))


@outlined
def weigh(mesh: Mesh, row: int) -> None:
    """Fill `weights` and `scores` for an episode that is settled."""
    for slot in range(mesh.n_slots[row]):
        for node in range(0, _nodes(mesh), WIDTH):
            _weigh_at(mesh, row, slot, node, mesh.top[row])
    _set_scores(mesh, row)


@inlined
def _summarise(mesh: Mesh, row: int) -> None:
    """Fill `heights`, `weights`, the posterior's moments and `scores`."""
    posterior, nodes = mesh.posterior, _nodes(mesh)
    has_second = len(posterior.parts) == 2
    top = double(-np.inf)
    for slot in range(mesh.n_slots[row]):
        for node in range(0, nodes, WIDTH):
            top = maximum(load(mesh.slots.logs, (row, slot, node)), top)
    mesh.top[row] = highest = largest(top)
    # Sums about the last mean lose no digits, even for a narrow posterior far from 0.
    mass = sum_x = sum_xx = sum_y = sum_yy = sum_xy = double(0.0)
    for slot in range(mesh.n_slots[row]):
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
    shift_x = _set_moments(posterior, row, 0, total(sum_x) * per_mass, total(sum_xx) * per_mass)
    if has_second:
        shift_y = _set_moments(posterior, row, 1, total(sum_y) * per_mass, total(sum_yy) * per_mass)
        between = total(sum_xy) * per_mass - shift_x * shift_y
        posterior.covariance[0, 1, row] = posterior.covariance[1, 0, row] = between
    _set_scores(mesh, row)


@inlined
def _set_moments(posterior: Posterior, row: int, part: int, shift: float, square: float) -> float:
    posterior.mean[part, row] += shift
    posterior.covariance[part, part, row] = max(square - shift * shift, 1e-15 * square, 1e-290)
    return shift


@inlined
def _can_split(mesh: Mesh, row: int) -> bool:
    """All or none, so that an episode's mesh never depends on what other episodes have built."""
    for slot in range(mesh.n_slots[row]):
        tile, axis = mesh.slots.tile[row, slot], mesh.slots.split_axis[row, slot]
        if axis != WHOLE and mesh.tiles.halves[tile, axis, 0] == NOT_BUILT:
            return False
    return bool(mesh.n_slots[row] + mesh.unresolved[row] <= mesh.slots.tile.shape[1])


@outlined
def _split(mesh: Mesh, row: int) -> int:
    """Replace the marked tiles by their halves, at the list's end, and say where they start."""
    slots, count = mesh.slots, mesh.n_slots[row]
    kept = count
    for slot in range(count - 1, -1, -1):
        if slots.split_axis[row, slot] != WHOLE:
            kept -= 1
            tile, axis = slots.tile[row, slot], slots.split_axis[row, slot]
            slots.tile[row, slot], slots.scored[row, slot] = (
                slots.tile[row, kept],
                slots.scored[row, kept],
            )
            slots.split_axis[row, slot] = WHOLE
            for node in range(0, _nodes(mesh), WIDTH):
                store(slots.logs, (row, slot, node), load(slots.logs, (row, kept, node)))
            _place(mesh, row, kept, mesh.tiles.halves[tile, axis, 0])
            _place(mesh, row, mesh.n_slots[row], mesh.tiles.halves[tile, axis, 1])
            mesh.n_slots[row] += 1
    return int(kept)


@outlined
def look_ahead(mesh: Mesh, row: int) -> None:
    """Set an episode's `gains` and the outlook's sums, from `weights` and `scores`."""
    outlook, posterior, signals = mesh.outlook, mesh.posterior, mesh.tiles.signals
    parts, lanes, per_mass = len(posterior.parts), 0, 1 / mesh.mass[row]
    for slot in range(mesh.n_slots[row]):
        for node in range(0, _nodes(mesh), WIDTH):
            weight = load(mesh.weights, (slot, node)) * per_mass
            weight = where_positive(weight - 1e-15, weight, 0.0)
            store(outlook.factors, (lanes, 0, 0), weight)
            for part in range(parts):
                score = load(mesh.scores, (part, slot, node))
                store(outlook.factors, (lanes, part + 1, 0), weight * score)
            outlook.lanes[lanes] = (mesh.slots.tile[row, slot] * _nodes(mesh) + node) // WIDTH
            lanes += any_positive(weight - outlook.lightest)
    first = cost = posterior.weights[0] * posterior.covariance[0, 0, row]
    if parts == 2:
        cost += posterior.weights[1] * posterior.covariance[1, 1, row]
    outlook.add_up(signals, lanes, parts, first / cost if parts == 2 else 1.0)
    outlook.write_gains(cost, mesh.gains, row)
    mesh.foreseen[row] = True
