"""A mesh takes in readings, and splits its tiles until they resolve the posterior."""

from typing import NamedTuple

import numpy as np

from active_env._compiled import compiled_methods, inlined, outlined
from active_env._compiled.lanes import (
    WIDTH,
    load,
    store,
)
from active_env.arrays import Bools, Floats, Ints
from active_env.beliefs.quadrature.mesh import WHOLE, Mesh, n_nodes, summarise
from active_env.beliefs.quadrature.resolution import mark_unresolved
from active_env.beliefs.quadrature.tiles import NOT_BUILT
from active_env.problem.likelihoods.laws import IMPOSSIBLE

_LONGEST_SEARCH = 1000  # in tiles, for a θ that explains all the readings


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
        for slot in range(len(mesh.first_tiles)):
            _place(mesh, row, slot, mesh.first_tiles[slot])
        for part in range(len(mesh.moments.parts)):
            mesh.moments.mean[part, row] = mesh.moments.prior_mean[part]
        for source in range(self.totals.shape[1]):
            self.totals[row, source] = 0.0

    def add(self, row: int, source: int, reading: float) -> None:
        self.mesh.settled[row] = False
        self.mesh.revision[row] += 1
        _absorb(self.mesh, row, 0, source, reading)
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
    while True:
        for slot in range(mesh.n_slots[row] if mesh.laws.needs_scipy else 0):
            if mesh.slots.scored[row, slot] < now:
                return False
        if mesh.unresolved[row] == 0:  # or else this goes on from where it waited for Python
            summarise(mesh, row)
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
def _place(mesh: Mesh, row: int, slot: int, tile: int) -> None:
    mesh.slots.tile[row, slot] = tile
    mesh.slots.scored[row, slot] = 0
    mesh.slots.split_axis[row, slot] = WHOLE
    for node in range(0, n_nodes(mesh), WIDTH):
        store(mesh.slots.logs, (row, slot, node), load(mesh.tiles.log_prior, (tile, node)))


@inlined
def _absorb(mesh: Mesh, row: int, first_slot: int, source: int, reading: float) -> None:
    terms, logs, first = mesh.tiles.terms, mesh.slots.logs, mesh.laws.first_term[source]
    for slot in range(first_slot, mesh.n_slots[row]):
        tile = mesh.slots.tile[row, slot]
        for node in range(0, n_nodes(mesh), WIDTH):
            value = mesh.laws.score(source, reading, terms, tile, first, node)
            store(logs, (row, slot, node), load(logs, (row, slot, node)) + value)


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
            for node in range(0, n_nodes(mesh), WIDTH):
                store(slots.logs, (row, slot, node), load(slots.logs, (row, kept, node)))
            _place(mesh, row, kept, mesh.tiles.halves[tile, axis, 0])
            _place(mesh, row, mesh.n_slots[row], mesh.tiles.halves[tile, axis, 1])
            mesh.n_slots[row] += 1
    return int(kept)
