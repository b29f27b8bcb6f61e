"""The solvers against published optima, and against searches that share no code with them."""

import functools
import re

import gymnasium as gym
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import integrate, special, stats

import active_env as ae
from active_env import agents


@pytest.mark.parametrize(
    ("name", "options", "optimum"),
    [
        ("PooledTesting", {}, pytest.approx(23.6100, abs=1e-4)),
        ("Threshold", {}, pytest.approx(14.1462, abs=1e-4)),
        ("Ramsey", {}, pytest.approx(20.9389, abs=1e-4)),
        ("Ramsey", {"times": (1, 3, 9), "budget": 30}, pytest.approx(24.4501, abs=1e-4)),
        ("Calibration", {}, pytest.approx(62.2292, abs=1e-4)),
        ("ExpErlang", {}, pytest.approx(21.968, rel=1e-4)),
        ("ExpErlang", {"c": 100}, pytest.approx(6.795, rel=1e-4)),
        ("ExpErlang", {"c": 1e4}, pytest.approx(70.26, rel=2e-4)),
        ("GaussianVariance", {}, pytest.approx(24.564, rel=1e-4)),
        ("GaussianVariance", {"c": 100}, pytest.approx(7.1475, rel=1e-4)),
    ],
)
def test_known_optima(name, options, optimum):
    solution = ae.solve(ae.task(name, **options))
    assert solution.value == optimum
    assert 0 <= solution.error < 1e-3 * solution.value


def search(problem, outcomes, cost):
    """Every action's value after a history, by trying every continuation.

    `outcomes(history, source)` gives (reading, chance) pairs, and `cost(history)` the posterior's.
    """
    prices = [source.price for source in problem.sources]

    def is_used(history, source):
        return problem.sources[source].once and source in dict(history)

    def stop(history):
        if problem.beta is None:
            return problem.c * cost(history)
        spent = sum(prices[source] for source, _ in history)
        return (problem.budget * max(prices) + 1 - spent) * (cost(history) > problem.beta)

    def value(history):
        exhausted = all(is_used(history, source) for source in range(len(prices)))
        return (
            stop(history) if exhausted or len(history) == problem.budget else min(values(history))
        )

    @functools.cache
    def values(history):
        readings = []
        for source, price in enumerate(prices):
            following = [(None, 1)] if is_used(history, source) else outcomes(history, source)
            readings.append(price + sum(p * value((*history, (source, y))) for y, p in following))
        return [*readings, stop(history)]

    return values


def assert_agrees(problem, values, random, tolerance):
    """At the start, and along episodes that also choose used-up sources again."""
    solution = ae.solve(problem)
    assert solution.value == pytest.approx(min(values(())), abs=tolerance)
    env = gym.make("ActiveEnv/Custom-v0", problem=problem)
    for seed in range(4):
        env.reset(seed=seed)
        over = False
        while not over:
            state = env.unwrapped.state
            history = tuple((k, None if np.isnan(y) else y) for k, y in state.history[0])
            assert solution.action_values(state)[0] == pytest.approx(values(history), abs=tolerance)
            over = env.step(random.integers(problem.stop))[2]


def random_terms(random):
    return {"price": random.choice([0.5, 1, 2.3]), "once": random.random() < 0.4}


def random_goal(random, prior_cost, under_beta):
    if under_beta:
        return {"beta": prior_cost * random.uniform(0.4, 0.95), "budget": random.integers(1, 5)}
    return {"c": random.uniform(3, 60) / prior_cost, "budget": random.integers(1, 5)}


@given(st.integers(0, 10**6), st.integers(1, 2), st.integers(1, 3), st.booleans())
def test_finite_problems_agree_with_a_search_over_histories(seed, parts, count, under_beta):
    random = np.random.default_rng(seed)
    priors = [stats.beta(*random.integers(1, 4, 2)) for _ in range(parts)]
    weights = np.array([1.0, random.choice([0, 0.5])])[:parts]
    trials, slopes = random.integers(1, 3, count), random.normal(0, 5, (count, parts))

    def chance(source, theta):
        return special.expit(slopes[source] @ (np.reshape(theta, (parts, -1)) - 0.4))

    sources = [
        ae.Source(stats.binom, n=n, p=functools.partial(chance, k), **random_terms(random))
        for k, n in enumerate(trials)
    ]
    goal = random_goal(random, weights @ [prior.var() for prior in priors], under_beta)
    problem = ae.Problem(priors, sources, weights=weights, **goal)

    points, masses = special.roots_sh_legendre(40)
    theta = np.reshape(np.meshgrid(*[points] * parts), (parts, -1))
    prior = np.reshape(np.meshgrid(*[masses * p.pdf(points) for p in priors]), (parts, -1)).prod(0)
    likelihood = [
        stats.binom.pmf(np.arange(n + 1)[:, None], n, chance(k, theta))
        for k, n in enumerate(trials)
    ]

    def posterior(history):
        mass = prior * np.prod([likelihood[k][int(y)] for k, y in history if y is not None], axis=0)
        return mass / mass.sum()

    def cost(history):
        mass = posterior(history)
        return weights @ (theta**2 @ mass - (theta @ mass) ** 2)

    values = search(problem, lambda history, k: enumerate(likelihood[k] @ posterior(history)), cost)
    assert_agrees(problem, values, random, 1e-4)


@given(st.integers(0, 10**6), st.integers(1, 3), st.booleans())
def test_linear_problems_agree_with_a_search_over_histories(seed, count, under_beta):
    random = np.random.default_rng(seed)
    root, weights = random.normal(size=(2, 2)), np.array([1.0, random.choice([0, 2])])
    covariance = root @ root.T + 0.1 * np.eye(2)
    sources = [
        ae.LinearSource(random.normal(size=2), random.uniform(0.5, 3), **random_terms(random))
        for _ in range(count)
    ]
    goal = random_goal(random, weights @ np.diag(covariance), under_beta)
    prior = stats.multivariate_normal([1, -2], covariance)
    problem = ae.Problem(prior, sources, weights=weights, **goal)

    def cost(history):
        now = covariance
        for source in (sources[k] for k, reading in history if reading is not None):
            along = now @ source.coefficients
            now = now - np.outer(along, along) / (source.coefficients @ along + source.sd**2)
        return weights @ np.diag(now)

    assert_agrees(problem, search(problem, lambda *_: [(0.0, 1)], cost), random, 1e-8)


def test_a_long_run_of_coin_flips_agrees_with_the_conjugate_recursion():
    """Its likelihoods underflow, and its prior is infinite at both ends."""
    c, budget = 1e6, 600
    values = np.full(budget + 2, np.inf)
    for flips in range(budget, -1, -1):
        heads = (np.arange(flips + 1) + 0.5) / (flips + 1)
        onward = 1 + heads * values[1:] + (1 - heads) * values[:-1]
        values = np.minimum(c * heads * (1 - heads) / (flips + 2), onward)
    coin = ae.Source(stats.bernoulli, p=lambda theta: theta)
    problem = ae.Problem(stats.beta(0.5, 0.5), [coin], c=c, budget=budget)
    assert ae.solve(problem).value == pytest.approx(values[0], rel=1e-6)


def test_sources_that_jump_are_resolved():
    cuts = [ae.Source(stats.bernoulli, p=lambda t, x=x: 1.0 * (t > x)) for x in (0.37, 0.7)]
    # Read the first, and the second only above it: the posteriors are uniform on three pieces.
    expected = 1 + 0.63 + 300 * (0.37**3 + 0.33**3 + 0.3**3) / 12
    problem = ae.Problem(stats.uniform(), cuts, c=300, budget=4)
    assert ae.solve(problem).value == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize("parts", [3, 5])
def test_parts_that_nothing_depends_on_change_nothing(parts):
    def solve(parts):
        sources = [ae.Source(stats.bernoulli, p=lambda t: special.expit(2 * t[0] - 1))]
        weights = np.arange(parts) == 0
        return ae.solve(
            ae.Problem([stats.norm()] * parts, sources, weights=weights, c=30, budget=8)
        )

    many = solve(parts)
    assert abs(many.value - solve(1).value) < 3 * many.error < 0.01 * many.value


@pytest.mark.parametrize("goal", [{"c": 12}, {"beta": 1.2}])
def test_two_gamma_readings_agree_with_direct_integration(goal):
    shapes, prices = (0.5, 3), (1, 1 if "beta" in goal else 2.5)
    sources = [
        ae.Source(stats.gamma, a=shape, scale=lambda theta: 1 / theta, price=price)
        for shape, price in zip(shapes, prices, strict=True)
    ]
    problem = ae.Problem(stats.gamma(3), sources, budget=2, **goal)

    def last(shape, rate):
        """The value with one reading left."""
        cost, after = shape / rate**2, shape + np.array(shapes)
        if "c" in goal:
            return min(12 * cost, *(prices + 12 * cost * (shape + 1) / (after + 1)))
        misses = stats.beta.sf(np.sqrt(1.2 / after) * rate, shape, shapes)
        return (cost > 1.2) * (1 + misses.min())

    levels = (np.arange(4000) + 0.5) / 4000
    expected = [
        price + np.mean([last(3 + shape, 1 / b) for b in stats.beta.ppf(levels, 3, shape)])
        for shape, price in zip(shapes, prices, strict=True)
    ]
    values = ae.solve(problem).action_values(ae.Experiment(problem).state)
    assert values[0, :2] == pytest.approx(expected, abs=2e-3)


def test_one_reading_of_a_variance_agrees_with_direct_integration():
    theta, masses = special.roots_sh_legendre(400)
    masses *= stats.beta.pdf(theta, 2, 3)
    scales = lambda t: np.sqrt(3 * t), lambda t: np.sqrt(1.1 - t)
    sources = [
        ae.Source(stats.norm, loc=3, scale=scales[0], price=2),
        ae.Source(stats.norm, scale=scales[1]),
    ]
    problem = ae.Problem(stats.beta(2, 3), sources, c=1000, budget=1)

    def cost(reading, scale):
        mass = masses * np.exp(-0.5 * (reading / scale) ** 2) / scale / np.sqrt(2 * np.pi)
        return mass @ theta**2 - (mass @ theta) ** 2 / mass.sum()

    expected = [
        source.price + 2000 * integrate.quad(cost, 0, 12, args=(scale(theta),))[0]
        for source, scale in zip(sources, scales, strict=True)
    ]
    values = ae.solve(problem).action_values(ae.Experiment(problem).state)
    assert values[0, :2] == pytest.approx(expected, abs=5e-3)


def test_copies_of_the_tasks_are_recognised_by_behaviour():
    waits = [ae.Source(stats.gamma, a=a, scale=lambda t: t**-1) for a in (2, 1)]
    copy = ae.Problem(stats.gamma(1, scale=0.5), waits, c=100, budget=500)
    assert ae.solve(copy).value == pytest.approx(6.795, rel=1e-4)
    noises = [ae.Source(stats.norm, scale=f) for f in (lambda t: (1 - t) ** 0.5, np.sqrt)]
    copy = ae.Problem(stats.beta(1, 1), noises, c=100)
    assert ae.solve(copy).value == pytest.approx(7.1475, rel=1e-4)
    sensors = [
        ae.Source(stats.norm, loc=lambda t: 7 + t[0] + t[1], scale=0.5),
        ae.Source(stats.norm, loc=lambda t: t[1], scale=0.5),
    ]
    copy = ae.Problem([stats.norm(0, 1), stats.norm(0, 3)], sensors, weights=[1, 0], c=1000)
    assert ae.solve(copy).value == pytest.approx(62.2292, abs=1e-4)


def test_the_optimum_of_calibration_reads_the_cheap_pair():
    result = ae.evaluate("Calibration", agents.Optimal(), 3)["Optimal"]
    assert (result.reads.sum(axis=0) / 3).tolist() == [15, 0, 15]


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("RamseyLong", {}),
        ("AdaptiveTest", {"budget": 1_000_000}),
        ("DoseResponse", {}),
        ("Calibration", {"budget": 1000}),
        ("ExpErlang", {"c": 1e6, "budget": 5000}),
        ("ExpErlang", {"c": 1e12, "budget": 1_000_000}),
        ("GaussianVariance", {"c": 1e5}),
    ],
)
def test_a_large_problem_is_refused_with_its_size_and_a_budget_that_fits(
    name, options, monkeypatch
):
    problem = ae.task(name, **options)
    with pytest.raises(ae.Unsolvable, match=r"too large.*e\+\d+ states") as refusal:
        ae.solve(problem)
    budget = int(re.search(r"at most (\d+)", str(refusal.value))[1])
    monkeypatch.setattr("active_env.solvers._filled", lambda planned: planned)
    assert ae.solve(problem.replace(budget=budget)).states > 1e6


@pytest.mark.parametrize("name", ["SourceLocation", "ModelSelection"])
def test_other_kinds_are_refused(name):
    with pytest.raises(ae.Unsolvable, match="no solvable kind"):
        ae.evaluate(name, agents.Optimal())


def test_a_state_of_another_problem_is_refused():
    state = ae.Experiment(ae.task("Threshold", budget=4)).state
    with pytest.raises(ValueError, match="of another"):
        ae.solve(ae.task("Threshold", budget=3)).action_values(state)


def test_a_very_precise_linear_source_loses_no_digits():
    total = ae.LinearSource([1, 1], 1e-8)
    problem = ae.Problem([stats.norm(), stats.norm()], [total], weights=[1, 0], c=100, budget=30)
    assert ae.solve(problem).value == pytest.approx(1 + 100 / 2, rel=1e-7)
