"""Each family's draws, posterior, Fisher information and gain, against scipy's own."""

import gymnasium as gym
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from reference import (
    assert_matches_grid,
    frozen,
    grid_posterior,
    log_likelihood,
    moments,
    simulate,
    told,
)
from scipy import special, stats

import active_env as ae
from active_env.problem.likelihoods.laws import SCIPY

PRIOR = stats.lognorm(0.5)
EDGES = PRIOR.ppf(special.ndtr(np.linspace(-6, 6, 1501)))


def identity(theta):
    return theta


SOURCES = {
    "few counts": ae.Source(stats.poisson, mu=lambda t: t / 5),
    "many counts": ae.Source(stats.poisson, mu=lambda t: 300 * t),
    "binom": ae.Source(stats.binom, n=70, p=lambda t: t / (t + 0.02)),
    "large binom": ae.Source(stats.binom, n=3000, p=lambda t: t / (t + 9)),
    "nbinom": ae.Source(stats.nbinom, n=3, p=lambda t: 3 / (3 + 8 * t)),
    "clumped nbinom": ae.Source(stats.nbinom, n=0.4, p=lambda t: 1 / (1 + 50 * t)),
    "egg counts": ae.Source(stats.nbinom, n=0.1, p=lambda t: 0.1 / (0.1 + 1e4 * t)),
    "probit": ae.Source(stats.binom, n=500, p=lambda t: special.ndtr(4 - 5 * t)),
    "t of a scale": ae.Source(stats.t, df=2, scale=np.square),
    "gamma": ae.Source(stats.gamma, a=identity, scale=np.sqrt),
    "t": ae.Source(stats.t, df=4, loc=identity, scale=np.sqrt),
    "sharp cauchy": ae.Source(stats.cauchy, loc=identity, scale=0.02),
    "wide cauchy": ae.Source(stats.cauchy, loc=identity, scale=3),
    "logistic": ae.Source(stats.logistic, loc=np.log, scale=np.sqrt),
    "laplace": ae.Source(stats.laplace, loc=identity, scale=np.sqrt),
    "lognorm": ae.Source(stats.lognorm, s=np.sqrt, scale=identity),
    "weibull": ae.Source(stats.weibull_min, c=lambda t: 1 + np.sqrt(t), scale=identity),
    "geom, by scipy": ae.Source(stats.geom, p=lambda t: 1 / (1 + 3 * t)),
    "rayleigh, by scipy": ae.Source(stats.rayleigh, scale=identity),
}
each_source = pytest.mark.parametrize("source", SOURCES.values(), ids=SOURCES)


def alone(source, prior=PRIOR):
    return ae.Problem(prior, [source], c=1, budget=300)


def readings_and_widths(source):
    if isinstance(source.family, stats.rv_discrete):
        readings = np.append(np.arange(3000.0), np.geomspace(3001, 1e8, 1000).round())
    elif frozen(source, 1.0).support()[0] == 0:
        readings = np.exp(np.linspace(-40, 8, 3000))
    else:
        readings = 1 + np.sinh(np.linspace(-9, 9, 3000)) / 5
    return readings, np.gradient(readings)


@each_source
def test_draws(source):
    envs = gym.make_vec("ActiveEnv/Custom-v0", 200, problem=alone(source))
    assert (envs.problem.likelihoods[0].code == SCIPY) == (
        source.family.name in ("geom", "rayleigh")
    )
    envs.reset(seed=0, options={"theta": 1.3})
    for _ in range(50):
        envs.step(np.zeros(200, int))
    readings, exact = np.array(envs.state.history)[..., 1].ravel(), frozen(source, 1.3)
    levels = exact.cdf(readings)
    if isinstance(source.family, stats.rv_discrete):
        levels -= np.random.default_rng(0).random(len(levels)) * exact.pmf(readings)
    assert stats.kstest(levels, "uniform").pvalue > 1e-3


@each_source
@given(st.integers(0, 2**32), st.integers(1, 40))
@settings(max_examples=4)
def test_posterior(source, seed, count):
    rng, problem = np.random.default_rng(seed), alone(source)
    history = simulate(problem, PRIOR.rvs(random_state=rng), [0] * count, rng)
    assert_matches_grid(problem, history, PRIOR.ppf(special.ndtr(np.linspace(-6, 6, 12_001))))


@each_source
def test_fisher(source):
    readings, widths = readings_and_widths(source)
    with np.errstate(all="ignore"):
        below, at, above = (log_likelihood(source, readings, 1.3 + d) for d in (-1e-5, 0, 1e-5))
        expected = np.nansum(((above - below) / 2e-5) ** 2 * np.exp(at) * widths)
    assert told(alone(source), []).state.fisher_at(1.3)[0, 0] == pytest.approx(expected, rel=5e-3)


@each_source
@pytest.mark.parametrize("count", [0, 5])
def test_gain_on_tiles_and_on_particles(source, count):
    problem, (readings, widths) = alone(source), readings_and_widths(source)
    history = simulate(problem, 1.3, [0] * count, np.random.default_rng(0))
    points, mass = grid_posterior(problem, history, EDGES)
    (mean,), (variance,) = moments(points, mass)
    with np.errstate(all="ignore"):
        joint = np.exp(log_likelihood(source, readings[:, None], points[0])) * mass
    expected = (joint @ (points[0] - mean)) ** 2 / (joint.sum(axis=1) + 1e-300) @ widths
    assert told(problem, history).state.gain[0, 0] == pytest.approx(expected, rel=0.03)

    arguments = {
        name: (lambda theta, f=value: f(theta[0])) if callable(value) else value
        for name, value in source.arguments.items()
    }
    padded = ae.Problem(
        [PRIOR] * 3, [ae.Source(source.family, **arguments)], c=1, weights=[1, 0, 0]
    )
    state = told(padded, history).state
    assert state.cost[0] == pytest.approx(variance, rel=0.1)
    assert state.gain[0, 0] == pytest.approx(expected, rel=0.15)


def test_many_like_readings_do_not_add_up_rounding():
    problem = ae.Problem(stats.norm(), [SOURCES["wide cauchy"]], c=1, budget=5000)
    assert_matches_grid(problem, [(0, 2.0), (0, -1.0)] * 2500, np.linspace(-1, 2, 3001))


def test_particles_follow_a_count_far_into_the_priors_tail():
    count = ae.Source(stats.poisson, mu=lambda theta: theta[0])
    state = told(ae.Problem([stats.expon()] * 3, [count], c=1), [(0, 3000)]).state
    exact = stats.gamma(3001, scale=0.5)
    assert state.mean[0, 0] == pytest.approx(exact.mean(), abs=0.1 * exact.std())
    assert state.covariance[0, 0, 0] == pytest.approx(exact.var(), rel=0.1)


@pytest.mark.parametrize(("name", "reading"), [("lognorm", 0.0), ("binom", 71), ("nbinom", 0.5)])
def test_impossible_readings(name, reading):
    with pytest.raises(ValueError, match="cannot give the reading"):
        told(alone(SOURCES[name]), [(0, reading)])


def test_degrees_of_freedom_are_part_of_the_fingerprint():
    problems = [alone(ae.Source(stats.t, df=df, loc=identity)) for df in (3, 5, 500)]
    assert len({problem.fingerprint for problem in problems}) == 3


def test_quantiles_that_scipy_searches_for():
    source = ae.Source(stats.vonmises, kappa=4, loc=identity)
    model, levels = alone(source).likelihoods[0], np.array([1e-9, 1e-4, 0.2, 0.5, 0.731, 1 - 1e-5])
    values = model.quantile(levels, model.parameters(np.array([[1.3]])))
    assert values == pytest.approx(frozen(source, 1.3).ppf(levels), abs=1e-5)
