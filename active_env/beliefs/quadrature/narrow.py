"""Finds the lines, spots and soft steps of a source that could lie unseen between nodes.

A function is narrow at a point if it bends there far more than it does a few steps to either side.
Such points are sought on a grid, and for traced functions also wherever interval bounds exceed the
values around them. Each is then followed to ever finer steps. Places are in the axes' [0, 1].
"""

import functools
import itertools
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy import special

from active_env.arrays import Bools, Floats, Ints
from active_env.beliefs.quadrature.axis import Axis
from active_env.problem import Problem
from active_env.problem.likelihoods import Likelihood
from active_env.problem.priors import UNCHECKED_SHARE
from active_env.tracing import Graph, bounds
from active_env.tracing.graph import CONSTANT

WHOLE = -1  # in place of the axis along which to split a tile
# Level n has steps of 2⁻ⁿ. The grid's level depends on the number of parts; without bounds it is
# as fine as `_GRID_POINTS` for all sources allow.
_COARSEST, _FINEST, _LEVEL_WITH_BOUNDS = 5, 44, {1: 9, 2: 6}
_GRID_POINTS, _MOST_FOLLOWED = 2**23, 4096
_WIDEST_TILE = {1: 4, 2: 2}  # in the steps at which a feature still looks narrow
_TURNING = (np.square, np.absolute, np.power, np.sin, np.cos, np.cosh)
_SHARPENING = (np.exp, np.divide, np.power, np.less, np.less_equal, np.maximum, special.expit)
_STRIDE = 4  # a feature is judged at steps of this many samples, so that one lies near its middle


class Features(NamedTuple):
    """Boxes, in each of which a source needs tiles no wider than `widest` along one axis."""

    source: Ints
    axis: Ints
    widest: Floats
    low: Floats  # m×n
    high: Floats

    def of(self, sources: Ints) -> "Features":
        """Those of these sources, as if they were all of source 0."""
        chosen = np.isin(self.source, sources)
        kept = Features._make(field[..., chosen] for field in self)
        return kept._replace(source=0 * kept.source)

    def along(self, axis: int) -> "Features":
        """Those that are narrow along this axis, on it alone, as if they were all of source 0."""
        chosen = self.axis == axis
        zeros, ends = 0 * self.axis[chosen], (end[[axis]][:, chosen] for end in self[3:])
        return Features(zeros, zeros, self.widest[chosen], *ends)

    def split_axes(self, start: Floats, width: Floats, sources: int) -> Ints:
        """Tile × source: the axis along which the tile is too wide for the source, or WHOLE."""
        axes = np.full((len(start), sources), WHOLE, np.int8)
        step = max(1, 2**22 // max(len(self.axis), 1))
        for at in range(0, len(start) if len(self.axis) else 0, step):
            first, size = start[at : at + step, :, None], width[at : at + step, :, None]
            meets = ((first < self.high) & (first + size > self.low)).all(axis=1)
            tiles, found = np.nonzero(meets & (size[:, self.axis, 0] > self.widest))
            axes[at + tiles, self.source[found]] = self.axis[found]
        return axes


def narrow_features(problem: Problem) -> Features:
    """For a θ of one or two parts."""
    if Features not in problem.shared:
        problem.shared[Features] = _search_all(problem)
    features: Features = problem.shared[Features]
    return features


def _search_all(problem: Problem) -> Features:
    space = _Space(problem)
    found = [np.zeros((3 + 2 * space.parts, 0))]
    for source, likelihood in enumerate(problem.likelihoods):
        for name in likelihood.graphs:
            with np.errstate(all="ignore"):
                boxes = list(_Search(space, likelihood, name).boxes())
            found += [np.vstack([np.full(some.shape[1], source), some]) for some in boxes]
    table = np.hstack(found)
    return Features(table[0].astype(int), table[1].astype(int), table[2], *np.split(table[3:], 2))


class _Space:
    """θ at places, held within the range where sources must be valid."""

    def __init__(self, problem: Problem) -> None:
        self.parts, self.box = problem.prior.size, problem.prior.central_box(UNCHECKED_SHARE)
        self.axes = [Axis(problem.prior, part) for part in range(self.parts)]
        points = min(_GRID_POINTS / problem.n_sources, 2**20)
        self.dense_level = max(int(np.log2(points)) // self.parts, _LEVEL_WITH_BOUNDS[self.parts])
        self.grid = functools.cache(self._grid)

    def theta(self, places: Floats) -> Floats:
        parts = zip(self.axes, np.clip(places, 1e-15, 1 - 1e-15), self.box, strict=True)
        return np.array([axis.at(place)[0].clip(*ends) for axis, place, ends in parts])

    def _grid(self, level: int) -> Floats:
        lines = self.theta(np.tile(np.linspace(0, 1, 2**level + 1), (self.parts, 1)))
        return np.array(np.meshgrid(*lines, indexing="ij"))


def _stands_out(values: Floats, ratio: float, for_kinks: float) -> Floats:
    """Along the last axis, but for five at each end: by how much each value's bend stands out."""
    slopes = np.diff(values)
    bends, count = np.abs(np.diff(slopes)), values.shape[-1] - 10
    sides = functools.reduce(np.maximum, (bends[..., at : at + count] for at in (0, 1, 7, 8)))
    kink = np.abs(slopes[..., 7 : 7 + count] - slopes[..., 2 : 2 + count])
    rounding = 1e-12 * np.abs(values[..., 5:-5])
    return np.asarray(bends[..., 4:-4] - ratio * sides - for_kinks * kink - rounding)


def _is_suspect(values: Floats) -> Bools:
    return _stands_out(values, 8, 2) > 0


def _bumps(graph: Graph) -> Iterator[Graph]:
    """The inner steps that can make a line, as a steep background would hide it from the bounds."""
    can_turn: list[bool] = []
    for at, (operation, operands, _) in enumerate(graph.steps[:-1]):
        varying = [k for k in operands if graph.steps[k].operation is not CONSTANT]
        inherited = any(can_turn[k] for k in operands)
        can_turn.append(inherited or operation in _TURNING or len(varying) > 1)
        if (
            inherited
            and operation in _SHARPENING
            and (operands[-1] in varying or operation is not np.divide)
        ):
            yield Graph(graph.steps[: at + 1], graph.size)


class _Search:
    """For one argument of one source."""

    def __init__(self, space: _Space, likelihood: Likelihood, name: str) -> None:
        self._space, self._likelihood, self._graph = space, likelihood, likelihood.graphs[name]
        self._place = list(likelihood.arguments).index(name)
        self._values = self._function(space.grid(_LEVEL_WITH_BOUNDS[space.parts]))
        ordered = np.sort(np.nan_to_num(self._values), axis=None)
        self._least = 1e-3 * (ordered[-len(ordered) // 4] - ordered[len(ordered) // 4])
        if name == "loc" and not likelihood.is_discrete:  # a line need only rise above the noise
            probes = likelihood.prior.probes
            self._least = min(self._least, 0.3 * np.min(likelihood.argument_values(probes)[-1]))

    def _function(self, theta: Floats) -> Floats:
        value = self._likelihood.argument_values(theta.reshape(len(theta), -1))[self._place]
        return np.broadcast_to(value, theta[0].size).reshape(theta.shape[1:])

    def boxes(self) -> Iterator[Floats]:
        """Arrays whose rows are the fields of `Features` after the source."""
        space, parts = self._space, self._space.parts
        finest, values, seeds = _LEVEL_WITH_BOUNDS[parts], self._values, dict[int, list[Floats]]()
        is_bounded = self._graph and self._seek_beyond_bounds(self._graph, self._least, seeds)
        for bump in _bumps(self._graph) if self._graph else ():
            self._seek_beyond_bounds(bump, 1e-9, seeds)
        if not is_bounded:
            values = self._function(space.grid(finest := space.dense_level))
        for level, axis in itertools.product(range(_COARSEST, finest + 1), range(parts)):
            some = values[(slice(None, None, 2 ** (finest - level)),) * parts]
            held = some.take(np.arange(-5, len(some) + 5), axis, mode="clip").swapaxes(axis, -1)
            marked = np.nonzero(_is_suspect(held).swapaxes(axis, -1))
            seeds.setdefault(level, []).append(np.array(marked) / 2**level)
        points = np.zeros((parts + 1, 0))  # each one's place, and the step at which it was found
        for level in range(_COARSEST, _FINEST):
            for new in seeds.get(level, ()):
                points = np.hstack([np.vstack([new, np.full(new.shape[1], 2.0**-level)]), points])
            if points.size:
                points = points[:, np.unique(points[:parts], axis=1, return_index=True)[1]]
                points = points[:, :: -(-points.shape[1] // _MOST_FOLLOWED)]
                scans = [self._scan(points, 2.0**-level, axis) for axis in range(parts)]
                points = points[:, np.any([is_suspect for is_suspect, _ in scans], axis=0)]
                yield from (boxes for _, boxes in scans)

    def _scan(self, points: Floats, step: float, axis: int) -> tuple[Bools, Floats]:
        """Centre each point along an axis. Returns which to follow on, and the boxes found."""
        places, rows = points[:-1], np.arange(points.shape[1])[:, None]
        offsets = np.arange(-6 * _STRIDE, 6 * _STRIDE + 1) * step / _STRIDE
        along = np.arange(len(places))[:, None] == axis
        theta = self._space.theta(places[..., None] + along[..., None] * offsets)
        values = self._function(theta)
        bends = np.abs(
            values[:, : -2 * _STRIDE] + values[:, 2 * _STRIDE :] - 2 * values[:, _STRIDE:-_STRIDE]
        )
        bends = np.nan_to_num(bends[:, 4 * _STRIDE : -4 * _STRIDE])
        middle = 5 * _STRIDE + bends.argmax(axis=1, keepdims=True)
        places[axis] = np.clip(places[axis] + offsets[middle[:, 0]], 0, 1)
        around = values[rows, middle + _STRIDE * np.arange(-5, 6)]
        inner = values[rows, middle + np.arange(-_STRIDE, _STRIDE + 1)]
        low, high = np.sort(around[:, [3, 7]]).T[..., None]
        # Only values unlike those on both sides can hide, and a lone one is a flaw of rounding.
        # Those within a step mean nothing to a yes or a no, nor does a rise at the prior's end.
        is_at_end = (theta[axis][:, [0, -1]] == self._space.box[axis]).any(axis=1, keepdims=True)
        apart = np.maximum(inner - high, low - inner)
        apart = np.where(is_at_end | (np.ptp(self._likelihood.support) == 1), apart, abs(apart))
        is_narrow = np.sort(apart)[:, -2] > 0.05 * bends.max(axis=1)
        is_narrow &= _stands_out(around, 100, 6)[:, 0] > self._least + 1e-6 * abs(around[:, 5])
        # Across, a box reaches the next point that was found on the same ridge.
        reach = np.where(along, step, points[-1])
        sizes = np.tile([[axis], [_WIDEST_TILE[len(places)] * step]], len(rows))
        boxes = np.vstack([sizes, places - reach, places + reach])
        return _is_suspect(around)[:, 0], boxes[:, is_narrow]

    def _seek_beyond_bounds(
        self, graph: Graph, least: float, seeds: dict[int, list[Floats]]
    ) -> bool:
        """Add by level the corners of cells whose bounds reach far beyond the values there.

        False if the bounds are too loose to tell.
        """
        space, parts, first = self._space, self._space.parts, _LEVEL_WITH_BOUNDS[self._space.parts]
        corners = np.indices([2] * parts).reshape(parts, -1, 1)
        cells = np.indices([2**first] * parts).reshape(parts, 1, -1)
        grid, found = space.grid(first), {}
        theta, values = grid[:, *cells + corners], graph(grid)[*cells + corners]
        for level in range(first + 1, _FINEST):
            low, high = bounds(graph, theta[:, 0], theta[:, -1])
            lowest, highest = values.min(axis=0), values.max(axis=0)
            excess = np.maximum(high - highest, lowest - low) - least - 1e-6 * abs(highest)
            cells = cells[..., excess > 4 * (highest - lowest)]
            if cells.shape[2] > _MOST_FOLLOWED / 2:
                if level < first + 5:
                    return False
                break
            if not cells.size:
                break
            cells = (2 * cells + corners).reshape(parts, 1, -1)
            places = (cells + corners) / 2**level
            found[level] = places.reshape(parts, -1)
            values = graph(theta := space.theta(places))
        for level, places in found.items():
            seeds.setdefault(level, []).append(places)
        return True
