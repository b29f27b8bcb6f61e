"""A mixture of normals, fitted to weighted points by expectation-maximisation."""

import warnings
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy import special
from scipy.cluster import vq

from active_env.arrays import Floats

_SIZES = (1, 2, 4, 8, 16, 32)
_MOST_STEPS = 40
CHUNK = 8192  # points at a time


class NormalMixture(NamedTuple):
    shares: Floats  # k
    means: Floats  # k×m
    roots: Floats  # k×m×m: the covariances' Cholesky factors

    def memberships(self, points: Floats) -> tuple[Floats, Floats]:
        """For m×n points: each component's chance at each (k×n), and their log densities."""
        scores = np.linalg.inv(self.roots) @ (points - self.means[..., None])
        volumes = np.log(np.sqrt(2 * np.pi) * np.einsum("kii->ki", self.roots)).sum(axis=1)
        logs = (np.log(self.shares) - volumes)[:, None] - np.einsum(
            "kin,kin->kn", scores, scores
        ) / 2
        top = logs.max(axis=0)
        chances = np.exp(np.maximum(logs - top, -200))  # tinier ones slow the arithmetic
        total = chances.sum(axis=0)
        return chances / total, top + np.log(total)

    def log_density(self, points: Floats) -> Floats:
        chunks = np.array_split(points, 1 + points.shape[1] // CHUNK, axis=1)
        return np.concatenate([self.memberships(chunk)[1] for chunk in chunks])

    def sample(self, uniforms: Floats) -> Floats:
        """The first uniform number picks the component, and what is left of it serves again."""
        before = np.cumsum(self.shares) - self.shares
        picks = np.searchsorted(before[1:], uniforms[0])
        first = np.clip((uniforms[0] - before[picks]) / self.shares[picks], 1e-300, 1 - 1e-16)
        scores = special.ndtri(np.vstack([first, uniforms[1:]]))
        return np.asarray(self.means[picks].T + np.einsum("nij,jn->in", self.roots[picks], scores))


def fit_mixture(
    points: Floats, weights: Floats, count: int, adjusted: Callable[[NormalMixture], NormalMixture]
) -> NormalMixture:
    """The `adjusted` fit that is best by Schwarz's criterion.

    The m×n points are worth `count` independent ones.
    """
    size, weights = len(points), weights / weights.sum()
    parameters = (size + 1) * (size + 2) // 2

    def criterion(fit: NormalMixture) -> float:
        fitted = count * weights @ fit.log_density(points)
        return float(len(fit.shares) * parameters * np.log(count) - 2 * fitted)

    fits = [_fit(points, weights, k) for k in _SIZES if k == 1 or 5 * k * parameters <= count]
    first, *others = sorted(fits, key=criterion)
    best = adjusted(first)
    for fit in others:
        if criterion(fit) < criterion(best):  # adjusting takes time, and seldom improves a fit
            best = min(best, adjusted(fit), key=criterion)
    return best


def _fit(points: Floats, weights: Floats, components: int) -> NormalMixture:
    size, reached = len(points), -np.inf
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "One of the clusters is empty")
        scaled = points.T / points.std(axis=1)
        labels = vq.kmeans2(scaled, components, 5, minit="++", rng=np.random.default_rng(0))[1]
    chances = 1.0 * (labels == np.arange(components)[:, None])
    for _ in range(_MOST_STEPS):
        counts = chances.sum(axis=1)
        masses = chances[counts >= min(2 * size + 3, counts.max())] * weights  # a few fit any spike
        shares = masses.sum(axis=1)
        means = masses @ points.T / shares[:, None]
        offsets = points - means[..., None]
        covariances = (offsets * masses[:, None]) @ offsets.swapaxes(1, 2) / shares[:, None, None]
        roots = np.linalg.cholesky(covariances * (1 + 1e-9 * np.eye(size)) + 1e-18 * np.eye(size))
        mixture = NormalMixture(shares / shares.sum(), means, roots)
        chances, log_densities = mixture.memberships(points)
        before, reached = reached, float(weights @ log_densities)
        if abs(reached - before) < 2e-5:
            break
    return mixture
