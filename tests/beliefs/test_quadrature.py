"""Posteriors of one and two parts against brute force."""

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from reference import assert_matches_grid, assert_posterior, grid_posterior, moments, simulate, told
from scipy import special, stats

import active_env as ae
from active_env.beliefs.quadrature import tiles

seeds = st.integers(0, 2**32)
UNIT_INTERVAL = special.expit(np.linspace(-30, 30, 2001))
GAUSSIAN_VARIANCE = ae.task("GaussianVariance")
RAMSEY_LONG = ae.task("RamseyLong")


def problem_of(prior, *sources, budget=2000):
    return ae.Problem(prior, sources, c=1, budget=budget)


def item(slope, difficulty):
    return ae.Source(stats.bernoulli, p=lambda theta: special.expit(slope * (theta - difficulty)))


def sensor(sd, function=lambda theta: theta, family=stats.norm):
    return ae.Source(family, loc=function, scale=sd)


@given(seeds, st.floats(-9.3, 9.3).map(special.expit), st.integers(1, 400), st.floats(0, 1))
@example(0, 1e-4, 400, 0.5)
@example(0, 1e-4, 3, 0.0)
@example(0, 0.5, 400, 0.5)
@settings(max_examples=60)
def test_gaussian_variance(seed, theta, count, second_share):
    rng = np.random.default_rng(seed)
    sources = (rng.random(count) < second_share).astype(int).tolist()
    history = simulate(GAUSSIAN_VARIANCE, theta, sources, rng)
    assert_matches_grid(GAUSSIAN_VARIANCE, history, UNIT_INTERVAL)


@given(seeds, st.integers(1, 100), st.integers(0, 11))
def test_many_peaks(seed, count, shortest):
    rng = np.random.default_rng(seed)
    history = simulate(RAMSEY_LONG, rng.random(), rng.integers(shortest, 12, count).tolist(), rng)
    assert_matches_grid(RAMSEY_LONG, history, np.linspace(0, 1, 20_001))


@given(st.floats(-6, 6), st.floats(-8, 0), st.floats(-40, 40), st.floats(-1e4, 1e4))
def test_narrow_and_far_in_any_units(log_unit, log_sd, distance, offset):
    unit, sd = 10**log_unit, 10 ** (log_unit + log_sd)
    reading = unit * (offset + distance)
    run = told(problem_of(stats.norm(unit * offset, unit), sensor(sd)), [(0, reading)])
    variance = 1 / (unit**-2 + sd**-2)
    assert_posterior(run, reading - variance * distance / unit, variance)


@given(st.floats(0.3, 8), st.floats(-8, -2), st.floats(-0.3, 0.3))
def test_two_narrow_peaks_are_both_found(root, log_sd, centre):
    problem = problem_of(stats.norm(centre), sensor(10**log_sd, np.square))
    half = root + np.linspace(-10, 10, 2001) * 10**log_sd / (2 * root)
    assert_matches_grid(problem, [(0, root**2)], np.append(-half[::-1], half))


@given(seeds, st.sampled_from([0.05, 0.3, 0.5, 1.5, 300]), st.sampled_from([0.1, 0.5, 1, 2000]))
def test_beta_priors_even_infinite_at_an_end(seed, a, b):
    rng = np.random.default_rng(seed)
    problem = problem_of(stats.beta(a, b), ae.Source(stats.binom, n=5, p=lambda theta: theta))
    history = simulate(problem, rng.choice([0, 1, rng.random()]), [0] * rng.integers(40), rng)
    hits = sum(reading for _, reading in history)
    assert_posterior(
        told(problem, history), *stats.beta.stats(a + hits, b + 5 * len(history) - hits)
    )


@given(seeds, st.sampled_from([0.001, 0.2, 1, 50]), st.floats(-3, 7), st.integers(0, 30))
def test_counts_without_bound(seed, shape, log_theta, count):
    problem = problem_of(stats.gamma(shape, scale=10), ae.Source(stats.poisson, mu=lambda t: 3 * t))
    history = simulate(problem, 10**log_theta, [0] * count, np.random.default_rng(seed))
    exact = stats.gamma(shape + sum(y for _, y in history), scale=1 / (0.1 + 3 * count))
    assert_posterior(told(problem, history), *exact.stats())


@given(seeds, st.integers(1, 60))
def test_support_that_moves_with_theta(seed, count):
    rng = np.random.default_rng(seed)
    problem = problem_of(stats.pareto(3), ae.Source(stats.uniform, scale=lambda theta: theta))
    history = simulate(problem, stats.pareto(3).rvs(random_state=rng), [0] * count, rng)
    exact = stats.pareto(3 + count, scale=max(1, *(reading for _, reading in history)))
    assert_posterior(told(problem, history), *exact.stats())


@given(st.floats(-4, 4), st.floats(-6, -2))
def test_support_narrower_than_any_grid(reading, log_width):
    width = 10**log_width
    run = told(problem_of(stats.norm(), sensor(width, family=stats.uniform)), [(0, reading)])
    edges = np.linspace(reading - width, reading, 1001)
    assert_posterior(run, *moments(*grid_posterior(run.problem, [], edges)))


@given(seeds, st.sampled_from([1, 0.1, 0.01]), st.integers(1, 12))
def test_heavy_tails(seed, scale, count):
    rng = np.random.default_rng(seed)
    problem = problem_of(stats.t(3), sensor(scale, family=stats.cauchy))
    history = simulate(problem, rng.standard_t(3), [0] * count, rng)
    assert_matches_grid(problem, history, np.sinh(np.linspace(-9, 9, 100_001)))


@pytest.mark.parametrize(
    "prior",
    [
        stats.t(2.5),
        stats.lognorm(2.5),
        stats.loguniform(1e-6, 1e3),
        stats.triang(0.3),
        stats.truncnorm(-1000, 2000),
        stats.weibull_max(0.6),
        stats.invgamma(3),
        stats.norm(1e6, 1e-3),
        stats.rv_histogram(([3, 0, 1], [0, 1, 2, 3]), density=False)(),
    ],
    ids=lambda prior: prior.dist.name,
)
def test_priors_alone(prior):
    assert_posterior(told(problem_of(prior, sensor(1)), []), *prior.stats())


@given(seeds, st.sampled_from([3, 30, 1e3, 1e6]))
def test_steep_sources(seed, slope):
    rng = np.random.default_rng(seed)
    problem = problem_of(stats.norm(), *(item(slope, b) for b in rng.normal(size=8)))
    history = simulate(problem, rng.normal(), range(8), rng)
    assert_matches_grid(problem, history, np.linspace(-7, 7, 140_001))


@pytest.mark.parametrize(
    ("sources", "history", "mean", "sd"),
    [
        ([item(1, 0)], [(0, 1)], 0.413, 0.911),
        ([item(1, 0)], [(0, 1), (0, 0)] * 700, 0, 0.0534),
        ([item(1, 2)], [(0, 0)], -0.137, None),
        ([item(1, 2), item(1, 2.3)], [(0, 0), (1, 0)], -0.225, None),
        ([item(1, 2), item(1, 2.3), item(1, 2.6)], [(0, 0), (1, 0), (2, 0)], -0.284, None),
        ([sensor(0.5)], [(0, 9)] * 50, 8.9552, 0.004975**0.5),
    ],
)
def test_published_values(sources, history, mean, sd):
    run = told(problem_of(stats.norm(), *sources), history)
    assert run.estimate == pytest.approx(mean, abs=6e-4)
    assert sd is None or run.cost**0.5 == pytest.approx(sd, rel=1e-3)


def test_mass_comes_back_to_a_region_it_had_left():
    problem = problem_of(stats.norm(), sensor(0.01))
    history = [(0, 3.0)] * 200 + [(0, -2.0)] * 600
    for order in (history, history[::-1]):
        assert_posterior(told(problem, order), -0.75, 1e-4 / 800)


@given(seeds, st.sampled_from(["DoseResponse", "SourceLocation"]), st.integers(1, 60))
@settings(max_examples=12)
def test_two_parts(seed, name, count):
    rng, problem = np.random.default_rng(seed), ae.task(name)
    theta = np.array([part.rvs(random_state=rng) for part in problem.prior.parts])
    sources = rng.choice(rng.integers(problem.stop, size=rng.integers(1, 6)), count).tolist()
    edges = [part.mean() + part.std() * np.linspace(-6, 6, 401) for part in problem.prior.parts]
    assert_matches_grid(problem, simulate(problem, theta, sources, rng), *edges)


@given(seeds, st.floats(-2, 0), st.floats(-0.95, 0.95), st.floats(0, 12))
@settings(max_examples=12)
def test_two_parts_in_unlike_units_against_the_gaussian_answer(seed, log_sd, correlation, distance):
    rng, units, sd = np.random.default_rng(seed), np.array([239, 0.00055]), 10**log_sd
    prior = stats.multivariate_normal([0, 0], [[1, correlation], [correlation, 1]])
    design, readings = rng.normal(size=(2, 2)), distance * rng.normal(size=2) / 3
    sources = [sensor(sd, lambda theta, row=row: row / units @ theta) for row in design]
    factor = stats.Covariance.from_cholesky(units[:, None] * np.linalg.cholesky(prior.cov))
    problem = problem_of(stats.multivariate_normal([0, 0], factor), *sources)
    covariance = np.linalg.inv(np.linalg.inv(prior.cov) + design.T @ design / sd**2)
    mean = covariance @ design.T @ readings / sd**2
    run = told(problem, enumerate(readings))
    assert_posterior(run, units * mean, units**2 * np.diag(covariance), 0.05)


@given(seeds)
@settings(max_examples=5)
def test_two_parts_with_slanted_edges(seed):
    rng = np.random.default_rng(seed)
    sums = [
        sensor(0.7, lambda theta, s=s: theta[0] + s * theta[1], stats.uniform) for s in (1, -0.4)
    ]
    problem = problem_of([stats.norm(), stats.uniform(-1, 2)], *sums)
    history = simulate(problem, rng.uniform(-1, 1, 2), [0, 1, 0], rng)
    assert_matches_grid(problem, history, np.linspace(-3, 3, 1500), np.linspace(-1, 1, 703))


@pytest.mark.parametrize("name", ["Ramsey", "GaussianVariance", "DoseResponse"])
def test_quantiles(name):
    problem, levels = ae.task(name), [0.025, 0.3, 0.5, 0.975]
    history = simulate(
        problem, problem.prior.mean.squeeze(), [1, 1, 0, 1], np.random.default_rng(0)
    )
    edges = [np.linspace(*bounds, 1001) for bounds in problem.central_box]
    points, mass = grid_posterior(problem, history, *edges)
    expected = np.quantile(points, levels, axis=1, weights=mass, method="inverted_cdf").T
    sd = np.sqrt(moments(points, mass)[1])[:, None]
    np.testing.assert_allclose(
        told(problem, history).state.quantile(levels)[0] / sd, expected / sd, 0, 0.015
    )


def test_dropping_unused_tiles_changes_no_result(monkeypatch):
    def losses():
        problem = problem_of(stats.norm(), sensor(1e-4), budget=3)
        return ae.evaluate(problem, {"": lambda state: 0 * state.episode}, 60, batch_size=5)[
            ""
        ].loss

    expected = losses()
    monkeypatch.setattr(tiles, "_TABLE_BYTES", 20_000)
    np.testing.assert_array_equal(losses(), expected)
