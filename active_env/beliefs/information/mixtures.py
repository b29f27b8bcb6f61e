"""A normalised density near a posterior: a mixture of normals, fitted to its weighted points.

It is a density of the parts' normal scores under the prior, so none of it leaves the support.
"""

import numpy as np
from scipy import special

from active_env.arrays import Floats
from active_env.beliefs.draws import pick
from active_env.problem.priors import Prior

_POINTS, _DOUBLINGS, _EM_STEPS = 2048, 6, 8
_NEAR_ENOUGH = 0.1  # nats


def log_ratio(prior: Prior, theta: Floats, mass: Floats, target: float, at: Floats) -> Floats:
    """log(q / prior) at the columns of `at`.

    Components are added until its mean over the points nears `target`, the posterior's own.
    """
    chosen, repeats = np.unique(
        pick(mass, (np.arange(_POINTS) + 0.5) / _POINTS), return_counts=True
    )
    values, mass, count = np.hstack([theta[:, chosen], at]), repeats / _POINTS, len(chosen)
    scores, log_base = _scores(prior, values)
    scores = scores - (scores[:, :count] @ mass)[:, None]
    shares, best, ratios = np.ones((1, count)), -np.inf, log_base
    # What fitting one component is expected to gain by chance.
    overfit = (prior.size + 1) * (prior.size + 2) / 2 * (mass @ mass)
    for doubling in range(_DOUBLINGS + 1):
        for _ in range(_EM_STEPS if doubling else 1):
            logs = _components(scores, shares * mass)
            shares = special.softmax(logs[:, :count], axis=0)
        found = special.logsumexp(logs, axis=0) + log_base
        if (fit := found[:count] @ mass - overfit * len(logs)) > best:
            best, ratios = fit, found
        if best > target - _NEAR_ENOUGH:
            break
        shares = _halved(scores[:, :count], shares, mass)
    return ratios[count:]


def _scores(prior: Prior, theta: Floats) -> tuple[Floats, Floats]:
    """The normal scores, and the log of their Jacobian over the prior's density."""
    pairs = list(zip(prior.parts, theta, strict=True))
    below, above = np.swapaxes([(part.cdf(x), part.sf(x)) for part, x in pairs], 0, 1)
    scores = np.sign(above - below) * special.ndtri(np.clip(np.minimum(below, above), 1e-300, 1))
    log_jacobian = sum(part.logpdf(x) for part, x in pairs) + 0.5 * (scores**2).sum(axis=0)
    return scores, log_jacobian - prior.log_density(theta)


def _moments(scores: Floats, weights: Floats) -> tuple[Floats, Floats]:
    """Each component's offsets of all the scores, and its covariance over the weighted ones."""
    count = weights.shape[1]
    weights = weights / weights.sum(axis=1, keepdims=True)
    offsets = scores - (weights @ scores[:, :count].T)[..., None]
    covariance = (offsets[..., :count] * weights[:, None]) @ offsets[..., :count].mT
    floor = 1e-12 * np.einsum("kii->ki", covariance) + 1e-28
    return offsets, covariance + floor[..., None] * np.eye(len(scores))


def _components(scores: Floats, weights: Floats) -> Floats:
    """Component × point: the log of share × density, without (2π)^(−m/2), which `_scores` omits."""
    points = weights.sum(axis=1) ** 2 / ((weights**2).sum(axis=1) + 1e-300)
    weights = weights[points >= min(3 * len(scores) + 3, points.max())]
    offsets, covariance = _moments(scores, weights)
    root = np.linalg.cholesky(covariance)
    height = np.log(weights.sum(axis=1) / weights.sum()) - np.log(np.einsum("kii->ki", root)).sum(1)
    return np.asarray(height[:, None] - 0.5 * ((np.linalg.inv(root) @ offsets) ** 2).sum(axis=1))


def _halved(scores: Floats, shares: Floats, mass: Floats) -> Floats:
    """Cut each component across the axis that leaves the smallest halves."""
    offsets, _ = _moments(scores, shares * mass)
    halves = []
    for share, above in zip(shares, offsets > 0, strict=True):
        sides = np.vstack([above, ~above]) * share + 1e-100
        sizes = np.linalg.slogdet(_moments(scores, sides * mass)[1])[1] * (sides @ mass)
        axis = sizes.reshape(2, -1).sum(axis=0).argmin()
        halves += [sides[axis], sides[axis + len(scores)]]
    return np.array(halves)
