"""Python's half of the quadrature belief: it supplies tiles, room and scipy's likelihoods."""

import functools
from collections.abc import Callable

import numpy as np
from numpy.polynomial import polynomial

from active_env import checks
from active_env._compiled import Ref
from active_env._compiled.lanes import aligned_zeros
from active_env.arrays import Floats, Ints, Singles
from active_env.beliefs.base import Belief
from active_env.beliefs.ledger import Ledger
from active_env.beliefs.points import Points
from active_env.beliefs.quadrature import queries
from active_env.beliefs.quadrature.information import Tiling
from active_env.beliefs.quadrature.mesh import WHOLE, Mesh, Slots
from active_env.beliefs.quadrature.peak import likelihood_peaks
from active_env.beliefs.quadrature.refinement import refined_points
from active_env.beliefs.quadrature.rule import lobatto, make_rule
from active_env.beliefs.quadrature.signals import Signals
from active_env.beliefs.quadrature.tiles import TileStore
from active_env.beliefs.quadrature.update import MeshArrays
from active_env.problem import Problem
from active_env.problem.likelihoods.laws import FINITE, IMPOSSIBLE, SCIPY

MAX_TILES = 20_000
_USUAL_SLOTS = 12  # along each part
_NODES_AT_A_TIME = 2**16
_TILES_AHEAD, _TERMS_AHEAD, _SLOTS_AHEAD = 128, 2**20, 32


class QuadratureBelief(Belief):
    preference = 1
    arrays: MeshArrays

    @staticmethod
    def fits(problem: Problem) -> bool:
        return problem.prior.size <= 2

    @staticmethod
    def effort(problem: Problem) -> float:
        # Readings that are not finite in number make `gain` an integral for each source.
        integrals = np.count_nonzero(problem.laws.family != FINITE)
        per_tile = 1 + integrals / 10 + problem.n_sources / 100 + 100 * problem.laws.needs_scipy
        return float(per_tile * (1 if problem.prior.size == 1 else 20) + problem.n_sources / 25)

    def __init__(self, problem: Problem, ledger: Ledger) -> None:
        super().__init__(problem, ledger)
        self.signals = Signals(problem)
        self._store = TileStore(problem, self.signals)
        rule = make_rule(problem.prior.size)
        nodes = len(rule.weight)
        self._require_room(_USUAL_SLOTS**problem.prior.size, nodes)
        self._totals = np.zeros((self.rows, problem.n_sources * self.signals.has_totals))
        self._use(
            Mesh(
                ledger,
                self.moments,
                problem.laws,
                rule=rule,
                tiles=self._store.tiles,
                first_tiles=np.zeros(1, np.int32),
                slots=self._new_slots(1, nodes),
                n_slots=np.zeros(self.rows, np.int64),
                unresolved=np.zeros(self.rows, np.int64),
                settled=np.zeros(self.rows, bool),
                revision=np.zeros(self.rows, np.int64),
                top=np.zeros(self.rows),
                mass=np.zeros(self.rows),
                heights=aligned_zeros((3, nodes), np.float32),
                weights=aligned_zeros((1, nodes), np.float32),
                scores=aligned_zeros((2, 1, nodes), np.float32),
            )
        )

    def _use(self, mesh: Mesh) -> None:
        signals, self.mesh = self.signals, mesh
        scale = signals.origin, signals.is_squared, 1 / signals.unit
        self.arrays = MeshArrays(mesh, *scale, self._totals)
        vars(self).pop("_ref", None)

    @functools.cached_property
    def _ref(self) -> Mesh:
        return Ref(self.mesh)  # type: ignore[return-value]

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
        mesh = self.mesh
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
                heights=aligned_zeros((larger + 2, nodes), np.float32),
                weights=aligned_zeros((larger, nodes), np.float32),
                scores=aligned_zeros((2, larger, nodes), np.float32),
            )
        )

    def _used_slots(self, rows: Ints) -> tuple[Ints, Ints]:
        """The row and the slot of every tile of these rows."""
        counts = self.mesh.n_slots[rows]
        slots = np.arange(counts.sum()) - np.repeat(counts.cumsum() - counts, counts)
        return np.repeat(rows, counts), slots

    def prepare(self, start_first_row: Callable[[], None]) -> None:
        """Find the tiles that resolve the prior, and then each source's predictions under it."""
        start_first_row()
        mesh, store = self.mesh, self._store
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
        store, tiles = self._store, self.mesh.first_tiles
        most = min(_TILES_AHEAD, _TERMS_AHEAD // store.tiles.terms[0].size)
        while self.problem.prior.size == 1 and 0 < 2 * len(tiles) <= most:
            parents = tiles[store.tiles.can_split[tiles, 0]]
            store.split(parents, np.zeros_like(parents))
            tiles = store.tiles.halves[parents, 0].ravel()
        self._use(self.mesh._replace(tiles=store.tiles))
        self._reserve(_SLOTS_AHEAD)
        vars(self)["_ref"] = Ref(self.mesh)

    def assist(self, rows: Ints) -> None:
        mesh = self.mesh
        if self._store.is_crowded:
            used = self._used_slots(np.arange(self.rows))
            renumbered = self._store.keep_only(np.union1d(mesh.slots.tile[used], mesh.first_tiles))
            mesh.slots.tile[used] = renumbered[mesh.slots.tile[used]]
            mesh.first_tiles[:] = renumbered[mesh.first_tiles]
        used = self._used_slots(rows[~mesh.settled[rows]])
        if mesh.laws.needs_scipy:
            self._score_with_scipy(*used)
        axes = mesh.slots.split_axis[used]
        if (marked := axes != WHOLE).any():
            self._store.split(mesh.slots.tile[used][marked], axes[marked])
            if self._store.tiles is not mesh.tiles:
                self._use(mesh._replace(tiles=self._store.tiles))
            self._reserve(int(np.bincount(used[0], 1 + marked).max()))

    def _score_with_scipy(self, rows: Ints, slots: Ints) -> None:
        mesh, ledger = self.mesh, self.ledger
        since, now = mesh.slots.scored[rows, slots], ledger.n_samples[rows]
        mesh.slots.scored[rows, slots] = now
        ends, step = (now - since).cumsum(), _NODES_AT_A_TIME // len(mesh.rule.weight)
        for first in range(0, ends[-1], step):
            pairs = np.arange(first, min(first + step, ends[-1]))  # of a slot and a reading
            owner = np.searchsorted(ends, pairs, side="right")
            entry = now[owner] - (ends[owner] - pairs), rows[owner]
            sources, readings = ledger.sources[entry], ledger.readings[entry]
            wanted = (mesh.laws.family[sources] == SCIPY) & ~np.isnan(readings)
            for source in np.unique(sources[wanted]):
                chosen = wanted & (sources == source)
                place = rows[owner[chosen]], slots[owner[chosen]]
                columns = slice(*mesh.laws.first_term[source : source + 2])
                parameters = mesh.tiles.terms[mesh.slots.tile[place], columns].swapaxes(0, 1)
                values = self.problem.likelihoods[source].log_likelihood(
                    readings[chosen, None], parameters
                )
                np.add.at(mesh.slots.logs, place, values)

    def best_guess(self, row: int) -> Floats | None:
        mesh = self.mesh
        if mesh.top[row] > IMPOSSIBLE / 2:
            return None
        logs = mesh.slots.logs[row, : mesh.n_slots[row]]
        slot, node = np.unravel_index(logs.argmax(), logs.shape)
        return np.asarray(mesh.tiles.theta[mesh.slots.tile[row, slot], :, node])

    def _weights(self, rows: Ints) -> tuple[Ints, Singles, Ints]:
        """These rows' tiles one after another, their nodes' mass, and where each row starts."""
        mesh = self.mesh
        tiles = mesh.slots.tile[self._used_slots(rows)]
        weights = np.empty((len(tiles), len(mesh.rule.weight)), np.float32)
        queries.node_weights(self._ref, rows, weights)
        return tiles, weights, np.append(0, mesh.n_slots[rows].cumsum())

    def _points(self, rows: Ints) -> tuple[Points, Ints]:
        tiles, weights, starts = self._weights(rows)
        theta = self.mesh.tiles.theta[tiles].swapaxes(0, 1).reshape(self.problem.prior.size, -1)
        return Points(theta, weights.ravel(), starts * weights.shape[1]), tiles  # type: ignore[arg-type]

    def points(self, rows: Ints) -> Points:
        return self._points(rows)[0]

    def fine_points(self, rows: Ints) -> Points:
        tiles, weights, starts = self._weights(rows)
        boxes = self.mesh.tiles.start[tiles], self.mesh.tiles.width[tiles]
        return refined_points(self, self._store.axes, rows, *boxes, weights.sum(axis=1), starts)

    def explained_variance(
        self, rows: Ints, weights: Floats, sources: Ints | None = None
    ) -> Floats:
        mesh, parts = self.mesh, []
        sources = np.arange(self.problem.n_sources) if sources is None else sources
        step = max(1, _NODES_AT_A_TIME // (len(mesh.rule.weight) * int(mesh.n_slots[rows].max())))
        for at in range(0, len(rows), step):
            points, tiles = self._points(some := rows[at : at + step])
            parts.append(self._explained(some, points, weights, sources, (mesh.tiles.terms, tiles)))
        return np.concatenate(parts)

    def _tiling(self, rows: Ints) -> Tiling:
        return Tiling(self.mesh, self._store.axes, *self._weights(rows))

    def information_gain(self, rows: Ints) -> Floats:
        nodes = len(self.mesh.rule.weight) * int(self.mesh.n_slots[rows].max())
        step = max(1, 2**24 // (nodes * len(self.problem.sources)))
        batches = np.split(rows, range(step, len(rows), step))
        return np.concatenate([self._tiling(some).gains(self, some) for some in batches])

    def information(self, rows: Ints) -> Floats:
        return self._tiling(rows).information() * (self.ledger.n_samples[rows] > 0)

    def log_ratio(self, rows: Ints, theta: Floats) -> Floats:
        ratios = self._tiling(rows).log_ratio(self.problem.prior, theta)
        return np.where(self.ledger.n_samples[rows] > 0, ratios, 0)

    def mle(self, rows: Ints) -> Floats:
        box = self.problem.central_box
        peaks = np.clip(self.mean(rows), *box.T)
        likelihood_peaks(self._ref, rows, box, peaks)
        return peaks

    def quantiles(self, rows: Ints, levels: Floats) -> Floats:
        mesh, prior = self.mesh, self.problem.prior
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
