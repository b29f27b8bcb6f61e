"""Posteriors by brute force, from scipy's densities alone, for checking the library's."""

import numpy as np
from scipy import stats

import active_env as ae


def frozen(source, theta):
    arguments = {k: v(theta) if callable(v) else v for k, v in source.arguments.items()}
    return source.family(**arguments)


def log_likelihood(source, reading, theta):
    distribution = frozen(source, theta)
    discrete = isinstance(source.family, stats.rv_discrete)
    return distribution.logpmf(reading) if discrete else distribution.logpdf(reading)


def simulate(problem, theta, sources, rng):
    """A history of these sources' readings at a true θ."""
    return [(k, float(frozen(problem.sources[k], theta).rvs(random_state=rng))) for k in sources]


def grid_posterior(problem, history, *edges):
    """Points (parts first) and their mass, by the midpoint rule on cells with these edges."""
    cells = [np.diff(part.cdf(e)) for part, e in zip(problem.prior.parts, edges, strict=True)]
    tails = [-np.diff(part.sf(e)) for part, e in zip(problem.prior.parts, edges, strict=True)]
    masses = [
        np.where(p.cdf(e[1:]) < 0.5, c, t)
        for p, e, c, t in zip(problem.prior.parts, edges, cells, tails, strict=True)
    ]
    points = np.array(np.meshgrid(*((e[1:] + e[:-1]) / 2 for e in edges))).reshape(len(edges), -1)
    theta = points if problem.prior.is_vector else points[0]
    with np.errstate(all="ignore"):
        logs = np.log(np.meshgrid(*masses)).sum(axis=0).ravel()
        for source in {source for source, _ in history}:
            values, counts = np.unique([y for k, y in history if k == source], return_counts=True)
            logs += counts @ log_likelihood(problem.sources[source], values[:, None], theta)
    mass = np.exp(logs - logs.max())
    return points, mass / mass.sum()


def moments(points, mass):
    mean = points @ mass
    return mean, (points - mean[:, None]) ** 2 @ mass


def told(problem, history):
    run = ae.Experiment(problem)
    for source, reading in history:
        run.tell(source, reading)
    return run


def assert_posterior(run, mean, variance, variance_tolerance=0.01):
    state = run.state
    np.testing.assert_allclose(state.mean[0] / np.sqrt(variance), mean / np.sqrt(variance), 0, 0.01)
    np.testing.assert_allclose(np.diag(state.covariance[0]), variance, variance_tolerance)


def assert_matches_grid(problem, history, *edges):
    tolerance = 0.01 if len(edges) == 1 else 0.05
    exact = moments(*grid_posterior(problem, history, *edges))
    assert_posterior(told(problem, history), *exact, tolerance)


def assert_same_mean(values, expected, reference_error=0.0):
    """Within four standard errors, those of the reference value included."""
    error = np.hypot(np.std(values) / np.sqrt(len(values)), reference_error)
    assert abs(np.mean(values) - expected) <= 4 * error, (np.mean(values), expected, error)
