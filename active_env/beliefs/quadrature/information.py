"""Information on a mesh. Densities here are of the place in the unit cube, not of θ."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from active_env.arrays import Bools, Floats, Ints, Singles
from active_env.beliefs.base import Belief
from active_env.beliefs.information.gains import from_points
from active_env.beliefs.information.outcomes import OutcomeTable
from active_env.beliefs.quadrature.axis import Axis
from active_env.beliefs.quadrature.mesh import Mesh
from active_env.beliefs.quadrature.rule import lobatto
from active_env.problem import Problem
from active_env.problem.likelihoods.laws import FINITE
from active_env.problem.priors import Prior

_ROUGH = 2e-3  # the chance that the tiles may get wrong, by the rule's own test


class Tiling(NamedTuple):
    """Some rows' tiles one after another, their nodes' mass, and where each row starts."""

    mesh: Mesh
    axes: list[Axis]
    tiles: Ints
    weights: Singles
    starts: Ints

    def _by_row(self, values: Floats) -> Floats:
        return np.add.reduceat(values, self.starts[:-1], axis=0)

    def _mass(self) -> Floats:
        totals = self._by_row(self.weights.sum(axis=1, dtype=float))
        return np.asarray(self.weights / totals.repeat(np.diff(self.starts))[:, None])

    def _density(self) -> Floats:
        volumes = self.mesh.tiles.volume[self.tiles, None] * self.mesh.rule.weight
        return np.asarray(self._mass() / volumes)

    def _log_stretch(self) -> float:
        """The constant that the axes leave out of their log slopes."""
        around = [axis.at(np.array([0.5 - 5e-5, 0.5, 0.5 + 5e-5])) for axis in self.axes]
        return float(sum(np.log((x[2] - x[0]) / 1e-4) - slope[1] for x, slope in around))

    def information(self) -> Floats:
        """Each row's KL(posterior ‖ prior)."""
        ratios = np.log(self._density() + 1e-300) - self.mesh.tiles.log_prior[self.tiles]
        return self._by_row((self._mass() * ratios).sum(axis=1)) - self._log_stretch()

    def outcome_gains(self, problem: Problem, sources: Ints) -> tuple[Floats, Bools]:
        """Row × finite source: the information, and whether the tiles are too coarse for it."""
        mesh, mass, nodes = self.mesh, self._mass(), self.weights.shape[1]
        distinct, which = np.unique(self.tiles, return_inverse=True)
        table = OutcomeTable(problem, sources, np.hstack(list(mesh.tiles.theta[distinct])))
        places = (nodes * which[:, None] + np.arange(nodes)).ravel()
        gains = table.information(sparse.csr_array((mass.ravel(), places, nodes * self.starts)))
        tests = (mesh.rule.null * mesh.rule.weight).reshape(-1, nodes).T
        errors = np.abs(table.chances.reshape(-1, len(distinct), nodes) @ tests).max(axis=2)
        errors = np.maximum.reduceat(errors, table.starts).T[which] * mass.sum(axis=1)[:, None]
        return gains, self._by_row(errors) > _ROUGH

    def gains(self, belief: Belief, rows: Ints) -> Floats:
        """Row × source: the information in one more reading."""
        is_finite = belief.problem.laws.family == FINITE
        gains, finite = np.empty((len(rows), len(is_finite))), np.flatnonzero(is_finite)
        if len(finite):
            gains[:, finite], is_rough = self.outcome_gains(belief.problem, finite)
            some, columns = np.flatnonzero(is_rough.any(axis=1)), is_rough.any(axis=0)
            if len(some):
                place = np.ix_(some, finite[columns])
                finer = from_points(belief, rows[some], finite[columns], fine=True)
                gains[place] = np.where(is_rough[some][:, columns], finer, gains[place])
        if not is_finite.all():
            gains[:, ~is_finite] = from_points(belief, rows, np.flatnonzero(~is_finite))
        return gains

    def log_ratio(self, prior: Prior, theta: Floats) -> Floats:
        """log(q / prior) at one θ for each row, where q is linear from node to node."""
        nodes, counts, tiles = (
            lobatto(self.mesh.rule.order)[0],
            np.diff(self.starts),
            self.mesh.tiles,
        )
        at_theta = whole = self._density()
        log_prior = prior.log_density(theta) + self._log_stretch()
        for part, axis in enumerate(self.axes):
            place = _inverse(axis, theta[part])
            log_prior += axis.at(place)[1]
            start, width = tiles.start[self.tiles, part], tiles.width[self.tiles, part]
            inside = (place.repeat(counts) - start) / width
            hats = np.array([np.interp(inside, nodes, hat) for hat in np.eye(len(nodes))]).T
            hats *= ((inside >= 0) & (inside < 1))[:, None]
            areas = width[:, None] * np.trapezoid(np.eye(len(nodes)), nodes)
            at_theta, whole = (
                np.einsum("tn,tnr->tr", factors, values.reshape(len(hats), len(nodes), -1))
                for factors, values in ((hats, at_theta), (areas, whole))
            )
        return np.asarray(
            np.log(self._by_row(at_theta) / self._by_row(whole) + 1e-300)[:, 0] - log_prior
        )


def _inverse(axis: Axis, theta: Floats) -> Floats:
    place = np.full(len(theta), 0.5)
    for halving in range(2, 53):
        place += np.where(axis.at(place)[0] < theta, 1, -1) * 0.5**halving
    return place
