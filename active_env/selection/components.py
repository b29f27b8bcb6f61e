"""A field's posterior as a mixture: the Gaussian models' hypotheses and the others' particles."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np

from active_env.arrays import Floats, Ints
from active_env.beliefs import draws
from active_env.beliefs.cubature import normal_rule
from active_env.beliefs.points import Points


class NormalField(NamedTuple):
    """`mean + z @ root`, where z is standard normal."""

    mean: Floats
    root: Floats

    def points(self, fine: bool) -> tuple[Floats, Floats]:
        # Even points are evenest in their first coordinates, so those get the widest directions.
        _, sizes, directions = np.linalg.svd(self.root, full_matrices=False)
        rank = int(np.count_nonzero(sizes > 1e-6 * sizes[0])) or 1
        scores, mass = normal_rule(rank, fine and rank * len(self.mean) <= 2**14)
        return self.mean[:, None] + (directions[:rank].T * sizes[:rank]) @ scores, mass

    def sample(self, key: np.uint64, count: int) -> Floats:
        scores = np.random.default_rng(key).standard_normal((len(self.root), count))
        return np.asarray(self.mean[:, None] + self.root.T @ scores)


class PointField(NamedTuple):
    """A nonlinear model's curves at its weighted particles."""

    theta: Floats
    mass: Floats
    curves: Callable[[Floats], Floats]
    log_density: Callable[[Floats], Floats]

    def points(self, fine: bool) -> tuple[Floats, Floats]:
        return self.curves(self.theta), self.mass

    def sample(self, key: np.uint64, count: int) -> Floats:
        return self.curves(draws.moved(self.theta, self.mass, self.log_density, key, count))


Components = Iterable[tuple[float, NormalField | PointField]]


def drifted_root(left: Floats, right: Floats) -> Floats:
    """A root of the covariance `left.T @ right`."""
    basis, triangle = np.linalg.qr(left.T)
    sizes, directions = np.linalg.eigh(triangle @ right @ basis)
    return np.asarray((basis @ directions * np.sqrt(np.maximum(sizes, 0))).T)


def mixture_mean(components: Components, function: Callable[[Floats], Floats]) -> Floats:
    weights, means = [], []
    for weight, field in components:
        values, mass = field.points(fine=weight > 0.05)
        weights.append(weight)
        means.append(Points.of(values[None], mass).expect(function)[0])
    return np.asarray(np.average(means, axis=0, weights=weights))


def mixture_sample(components: Components, key: np.uint64, count: int) -> tuple[Floats, Ints]:
    """K×count draws, and the component of each."""
    weights, fields = zip(*components, strict=True)
    rng = np.random.default_rng(key)
    counts = rng.multinomial(count, np.divide(weights, sum(weights)))
    keys = rng.integers(2**63, size=len(fields), dtype=np.uint64)
    parts = [one.sample(*own) for one, *own in zip(fields, keys, counts, strict=True) if own[1]]
    order = rng.permutation(count)
    return np.hstack(parts)[:, order], np.arange(len(counts)).repeat(counts)[order]
