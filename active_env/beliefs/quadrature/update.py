"""A mesh takes in readings, and splits its tiles until they resolve the posterior."""

from typing import NamedTuple

import numpy as np

from active_env._compiled import compiled_methods, inlined, outlined
from active_env._compiled.lanes import (
    WIDTH,
    load,
    prefetch,
    store,
)
from active_env.arrays import Bools, Floats, Ints
from active_env.beliefs.quadrature import dormancy
from active_env.beliefs.quadrature.mesh import (
    CURRENT,
    SOUND,
    UNEXPLAINED,
    Mesh,
    first_awake,
    is_plane,
    n_nodes,
    summarise,
)
from active_env.beliefs.quadrature.narrow import WHOLE
from active_env.beliefs.quadrature.resolution import mark_unresolved
from active_env.beliefs.quadrature.tiles import NOT_BUILT
from active_env.problem.likelihoods.laws import IMPOSSIBLE, SCIPY

_LONGEST_SEARCH = 1000  # in tiles, for a θ that explains all the readings
_READINGS_AHEAD = 64


@compiled_methods
class MeshArrays(NamedTuple):
    mesh: Mesh
    # A reading's statistic is (reading − origin), squared or not, times per_unit.
    origin: Floats
    is_squared: Bools
    per_unit: Floats
    totals: Floats  # of each source's statistics, by episode. It has no columns if none are kept.

    def restart(self, row: int) -> None:
        mesh = self.mesh
        mesh.revision[row] += 1
        mesh.n_slots[row], mesh.unresolved[row], mesh.settled[row] = len(mesh.first_tiles), 0, False
        mesh.is_behind[row], mesh.absorbed[row] = False, 0
        if is_plane(mesh):
            mesh.n_dormant[row], mesh.n_passed[row], mesh.floor[row] = 0, 0, -np.inf
        for slot in range(len(mesh.first_tiles)):
            _place(mesh, row, slot, mesh.first_tiles[slot])
        for part in range(len(mesh.moments.parts)):
            mesh.moments.mean[part, row] = mesh.moments.prior_mean[part]
        for source in range(self.totals.shape[1]):
            self.totals[row, source] = 0.0

    def add(self, row: int, source: int, reading: float) -> None:
        self.mesh.settled[row] = False
        self.mesh.revision[row] += 1
        if not is_plane(self.mesh):  # a plane's logs are fetched only once, by `settle`
            self.mesh.absorbed[row] = now = self.mesh.ledger.n_samples[row]
            _absorb(self.mesh, row, 0, now - 1, source, reading)
        if self.totals.shape[1]:
            value = reading - self.origin[source]
            value *= value if self.is_squared[source] else 1.0
            self.totals[row, source] += value * self.per_unit[source]

    def refresh(self, rows: Ints) -> bool:
        complete = True
        for row in rows:
            complete &= self.mesh.settled[row] or settle(self.mesh, row)
        return complete


@outlined
def settle(mesh: Mesh, row: int) -> bool:
    """Split tiles until the posterior is resolved; False where that needs Python."""
    ledger, now = mesh.ledger, mesh.ledger.n_samples[row]
    has_ceilings = is_plane(mesh) and mesh.has_ceilings
    first_slot, since, mesh.absorbed[row] = 0, mesh.absorbed[row], now
    if has_ceilings and since < now and not mesh.is_behind[row] and not mesh.unresolved[row]:
        dormancy.arrange(mesh, row)
    if is_plane(mesh) and since < now:
        mesh.n_passed[row] = 0
    while True:
        if is_plane(mesh):
            _prefetch_terms(mesh, row, first_slot, since)
        for time in range(since, now):
            source, reading = ledger.sources[time, row], ledger.readings[time, row]
            if not np.isnan(reading):
                _absorb(mesh, row, first_slot, time, source, reading)
        if mesh.is_behind[row]:
            return False
        if mesh.unresolved[row] == 0:  # or else this goes on from where it waited for Python
            summarise(mesh, row)
            if has_ceilings and dormancy.must_wake(mesh, row):
                mesh.n_dormant[row], mesh.n_passed[row], since = 0, 0, now
                continue
            mesh.unresolved[row] = mark_unresolved(mesh, row)
            if mesh.top[row] < IMPOSSIBLE / 2:
                mesh.health[row] = UNEXPLAINED
                mesh.unresolved[row] *= mesh.n_slots[row] <= _LONGEST_SEARCH
        if mesh.unresolved[row] == 0:
            mesh.settled[row] = is_sound = mesh.health[row] == SOUND
            if has_ceilings:
                dormancy.set_ceilings(mesh, row)
            return bool(is_sound)
        if not _can_split(mesh, row):
            return False
        mesh.unresolved[row] = 0
        first_slot, since = _split(mesh, row), 0
        if is_plane(mesh):
            mesh.n_passed[row] = first_slot


@inlined
def _prefetch_terms(mesh: Mesh, row: int, first_slot: int, since: int) -> None:
    for time in range(since, min(mesh.absorbed[row], since + _READINGS_AHEAD)):
        source = mesh.ledger.sources[time, row]
        first, end = mesh.laws.first_term[source], mesh.laws.first_term[source + 1]
        for slot in range(first_slot, mesh.n_slots[row] if end == first + 1 else 0):
            place = max(mesh.tiles.place[mesh.slots.tile[row, slot]], 0)
            for node in range(0, n_nodes(mesh), WIDTH):
                prefetch(mesh.tables.terms, (place, first, node))


@inlined
def _place(mesh: Mesh, row: int, slot: int, tile: int) -> None:
    mesh.slots.tile[row, slot] = tile
    mesh.slots.behind[row, slot] = CURRENT
    mesh.slots.split_axis[row, slot] = WHOLE
    if is_plane(mesh):
        mesh.slots.ceiling[row, slot] = np.inf
    for node in range(0, n_nodes(mesh), WIDTH):
        store(mesh.slots.logs, (row, slot, node), load(mesh.tiles.log_prior, (tile, node)))


@inlined
def _absorb(mesh: Mesh, row: int, first_slot: int, time: int, source: int, reading: float) -> None:
    """Add a reading to the slots from `first_slot` on, or leave those behind that need Python."""
    terms, logs, first = mesh.tables.terms, mesh.slots.logs, mesh.laws.first_term[source]
    was_behind, needs_scipy = mesh.is_behind[row], mesh.laws.family[source] == SCIPY
    for slot in range(first_slot, mesh.n_slots[row]):
        place = mesh.tiles.place[mesh.slots.tile[row, slot]]
        if was_behind and mesh.slots.behind[row, slot] != CURRENT:
            continue
        if place == NOT_BUILT or needs_scipy:
            mesh.slots.behind[row, slot], mesh.is_behind[row] = time, True
            continue
        for node in range(0, n_nodes(mesh), WIDTH):
            value = mesh.laws.score(source, reading, terms, place, first, node)
            store(logs, (row, slot, node), load(logs, (row, slot, node)) + value)


@inlined
def _can_split(mesh: Mesh, row: int) -> bool:
    """All or none, so that an episode's mesh never depends on what other episodes have built."""
    for slot in range(first_awake(mesh, row), mesh.n_slots[row]):
        tile, axis = mesh.slots.tile[row, slot], mesh.slots.split_axis[row, slot]
        if axis != WHOLE and mesh.tiles.halves[tile, axis, 0] == NOT_BUILT:
            return False
    return bool(mesh.n_slots[row] + mesh.unresolved[row] <= mesh.slots.tile.shape[1])


@outlined
def _split(mesh: Mesh, row: int) -> int:
    """Replace the marked tiles by their halves, at the list's end, and say where they start."""
    slots, count = mesh.slots, mesh.n_slots[row]
    kept = count
    for slot in range(count - 1, first_awake(mesh, row) - 1, -1):
        if slots.split_axis[row, slot] != WHOLE:
            kept -= 1
            tile, axis = slots.tile[row, slot], slots.split_axis[row, slot]
            slots.tile[row, slot], slots.split_axis[row, slot] = slots.tile[row, kept], WHOLE
            if is_plane(mesh):
                slots.ceiling[row, slot] = slots.ceiling[row, kept]
            for node in range(0, n_nodes(mesh), WIDTH):
                store(slots.logs, (row, slot, node), load(slots.logs, (row, kept, node)))
            _place(mesh, row, kept, mesh.tiles.halves[tile, axis, 0])
            _place(mesh, row, mesh.n_slots[row], mesh.tiles.halves[tile, axis, 1])
            mesh.n_slots[row] += 1
    return int(kept)
