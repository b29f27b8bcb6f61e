"""The prior and the sources, tabulated on every tile that some episode has needed."""

from typing import Any, NamedTuple

import numpy as np

from active_env._compiled.lanes import aligned_zeros
from active_env.arrays import Bools, Floats, Ints, Singles
from active_env.beliefs.quadrature.axis import Axis
from active_env.beliefs.quadrature.rule import lobatto, make_rule
from active_env.beliefs.quadrature.signals import Signals
from active_env.problem import Problem
from active_env.problem.priors import UNCHECKED_SHARE

NOT_BUILT = -1
LOWEST_LOG = -1e37
_NARROWEST = 2.0**-46
# Models often break at the very ends of the support, so those nodes move in by this much.
_NUDGE = 1e-4
_TIDY_ABOVE_BYTES = 256 * 2**20
_MAX_BYTES = 4 * 2**30


class Tiles(NamedTuple):
    """Arrays by tile. The last axis of the tables is the node."""

    start: Floats  # along each axis, in [0, 1]
    width: Floats
    volume: Floats
    can_split: Bools
    halves: Ints  # along each axis, the lower and the upper one
    theta: Floats
    log_prior: Floats
    terms: Floats  # see Laws
    signals: Singles  # see Signals


class TileStore:
    """Builds tiles on request. `tiles` is replaced when it grows or is tidied."""

    def __init__(self, problem: Problem, signals: Signals) -> None:
        self._problem, self._signals = problem, signals
        parts = problem.prior.size
        self.axes = [Axis(problem.prior, part) for part in range(parts)]
        self._nodes = lobatto(make_rule(parts).order)[0]
        self._checked_box = problem.prior.central_box(UNCHECKED_SHARE)
        whole = np.zeros((1, parts)), np.ones((1, parts))
        self.tiles, self._count = self._tabulate(*whole), 1
        self._index = {_key(whole[0][0], whole[1][0]): 0}
        self._tile_bytes = sum(array.nbytes for array in self.tiles)
        self._tidy_above = _TIDY_ABOVE_BYTES // self._tile_bytes
        self._reserve(1)

    def split(self, parents: Ints, axes: Ints) -> None:
        """Make sure that these tiles have their halves along these axes."""
        missing = self.tiles.halves[parents, axes, 0] == NOT_BUILT
        if not missing.any():
            return
        parents, axes = np.divmod(np.unique(2 * parents[missing] + axes[missing]), 2)
        halved = np.eye(len(self.axes))[axes] * self.tiles.width[parents] / 2
        width = np.repeat(self.tiles.width[parents] - halved, 2, axis=0)
        start = np.repeat(self.tiles.start[parents], 2, axis=0)
        start[1::2] += halved
        keys = list(map(_key, start, width))
        new = {key: place for place, key in enumerate(keys) if key not in self._index}
        if new:
            places = list(new.values())
            self._reserve(self._count + len(new))
            fresh = self._tabulate(start[places], width[places])
            for stored, values in zip(self._arrays(), fresh, strict=True):
                stored[self._count : self._count + len(new)] = values
            self._index.update(zip(new, range(self._count, self._count + len(new)), strict=True))
            self._count += len(new)
        self.tiles.halves[parents, axes] = np.reshape([self._index[key] for key in keys], (-1, 2))

    def _arrays(self) -> list[Any]:
        return list(self.tiles)

    def _reserve(self, count: int) -> None:
        if count * self._tile_bytes > _MAX_BYTES:
            raise ValueError(
                f"these posteriors need over {_MAX_BYTES // 2**30} GB of tables: "
                "use fewer envs or a smaller batch_size, or parts of θ that the sources tell apart"
            )
        if count >= len(self.tiles.volume):  # compiled code reads a little past the last tile
            # Pages that are never written take no memory.
            grown = [aligned_zeros((4 * count, *a.shape[1:]), a.dtype) for a in self.tiles]
            for new, old in zip(grown, self._arrays(), strict=True):
                new[: self._count] = old[: self._count]
            self.tiles = Tiles._make(grown)

    @property
    def is_crowded(self) -> bool:
        return self._count > self._tidy_above

    def keep_only(self, kept: Ints) -> Ints:
        """Drop all but these tiles, given in rising order. Returns each tile's new number."""
        renumbered = np.full(self._count + 1, NOT_BUILT)  # the spare last place maps NOT_BUILT
        renumbered[kept] = np.arange(len(kept))
        for array in self.tiles:
            array[: len(kept)] = array[kept]
        self._count = len(kept)
        halves = self.tiles.halves[: len(kept)]
        halves[:] = renumbered[halves]
        halves[(halves == NOT_BUILT).any(axis=2)] = NOT_BUILT
        boxes = map(_key, self.tiles.start[: len(kept)], self.tiles.width[: len(kept)])
        self._index = {key: tile for tile, key in enumerate(boxes)}
        self._tidy_above = max(self._tidy_above, 3 * len(kept) // 2)
        return renumbered

    def _tabulate(self, start: Floats, width: Floats) -> Tiles:
        count, parts = start.shape
        along = np.indices([len(self._nodes)] * parts).reshape(parts, -1)
        theta, log_prior = np.empty((parts, count, along.shape[1])), np.zeros(1)
        for part, axis in enumerate(self.axes):
            first, size = start[:, part, None], width[:, part, None]
            margin = np.maximum(_NUDGE * size, 2.0**-52)
            values, log_slope = axis.at(np.clip(first + size * self._nodes, margin, 1 - margin))
            theta[part] = values[:, along[part]]
            log_prior = log_prior + log_slope[:, along[part]]
        points = theta.reshape(parts, -1)
        log_prior = log_prior + self._problem.prior.log_density(points).reshape(count, -1)
        log_prior = np.where(np.isfinite(log_prior), np.maximum(log_prior, LOWEST_LOG), LOWEST_LOG)
        checked = ((points >= self._checked_box[:, :1]) & (points <= self._checked_box[:, 1:])).all(
            0
        )
        terms, by_source = [], []
        for likelihood in self._problem.likelihoods:
            parameters = likelihood.parameters(points)
            if (invalid := np.isnan(parameters).any(axis=0) & checked).any():
                likelihood.refuse(points[:, invalid][:, 0])
            terms.append(likelihood.terms(points, parameters))
            by_source.append(parameters)

        def by_tile(rows: Floats) -> Floats:
            return np.ascontiguousarray(rows.reshape(len(rows), count, -1).swapaxes(0, 1))

        distinct = np.ptp(theta, axis=2) > 1e3 * np.spacing(np.abs(theta).min(axis=2))
        return Tiles(
            start=start,
            width=width,
            volume=width.prod(axis=1),
            can_split=(width > _NARROWEST) & distinct.T,
            halves=np.full((count, parts, 2), NOT_BUILT, np.int32),
            theta=by_tile(points),
            log_prior=log_prior,
            terms=by_tile(np.concatenate(terms)),
            signals=self._signals.table(by_source, count),
        )


def _key(start: Floats, width: Floats) -> bytes:
    return start.tobytes() + width.tobytes()
