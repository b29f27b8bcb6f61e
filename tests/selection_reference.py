"""Model selection the slow way, from the joint normal density of all readings."""

import itertools
from typing import NamedTuple

import numpy as np
from scipy import special, stats

import active_env as ae

X = np.linspace(-1, 1, 21)


class Normal(NamedTuple):
    mean: np.ndarray
    covariance: np.ndarray


def linear(*terms, sd=3.0, mean=0.0):
    design = np.transpose(np.broadcast_arrays(*terms))
    return Normal((design * mean).sum(axis=1), (design * np.square(sd)) @ design.T)


DEFAULT = [linear(1, X), linear(1, np.exp(X), np.exp(-X))]


def posterior(priors, sources, readings, noise=1.0, model_prior=1.0, drift=0.0, outliers=0.0):
    """Each model's probability, and the field's mean and covariance at the next reading."""
    count, size = len(sources), len(priors[0].mean)
    memory = np.sqrt(1 - drift) ** abs(np.subtract.outer(range(count + 1), range(count)))
    logs, means, covariances = [], [], []
    for mean, covariance in priors:
        for wild in map(np.array, itertools.product([0, 1] if outliers else [0], repeat=count)):
            sds = np.broadcast_to(noise, size)[sources] * (1 + 9 * wild)
            joint = covariance[np.ix_(sources, sources)] * memory[:-1] + np.diag(sds**2)
            log = stats.multivariate_normal(mean[sources], joint).logpdf(readings)
            logs.append(log + stats.bernoulli.logpmf(wild, outliers).sum())
            cross = covariance[:, sources] * memory[-1]
            means.append(mean + cross @ np.linalg.solve(joint, readings - mean[sources]))
            covariances.append(covariance - cross @ np.linalg.solve(joint, cross.T))
    weights = special.softmax(np.reshape(logs, (len(priors), -1)) + np.log(np.c_[model_prior]))
    mean = weights.ravel() @ means
    spreads = [c + np.outer(m - mean, m - mean) for m, c in zip(means, covariances, strict=True)]
    return weights.sum(axis=1), mean, np.tensordot(weights.ravel(), spreads, 1)


def told(problem, sources, readings, seed=0):
    """The State after these readings."""
    run = ae.Experiment(problem, seed=seed)
    for source, reading in zip(sources, readings, strict=True):
        run.tell(source, reading)
    return run.state


def sample(seed, count, locations=21, size=1.0):
    """Readings of a gently bent curve at random locations."""
    rng = np.random.default_rng(seed)
    sources = rng.integers(locations, size=count)
    x = np.linspace(-1, 1, locations)[sources]
    return sources, size * (1 + x - 0.7 * x**2) + rng.normal(size=count)
