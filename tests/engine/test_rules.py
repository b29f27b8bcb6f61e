"""Rewards, budgets, masks and chance."""

import gymnasium as gym
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import active_env as ae

VARIANCES, PRICES = np.array([1.0, 0.25, 4.0]), np.array([1.0, 3.0, 0.5])


def priced_problem(once=(False, True, False), **goal):
    sources = [
        ae.LinearSource([1], variance**0.5, price=price, once=only_once)
        for variance, price, only_once in zip(VARIANCES, PRICES, once, strict=True)
    ]
    return ae.Problem(stats.norm(), sources, budget=5, **goal)


def started(problem, **options):
    env = gym.make("ActiveEnv/Custom-v0", problem=problem)
    env.reset(seed=0, options=options)
    return env


@given(st.lists(st.integers(0, 3), min_size=5, max_size=5), st.sampled_from([None, 0.3]))
def test_rewards_follow_the_rules(actions, beta):
    env = started(priced_problem(beta=beta, c=None if beta else 10), theta=0.7)
    precision, paid, used = 1.0, 0.0, False
    for count, action in enumerate(actions, 1):
        _, reward, over, _, info = env.step(action)
        price = PRICES[action] if action < 3 else 0
        if action < 3 and not (action == 1 and used):
            precision += 1 / VARIANCES[action]
        paid, used = paid + price, used or action == 1
        final = 10 / precision if beta is None else (5 * 3 + 1 - paid) * (1 / precision > beta)
        assert over == (action == 3 or count == 5)
        assert reward == pytest.approx(-price - over * final)
        assert info["total_cost"] == pytest.approx(paid + over * final)
        assert info["posterior_cost"] == pytest.approx(1 / precision)
        assert info["loss"] == pytest.approx((env.unwrapped.state.mean[0, 0] - 0.7) ** 2)
        assert info["n_samples"] == count - (action == 3)
        assert info["action_mask"].tolist() == [1, not used, 1, 1]
        if over:
            break


def test_the_last_available_source_ends_the_episode():
    env = started(priced_problem(once=[True] * 3, c=10))
    assert [env.step(action)[2] for action in (2, 0, 0, 1)] == [False, False, False, True]


def test_a_sources_noise_does_not_depend_on_the_order_of_reading():
    def readings(actions):
        env = started(ae.task("GaussianVariance"))
        for action in actions:
            env.step(action)
        return sorted(env.unwrapped.state.history[0])

    assert readings([0, 0, 1, 1, 0]) == readings([1, 0, 1, 0, 0])


@pytest.mark.parametrize("name", ["PooledTesting", "DoseResponse"])
def test_the_observation_depends_on_theta_only_through_readings(name):
    problem = ae.task(name)
    envs = gym.make_vec("ActiveEnv/Custom-v0", 50, problem=problem)
    envs.reset(seed=0)
    observations = envs.step(np.full(50, 2))[0]
    assert len(np.unique(observations, axis=0)) == len({tuple(h) for h in envs.state.history}) == 2


@pytest.mark.parametrize(
    ("family", "arguments"),
    [
        (stats.norm, {"loc": 3, "scale": 0.2}),
        (stats.expon, {"scale": 2}),
        (stats.erlang, {"a": 2}),
        (stats.gamma, {"a": 0.3}),
        (stats.gamma, {"a": 7.5, "scale": 3}),
        (stats.poisson, {"mu": 0.7}),
        (stats.poisson, {"mu": 90}),
        (stats.poisson, {"mu": 5000}),
        (stats.bernoulli, {"p": 0.2}),
        (stats.binom, {"n": 9, "p": 0.6, "loc": -2}),
        (stats.nbinom, {"n": 3, "p": 0.3}),
        (stats.t, {"df": 2}),
    ],
    ids=lambda value: getattr(value, "name", ""),
)
def test_readings_follow_their_family(family, arguments):
    problem = ae.Problem(stats.uniform(), [ae.Source(family, **arguments)], c=1)
    envs = gym.make_vec("ActiveEnv/Custom-v0", 2000, problem=problem)
    envs.reset(seed=0)
    for _ in range(10):
        envs.step(np.zeros(2000, int))
    readings = np.array(envs.state.history)[..., 1]
    points = family.ppf(np.linspace(0.001, 0.999, 60), **arguments)
    below = (readings.ravel()[:, None] <= points).mean(axis=0)
    np.testing.assert_allclose(below, family.cdf(points, **arguments), atol=1.95 / 20_000**0.5)
    assert abs(stats.spearmanr(readings[:, 0], readings[:, 1]).statistic) < 4 / 2000**0.5
