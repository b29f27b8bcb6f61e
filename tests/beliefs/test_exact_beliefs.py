"""The conjugate beliefs and the particles, against closed forms."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from reference import assert_posterior, assert_same_mean, simulate, told
from scipy import stats

import active_env as ae
from active_env import agents

seeds = st.integers(0, 2**32)


@given(st.lists(st.tuples(st.integers(0, 1), st.floats(1e-6, 1e4)), max_size=40))
def test_exp_erlang_is_the_papers_gamma(history):
    run = told("ExpErlang", history)
    shape, rate = 1 + sum(k + 1 for k, _ in history), 2 + sum(y for _, y in history)
    assert (run.estimate, run.cost) == pytest.approx((shape / rate, shape / rate**2), rel=1e-12)
    assert run.interval(0.9) == pytest.approx(stats.gamma.interval(0.9, shape, scale=1 / rate))


def test_a_source_that_only_looks_conjugate_is_not_taken_for_it():
    source = ae.Source(stats.expon, scale=lambda theta: 1 / np.minimum(theta, 50))
    run = told(ae.Problem(stats.expon(), [source], c=1, budget=200), [(0, 1e-9)] * 200)
    assert 49 < run.estimate < 52  # the conjugate answer is 201


def gaussian_answer(prior, design, sds, history):
    sources, readings = (np.array(column) for column in zip(*history, strict=True))
    rows = design[sources] / sds[sources, None]
    covariance = np.linalg.inv(np.linalg.inv(prior.cov) + rows.T @ rows)
    pull = np.linalg.solve(prior.cov, prior.mean) + rows.T @ (readings / sds[sources])
    return covariance @ pull, covariance


def random_linear_model(rng, size):
    root = rng.normal(size=(size, size))
    prior = stats.multivariate_normal(rng.normal(size=size), root @ root.T / size + np.eye(size))
    return prior, rng.normal(size=(size + 1, size)), rng.uniform(0.1, 1, size + 1)


@given(seeds, st.sampled_from([2, 8]))
@settings(max_examples=10)
def test_linear_sources_are_exact(seed, size):
    rng = np.random.default_rng(seed)
    prior, design, sds = random_linear_model(rng, size)
    weights = rng.random(size)
    problem = ae.Problem(prior, map(ae.LinearSource, design, sds), c=1, weights=weights)
    history = [(int(rng.integers(size + 1)), rng.normal()) for _ in range(20)]
    mean, covariance = gaussian_answer(prior, design, sds, history)
    run = told(problem, history)
    np.testing.assert_allclose(run.estimate, mean, atol=1e-9)
    np.testing.assert_allclose(run.state.covariance[0], covariance, atol=1e-9)
    assert run.cost == pytest.approx(weights @ np.diag(covariance))


def test_collinear_sources_in_unlike_units_keep_their_variances():
    units = np.array([239, 0.00055])
    sources = [ae.LinearSource(scale / units, 1e-7) for scale in (1, 2)]
    problem = ae.Problem([stats.norm(0, unit) for unit in units], sources, c=1, budget=1000)
    run = told(problem, [(0, 1.0), (1, 2.0)] * 500)
    assert_posterior(run, units / 2, units**2 / 2, 1e-6)


def as_functions(design, sds):
    return [
        ae.Source(stats.norm, loc=lambda theta, row=row: row @ theta, scale=sd)
        for row, sd in zip(design, sds, strict=True)
    ]


@given(seeds, st.sampled_from([3, 8]), st.sampled_from([1, 1e-3]), st.sampled_from([0, 6]))
@settings(max_examples=8)
def test_particles_are_within_a_tenth_of_the_gaussian_answer(seed, size, precision, distance):
    rng = np.random.default_rng(seed)
    prior, design, sds = random_linear_model(rng, size)
    problem = ae.Problem(prior, as_functions(design, sds * precision), c=1)
    theta = prior.rvs(random_state=rng) + distance
    history = simulate(problem, theta, rng.integers(size + 1, size=25).tolist(), rng)
    mean, covariance = gaussian_answer(prior, design, sds * precision, history)
    state, sd = told(problem, history).state, np.sqrt(np.diag(covariance))
    np.testing.assert_allclose(state.mean[0] / sd, mean / sd, rtol=0, atol=0.1)
    np.testing.assert_allclose(np.diag(state.covariance[0]), sd**2, rtol=0.1)


def test_particles_with_bounded_and_singular_priors():
    sources = [
        ae.Source(stats.binom, n=10, p=lambda theta: theta[0]),
        ae.Source(stats.poisson, mu=lambda theta: theta[1]),
        ae.Source(stats.norm, loc=lambda theta: theta[2] ** 2, scale=0.05),
        ae.Source(stats.norm, loc=sum),  # links the parts
    ]
    problem = ae.Problem([stats.beta(0.5, 0.5), stats.gamma(0.5), stats.norm()], sources, c=1)
    state = told(problem, [(0, 1), (1, 7), (2, 1.0)] * 6).state
    exact = stats.beta(6.5, 54.5), stats.gamma(42.5, scale=1 / 7)
    np.testing.assert_allclose(state.mean[0, :2], [part.mean() for part in exact], rtol=0.03)
    both_signs = 1
    variances = [*(part.var() for part in exact), both_signs]
    np.testing.assert_allclose(np.diag(state.covariance[0]), variances, rtol=0.1)
    np.testing.assert_allclose(state.quantile(0.9)[0, :2], [p.ppf(0.9) for p in exact], rtol=0.05)
    np.testing.assert_allclose(abs(state.mle[0]), [0.1, 7, 1], rtol=1e-3)


def test_particles_state_their_error_whatever_the_batch():
    prior, design, sds = random_linear_model(np.random.default_rng(0), 3)
    problem = ae.Problem(prior, as_functions(design, sds), c=30, budget=5)
    result = ae.evaluate(problem, agents.Myopic(), 150)["Myopic"]
    assert_same_mean(result.posterior_cost - result.loss, 0)
    alone = ae.evaluate(problem, agents.Myopic(), 4, batch_size=1)["Myopic"]
    np.testing.assert_allclose(alone.total_cost, result.total_cost[:4])


@pytest.mark.parametrize("parts", [1, 2, 3])
def test_linear_functions_get_the_exact_posterior_and_keep_their_features(parts):
    source = ae.Source(stats.norm, loc=lambda theta: 3 + 2 * sum(theta), scale=0.5)
    problem = ae.Problem([stats.norm(1, 1)] * parts, [source], c=1)
    run = told(problem, [(0, 4.0)])
    step = 2 / (4 * parts + 0.25)
    np.testing.assert_allclose(run.estimate, 1 + step * (1 - 2 * parts), 1e-12)
    assert run.cost == pytest.approx(parts * (1 - 2 * step), 1e-12)
    curved = ae.Source(stats.norm, loc=lambda t: 3 + 2 * sum(t) + 1e-7 * np.sin(t[0]), scale=0.5)
    other = told(ae.Problem([stats.norm(1, 1)] * parts, [curved], c=1), [(0, 4.0)])
    np.testing.assert_allclose(run.state.observation, other.state.observation, atol=0.05)


def test_a_narrow_line_on_a_slope_is_neither_linear_nor_conjugate():
    def line(theta):
        return theta * (1 + np.exp(-(((theta - 0.3731) / 1e-7) ** 2)))

    assert (
        ae.Problem(stats.norm(), [ae.Source(stats.norm, loc=line)], c=1).likelihoods[0].linear
        is None
    )
    source = ae.Source(stats.expon, scale=lambda theta: 1 / line(theta))
    assert ae.Problem(stats.expon(), [source], c=1).likelihoods[0].gamma_of_rate is None
