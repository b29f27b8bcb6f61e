"""Python's half of the quadrature belief: it supplies tiles, room and scipy's likelihoods."""

import functools
from collections.abc import Callable

import numpy as np
from numpy.polynomial import polynomial

from active_env import checks
from active_env.arrays import Floats, Ints, Singles
from active_env.beliefs import lookahead
from active_env.beliefs.base import Belief
from active_env.beliefs.lookahead.cloud import gather
from active_env.beliefs.posterior import moment_features
from active_env.beliefs.quadrature import queries
from active_env.beliefs.quadrature.mesh import Mesh, Slots
from active_env.beliefs.quadrature.outlook import Signals
from active_env.beliefs.quadrature.peak import likelihood_peaks
from active_env.beliefs.quadrature.resolution import WHOLE
from active_env.beliefs.quadrature.rule import lobatto, make_rule
from active_env.beliefs.quadrature.tiles import TileStore
from active_env.compiled import Ref
from active_env.compiled.lanes import aligned_zeros, padded
from active_env.features import Feature
from active_env.ledger import Ledger
from active_env.models.sensors import FINITE, IMPOSSIBLE, SCIPY
from active_env.problem import Problem

MAX_TILES = 20_000
_USUAL_SLOTS = 12  # along each part
_NODES_AT_A_TIME = 2**16
_TILES_AHEAD, _TERMS_AHEAD, _SLOTS_AHEAD = 128, 2**20, 32


class QuadratureBelief(Belief):
    arrays: Mesh

    @staticmethod
    def fits(problem: Problem) -> bool:
        return problem.prior.size <= 2

    @staticmethod
    def effort(problem: Problem) -> float:
        # Readings that are not finite in number make `gain` an integral for each source.
        integrals = np.count_nonzero(problem.sensors.family != FINITE)
        per_tile = 1 + integrals / 10 + problem.stop / 100 + 100 * problem.sensors.needs_scipy
        return float(per_tile * (1 if problem.prior.size == 1 else 20) + problem.stop / 25)

    def __init__(self, problem: Problem, ledger: Ledger) -> None:
        super().__init__(problem, ledger)
        self._signals = Signals(problem)
        self._store = TileStore(problem, self._signals)
        rule = make_rule(problem.prior.size)
        nodes = len(rule.weight)
        self._require_room(_USUAL_SLOTS**problem.prior.size, nodes)
        self._use(
            Mesh(
                ledger,
                self.posterior,
                problem.sensors,
                rule=rule,
                tiles=self._store.tiles,
                first_tiles=np.zeros(1, np.int32),
                outlook=self._signals.new_outlook(nodes),
                slots=self._new_slots(1, nodes),
                updates_since_gain=np.full(1, 3),
                n_slots=np.zeros(self.rows, np.int64),
                unresolved=np.zeros(self.rows, np.int64),
                settled=np.zeros(self.rows, bool),
                foreseen=np.zeros(self.rows, bool),
                gains=aligned_zeros((self.rows, padded(problem.stop))),
                shown=np.zeros(self.rows, bool),
                top=np.zeros(self.rows),
                mass=np.zeros(self.rows),
                totals=np.zeros((self.rows, problem.stop * self._signals.shows_average)),
                heights=aligned_zeros((3, nodes), np.float32),
                weights=aligned_zeros((1, nodes), np.float32),
                scores=aligned_zeros((2, 1, nodes), np.float32),
            )
        )

    def _use(self, mesh: Mesh) -> None:
        self.arrays = mesh
        vars(self).pop("_ref", None)

    @functools.cached_property
    def _ref(self) -> Mesh:
        return Ref(self.arrays)  # type: ignore[return-value]

    def _new_slots(self, capacity: int, nodes: int) -> Slots:
        shape = self.rows, capacity
        return Slots(
            tile=np.zeros(shape, np.int32),
            logs=aligned_zeros((*shape, nodes)),
            split_axis=np.full(shape, WHOLE, np.int8),
            scored=np.zeros(shape, np.int32),
        )

    def _require_room(self, slots: int, nodes: int) -> None:
        checks.memory(self.rows, slots * nodes * 8, "of these posteriors")

    def _reserve(self, needed: int) -> None:
        mesh = self.arrays
        _, capacity, nodes = mesh.slots.logs.shape
        if needed <= capacity:
            return
        if needed > MAX_TILES:
            raise ValueError(
                f"a posterior needs over {MAX_TILES:,} tiles, as for a very thin ridge: choose "
                "parts of θ that the sources tell apart, or declare linear ones as LinearSource"
            )
        self._require_room(needed, nodes)
        larger = (needed + needed // 3) | 1  # an odd stride spreads rows over the cache
        slots = self._new_slots(larger, nodes)
        for new, old in zip(slots, mesh.slots, strict=True):
            new[:, :capacity] = old
        self._use(
            mesh._replace(
                slots=slots,
                outlook=self._signals.new_outlook(larger * nodes),
                heights=aligned_zeros((larger + 2, nodes), np.float32),
                weights=aligned_zeros((larger, nodes), np.float32),
                scores=aligned_zeros((2, larger, nodes), np.float32),
            )
        )

    def _used_slots(self, rows: Ints) -> tuple[Ints, Ints]:
        """The row and the slot of every tile of these rows."""
        counts = self.arrays.n_slots[rows]
        slots = np.arange(counts.sum()) - np.repeat(counts.cumsum() - counts, counts)
        return np.repeat(rows, counts), slots

    def prepare(self, begin_first_row: Callable[[], None]) -> None:
        """Find the tiles that resolve the prior, and then each source's predictions under it."""
        begin_first_row()
        mesh, store = self.arrays, self._store
        tiles, top, mass = mesh.slots.tile[0, : mesh.n_slots[0]], mesh.top[0], mesh.mass[0]
        while len(tiles) < (16 if self.problem.prior.size == 1 else 10):
            known = store.tiles
            weights = np.exp(np.minimum(known.log_prior[tiles] - top, 50)) * mesh.rule.weight
            weights *= known.volume[tiles, None] / mass
            signals = 10 * np.arctan(known.signals[tiles].transpose(0, 2, 4, 1, 3) / 10)
            signals = signals.reshape(len(tiles), -1, weights.shape[1]) * weights[:, None]
            error = np.abs(np.einsum("tcn,arn->tacr", signals, mesh.rule.null)).sum(3).max(2)
            error *= known.can_split[tiles]
            rough = error.max(axis=1) > mesh.rule.tolerance
            if not rough.any():
                break
            parents, axes = tiles[rough], error[rough].argmax(axis=1)
            store.split(parents, axes)
            tiles = np.append(tiles[~rough], store.tiles.halves[parents, axes])
        self._use(mesh._replace(tiles=store.tiles, first_tiles=tiles.copy()))
        self._reserve(len(tiles))

    def work_ahead(self) -> None:
        """On a line, tabulate the first few halvings: each later one calls every source again."""
        store, tiles = self._store, self.arrays.first_tiles
        most = min(_TILES_AHEAD, _TERMS_AHEAD // store.tiles.terms[0].size)
        while self.problem.prior.size == 1 and 0 < 2 * len(tiles) <= most:
            parents = tiles[store.tiles.can_split[tiles, 0]]
            store.split(parents, np.zeros_like(parents))
            tiles = store.tiles.halves[parents, 0].ravel()
        self._use(self.arrays._replace(tiles=store.tiles))
        self._reserve(_SLOTS_AHEAD)
        vars(self)["_ref"] = Ref(self.arrays)

    def note_masks(self, rows: Ints) -> None:
        self.arrays.shown[rows] = False

    def assist(self, rows: Ints) -> None:
        mesh = self.arrays
        if self._store.is_crowded:
            used = self._used_slots(np.arange(self.rows))
            renumbered = self._store.keep_only(np.union1d(mesh.slots.tile[used], mesh.first_tiles))
            mesh.slots.tile[used] = renumbered[mesh.slots.tile[used]]
            mesh.first_tiles[:] = renumbered[mesh.first_tiles]
        used = self._used_slots(rows[~mesh.settled[rows]])
        if mesh.sensors.needs_scipy:
            self._score_with_scipy(*used)
        axes = mesh.slots.split_axis[used]
        if (marked := axes != WHOLE).any():
            self._store.split(mesh.slots.tile[used][marked], axes[marked])
            if self._store.tiles is not mesh.tiles:
                self._use(mesh._replace(tiles=self._store.tiles))
            self._reserve(int(np.bincount(used[0], 1 + marked).max()))

    def _score_with_scipy(self, rows: Ints, slots: Ints) -> None:
        mesh, ledger = self.arrays, self.ledger
        since, now = mesh.slots.scored[rows, slots], ledger.n_samples[rows]
        mesh.slots.scored[rows, slots] = now
        ends, step = (now - since).cumsum(), _NODES_AT_A_TIME // len(mesh.rule.weight)
        for first in range(0, ends[-1], step):
            pairs = np.arange(first, min(first + step, ends[-1]))  # of a slot and a reading
            owner = np.searchsorted(ends, pairs, side="right")
            entry = now[owner] - (ends[owner] - pairs), rows[owner]
            sources, readings = ledger.sources[entry], ledger.readings[entry]
            wanted = (mesh.sensors.family[sources] == SCIPY) & ~np.isnan(readings)
            for source in np.unique(sources[wanted]):
                chosen = wanted & (sources == source)
                place = rows[owner[chosen]], slots[owner[chosen]]
                columns = slice(*mesh.sensors.first_term[source : source + 2])
                parameters = mesh.tiles.terms[mesh.slots.tile[place], columns].swapaxes(0, 1)
                values = self.problem.models[source].log_likelihood(
                    readings[chosen, None], parameters
                )
                np.add.at(mesh.slots.logs, place, values)

    def features(self, summary: bool) -> list[Feature]:
        features = moment_features(self.problem, summary)
        for source in range(self.problem.stop if summary else 0):
            features += self._signals.features(source)
        return features

    def best_guess(self, row: int) -> Floats | None:
        mesh = self.arrays
        if mesh.top[row] > IMPOSSIBLE / 2:
            return None
        logs = mesh.slots.logs[row, : mesh.n_slots[row]]
        slot, node = np.unravel_index(logs.argmax(), logs.shape)
        return np.asarray(mesh.tiles.theta[mesh.slots.tile[row, slot], :, node])

    def _weights(self, rows: Ints) -> tuple[Ints, Singles, Ints]:
        """These rows' tiles one after another, their nodes' mass, and where each row starts."""
        mesh = self.arrays
        tiles = mesh.slots.tile[self._used_slots(rows)]
        weights = np.empty((len(tiles), len(mesh.rule.weight)), np.float32)
        queries.node_weights(self._ref, rows, weights)
        return tiles, weights, np.append(0, mesh.n_slots[rows].cumsum())

    def gain(self, rows: Ints) -> Floats:
        mesh = self.arrays
        gains = np.empty((len(rows), self.problem.stop))
        if finite := np.count_nonzero(mesh.outlook.is_finite):
            queries.tabulated_gains(self._ref, rows, gains)
            if finite == self.problem.stop:
                return gains
        others = np.flatnonzero(mesh.sensors.family != FINITE)
        step = max(1, _NODES_AT_A_TIME // (len(mesh.rule.weight) * int(mesh.n_slots[rows].max())))
        for at in range(0, len(rows), step):
            gains[at : at + step, others] = self._look_ahead(rows[at : at + step], others)
        return gains

    def _look_ahead(self, rows: Ints, sources: Ints) -> Floats:
        problem, table = self.problem, self.arrays.tiles
        tiles, weights, starts = self._weights(rows)
        theta = table.theta[tiles].swapaxes(0, 1).reshape(problem.prior.size, -1)
        nodes = weights.shape[1]
        cloud = gather(problem, self.posterior, rows, theta, weights.ravel(), starts * nodes)
        slots, nodes_kept = np.divmod(cloud.kept, nodes)
        terms = table.terms, tiles[slots], nodes_kept
        shares = lookahead.explained_shares(problem, cloud, sources, terms)
        return np.asarray(self.posterior.cost[rows, None] * shares)

    def mle(self, rows: Ints) -> Floats:
        box = self.problem.central_box
        peaks = np.clip(self.mean(rows), *box.T)
        likelihood_peaks(self._ref, rows, box, peaks)
        return peaks

    def quantiles(self, rows: Ints, levels: Floats) -> Floats:
        mesh, prior = self.arrays, self.problem.prior
        tiles, weights, starts = self._weights(rows)
        nodes, node_weights = lobatto(mesh.rule.order)
        # From the mass at a tile's nodes to the polynomial of its mass up to a point.
        density = np.linalg.inv(polynomial.polyvander(2 * nodes - 1, len(nodes) - 1)) / node_weights
        integral = polynomial.polyint(density / 2, lbnd=-1)
        grid = weights.reshape(len(tiles), len(nodes), -1).astype(float)
        values = np.empty((len(rows), prior.size, len(levels)))
        for part, axis in enumerate(self._store.axes):
            start, width = mesh.tiles.start[tiles, part], mesh.tiles.width[tiles, part]
            polynomials = grid.sum(axis=2 - part) @ integral.T
            values[:, part] = axis.at(
                queries.invert_cdf(polynomials, start, width, starts, levels)
            )[0]
        values[..., levels == 0], values[..., levels == 1] = (
            prior.lower[:, None],
            prior.upper[:, None],
        )
        return values
