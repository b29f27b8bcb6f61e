"""Graphs against the functions that they were traced from."""

import functools
import math
import pickle

import numpy as np
import pytest
from scipy import special, stats

from active_env.tracing import bounds, log_chances, logarithm, trace

RNG = np.random.default_rng(0)
PROBES, OTHERS = RNG.normal(size=(3, 40)), 2 * RNG.normal(size=(3, 500))
SITE, PROBIT = np.array([0.5, -1.0, 2.0]), stats.norm(1, 2).cdf
LOW, HIGH = np.array([-np.inf, 0, 0]), np.array([np.inf, 1, np.inf])


def unpacked(theta):
    a, b, c = theta
    return a * np.cos(3 * b) + np.sin(c) ** 3


def accumulated(theta):
    total = np.zeros(theta.shape[1])
    for part in np.asarray(theta, float):
        total += part**2
    total *= 2
    return total


def scaled(factor, theta):
    return np.asarray(factor * unpacked(theta))


FUNCTIONS = [
    unpacked,
    accumulated,
    functools.partial(scaled, 3),
    lambda t: 2.5,
    lambda t: special.expit(np.exp(t[1]) * (1 - t[0])),
    lambda t: np.log10(0.1 + 1 / (1e-4 + ((t - SITE[:, None]) ** 2).sum(axis=0))),
    lambda t: np.linalg.norm(t.T - SITE, axis=1),
    lambda t: special.ndtr(SITE @ t) + np.dot(SITE[:2], t[1:]) + t.T @ SITE,
    lambda t: np.einsum("i,in->n", SITE, t),
    lambda t: np.where((t[0] > 0) & ~(t[1] >= 1), t[2], np.clip(t[1], -1, 0.5)),
    lambda t: special.erf(np.array([t[0], t[1] * t[2]])).mean(0),
    lambda t: np.stack([t[0], abs(t[1])]).max(axis=0) + np.sum([t[0], t[2]], axis=0),
    lambda t: special.logsumexp(t, axis=0) - np.hypot(t[0], t[1]) * np.arctan2(t[1], t[2]),
    lambda t: stats.norm.cdf(1, loc=t[0], scale=np.exp(t[1])) + PROBIT(t[2]),
    lambda t: stats.weibull_min(2, scale=3).sf(t[0]) + stats.norm.pdf(t[1], scale=2),
    lambda t: np.polyval(SITE, t[0]) / t[1] + t[2] ** -2 + 2 ** t[0] + np.sinc(t[1]),
    lambda t: np.ones_like(t[0]) + (t[0] > 0).astype(float) * np.atleast_2d(t)[-1],
    lambda t: special.j0(t[0]) * special.exprel(-abs(t[1])),
]


@pytest.mark.parametrize("function", FUNCTIONS)
def test_a_graph_gives_the_values_and_bounds_of_its_function(function):
    graph = pickle.loads(pickle.dumps(trace(function, PROBES)))
    np.testing.assert_allclose(graph(OTHERS), function(OTHERS), rtol=1e-10, atol=1e-13)
    widths = np.exp(np.random.default_rng(1).uniform(-6, 2, OTHERS.shape))
    least, most = bounds(graph, OTHERS, OTHERS + widths)
    for shares in np.random.default_rng(2).random((30, 3, 1)):
        values = function(OTHERS + shares * widths)
        assert np.all((least - 1e-9 <= values) & (values <= most + 1e-9))


@pytest.mark.parametrize("function", FUNCTIONS[:-1])
def test_bounds_close_in(function):
    least, most = bounds(trace(function, PROBES), PROBES, PROBES + 1e-9)
    assert np.all(most - least < 1e-3)


@pytest.mark.parametrize(
    "function",
    [
        lambda t: np.array([math.exp(value) for value in t[0]]),
        lambda t: t[0] if (t[0] < 50).all() else t[1],
        lambda t: np.interp(t[0], [0, 1], [2, 3]),
        lambda t: t[0] - t[0].mean(),
        lambda t: t[0] + np.random.default_rng().random(),
        lambda t: np.exp(1j * t[0]).real,
        lambda t: t[0] * len(t[0]),
    ],
)
def test_what_cannot_be_traced_gives_none(function):
    assert trace(function, PROBES) is None


def test_parts_and_linearity():
    graph = trace(lambda t: 3 - (np.array([2, 0, 1]) @ t) / 4, PROBES)
    coefficients, intercept = graph.linear()
    assert (graph.parts, list(coefficients), intercept) == ((0, 2), [-0.5, 0, -0.25], 3)
    assert trace(lambda t: t[0] * t[1], PROBES).linear() is None
    assert trace(lambda t: np.minimum(t[0], 1e6), PROBES).linear() is None  # linear at the probes


def test_a_design_is_a_further_input():
    graph = trace(lambda theta, x: theta * x[1], PROBES[0], PROBES[1:])
    assert graph.parts == (0, 2)
    np.testing.assert_allclose(graph(OTHERS), OTHERS[0] * OTHERS[2])


def logistic(z):
    return special.log_expit(z), special.log_expit(-z)


def probit(z):
    return special.log_ndtr(z), special.log_ndtr(-z)


def with_guess(guess, logs):
    return np.logaddexp(np.log(guess), np.log1p(-guess) + logs[0]), np.log1p(-guess) + logs[1]


def from_log(log):
    return log, np.log(-np.expm1(log))


CHANCES = [
    (lambda t: special.expit(t[0]), lambda t: logistic(t[0])),
    (lambda t: 1 - stats.norm.cdf(t[0]), lambda t: probit(-t[0])),
    (lambda t: 1 / (1 + np.exp(-t[0])), lambda t: logistic(t[0])),
    (lambda t: np.exp(t[0]) / (1 + np.exp(t[0])), lambda t: logistic(t[0])),
    (lambda t: (1 + np.tanh(t[0])) / 2, lambda t: logistic(2 * t[0])),
    (lambda t: 0.5 + 0.5 * special.erf(t[0] / np.sqrt(2)), lambda t: probit(t[0])),
    (lambda t: np.clip(special.ndtr(t[0]), 0, 1), lambda t: probit(t[0])),
    (lambda t: 0.3 + 0.7 / (1 + np.exp(-t[0])), lambda t: with_guess(0.3, logistic(t[0]))),
    (lambda t: t[1] + (1 - t[1]) * special.ndtr(t[0]), lambda t: with_guess(t[1], probit(t[0]))),
    (lambda t: 1 - np.exp(-900 * t[2]), lambda t: from_log(-900 * t[2])[::-1]),
    (lambda t: 1 - (1 - t[1]) ** 5000, lambda t: from_log(5000 * np.log1p(-t[1]))[::-1]),
    (lambda t: t[2] ** 40 / (2 + t[2] ** 40), lambda t: logistic(40 * np.log(t[2]) - np.log(2))),
    (
        lambda t: t[1] * special.expit(t[0]) + (1 - t[1]) * special.expit(t[0] - 1),
        lambda t: np.logaddexp(np.log(t[1]) + logistic(t[0]), np.log1p(-t[1]) + logistic(t[0] - 1)),
    ),
]


@pytest.mark.parametrize(("chance", "logs"), CHANCES)
def test_log_chances_do_not_round(chance, logs):
    probes = np.array([PROBES[0], special.expit(PROBES[1]), np.exp(PROBES[2])])
    far = np.array([[-900, -50, 0.3, 50, 900], [1e-20, 0.9, 0.5, 0.01, 0.2], [1e-20, 9, 1, 3, 50]])
    for graph, wanted in zip(log_chances(trace(chance, probes), LOW, HIGH), logs(far), strict=True):
        np.testing.assert_allclose(graph(far), wanted, rtol=1e-10, atol=1e-13)


@pytest.mark.parametrize("function", FUNCTIONS)
def test_a_logarithm_is_right_whatever_the_function(function):
    graph = logarithm(trace(function, PROBES), np.full(3, -np.inf), np.full(3, np.inf))
    values = function(PROBES) + np.zeros(40)
    np.testing.assert_allclose(np.exp(graph(PROBES))[values > 0], values[values > 0], rtol=1e-9)
