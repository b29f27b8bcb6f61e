"""The tiles on which every episode of a problem starts."""

from typing import NamedTuple

import numpy as np

from active_env.arrays import Floats, Ints
from active_env.beliefs.quadrature.tiles import TileStore

_ENOUGH_TILES = {1: 16, 2: 10}
_TILES_AHEAD = 128


class FirstTiles(NamedTuple):
    """Once it is shared, nothing in it changes: a belief that needs more tiles copies the store."""

    store: TileStore
    tiles: Ints
    resolve_signals: bool


def first_tiles(store: TileStore, tiles: Ints, log_mass: float) -> FirstTiles:
    """From tiles that resolve the prior, to a few that also resolve the sources' signals."""
    parts, tolerance = len(store.axes), store.rule.tolerance
    while True:
        error = _errors(store, tiles, log_mass)
        rough = error.max(axis=1) > tolerance
        if len(tiles) >= _ENOUGH_TILES[parts] or not rough.any():
            break
        parents, axes = tiles[rough], error[rough].argmax(axis=1)
        store.split(parents, axes)
        tiles = np.append(tiles[~rough], store.tiles.halves[parents, axes])
    # On a line, tabulate the first few halvings now: each later one calls every source again.
    finer, most = tiles, min(_TILES_AHEAD, store.usual_places // 32)
    while parts == 1 and 0 < 2 * len(finer) <= most:
        parents = finer[store.tiles.can_split[finer, 0]]
        store.split(parents, np.zeros_like(parents))
        finer = store.tiles.halves[parents, 0].ravel()
    return FirstTiles(store, tiles, error.max() <= 2 * tolerance and not len(store.features.source))


def _errors(store: TileStore, tiles: Ints, log_mass: float) -> Floats:
    """Tile × axis: the most that prior × signal has in the highest Legendre polynomials."""
    store.reserve(len(tiles))
    store.require_tables(tiles)
    known, rule = store.tiles, store.rule
    weights = np.exp(np.minimum(known.log_prior[tiles] - log_mass, 50)) * rule.weight
    weights *= known.volume[tiles, None]
    signals = store.tables.signals[known.place[tiles]].transpose(0, 2, 4, 1, 3)
    signals = signals.reshape(len(tiles), -1, weights.shape[1])
    # Where the noise is constant, the table leaves the second moments out.
    noise = store.signals.recipe[4]
    signals = np.hstack([signals, signals[:, noise > 0] ** 2 + noise[noise > 0, None]])
    signals = 10 * np.arctan(signals / 10) * weights[:, None]
    error = np.abs(np.einsum("tcn,arn->tacr", signals, rule.null)).sum(axis=3).max(axis=2)
    return np.asarray(error * known.can_split[tiles])
