"""Independent parts are kept apart, and give what each gives alone."""

import copy
import pickle

import gymnasium as gym
import numpy as np
import pytest
from scipy import special, stats

import active_env as ae
from active_env.engine.observers.base import feature_names


def untraceable(function):
    return lambda theta: function(np.frombuffer(theta.tobytes()).reshape(theta.shape))


def coin(k):
    return [ae.Source(stats.bernoulli, p=lambda theta: theta[k])]


def counter(k):
    return [ae.Source(stats.poisson, mu=untraceable(lambda theta: theta[k]))]


def gauge(k):
    return [ae.Source(stats.norm, loc=lambda theta: 2 * theta[k], scale=0.5)]


def timer(k):
    return [ae.Source(stats.expon, scale=lambda theta: 1 / theta[k])]


def doses(*parts):
    def chance(x):
        return lambda theta: special.expit(np.exp(theta[parts[1]]) * (x - theta[parts[0]]))

    return [ae.Source(stats.bernoulli, p=chance(x)) for x in (-1, 1)]


def blend(*parts):
    return [ae.Source(stats.norm, loc=lambda theta: sum(np.tanh(theta[k]) for k in parts))]


# The parts of a group need not be neighbours. No source reads the last part.
MIX = [
    ([0], [stats.beta(2, 3)], coin),
    ([1, 4], [stats.norm(), stats.norm(0.5, 0.5)], doses),
    ([2], [stats.lognorm(0.5)], counter),
    ([3], [stats.norm(1, 2)], gauge),
    ([5], [stats.gamma(3)], timer),
    ([6, 7, 8], [stats.norm()] * 3, blend),
    ([9], [stats.t(9)], lambda k: []),
]


@pytest.fixture(scope="module")
def mix():
    priors = {k: one for parts, own, _ in MIX for k, one in zip(parts, own, strict=True)}
    sources = [source for parts, _, make in MIX for source in make(*parts)]
    return ae.Problem([priors[k] for k in range(10)], sources, c=100, budget=40)


def coins(count, **options):
    sources = [coin(k)[0] for k in range(count)]
    return ae.Problem([stats.beta(2, 3)] * count, sources, c=100, **options)


def played(problem, steps, count=3):
    envs = gym.make_vec("ActiveEnv/Custom-v0", count, problem=problem)
    envs.reset(seed=1)
    for actions in np.random.default_rng(0).integers(problem.stop, size=(steps, count)):
        envs.step(actions)
    return envs


def test_each_group_of_a_mix_has_the_posterior_that_it_has_alone(mix):
    state, first, traces, information = played(mix, 30).state, 0, 0, []
    for parts, priors, make in MIX[:-1]:
        own = make(*range(len(parts)))
        alone, sources = ae.Experiment(ae.Problem(priors, own, c=100)), first + np.arange(len(own))
        for source, reading in state.history[2]:
            if source in sources:
                alone.tell(source - first, reading)
        right, first = alone.state, first + len(own)
        close = {"rtol": 0.15, "atol": 0.06} if len(parts) > 2 else {"rtol": 2e-3, "atol": 1e-5}
        np.testing.assert_allclose(state.mean[2, parts], right.mean[0], **close)
        np.testing.assert_allclose(
            state.covariance[2][np.ix_(parts, parts)], right.covariance[0], **close
        )
        np.testing.assert_allclose(state.quantile(0.2)[2, parts], right.quantile(0.2)[0], **close)
        np.testing.assert_allclose(state.gain[2, sources], right.gain[0], **close)
        if len(parts) < 3:
            np.testing.assert_allclose(state.mle[2, parts], right.mle[0], atol=0.02)
        traces += (trace := (right.covariance**2).sum())
        information += list(right.fisher[0] * trace)
    assert state.sd[2, 9] == pytest.approx(stats.t(9).std(), rel=1e-3)
    assert state.cost == pytest.approx((state.sd**2).sum(axis=1))
    traces += stats.t(9).var() ** 2
    np.testing.assert_allclose(state.fisher[2], np.array(information) / traces, rtol=0.2)


@pytest.mark.parametrize("name", ["mix", "coins"])
def test_points_have_the_moments_of_the_posterior(name, mix):
    state = played(mix if name == "mix" else coins(12), 20).state
    theta, mass, starts = state._belief.points(np.array([2, 0]))
    for place, row in enumerate([2, 0]):
        own = slice(*starts[place : place + 2])
        scores = (theta[:, own].T - state.mean[row]) / state.sd[row]
        correlation = state.covariance[row] / np.outer(state.sd[row], state.sd[row])
        np.testing.assert_allclose(mass[own] @ scores, 0, atol=0.03)
        np.testing.assert_allclose((scores.T * mass[own]) @ scores, correlation, atol=0.06)


@pytest.mark.parametrize("name", ["mix", "coins"])
def test_draws_are_independent_across_groups_and_agree_with_expectations(name, mix):
    state = played(mix if name == "mix" else coins(12), 20, count=1).state
    scores = (state.sample(20_000)[0] - state.mean) / state.sd
    correlation = state.covariance[0] / np.outer(state.sd, state.sd)
    np.testing.assert_allclose(scores.T @ scores / len(scores), correlation, atol=0.07)
    low, high = state.quantile([0.3, 0.8])[0].T
    both = state.expect(lambda theta: (theta[0] < low[0]) & (theta[2] < high[2]))
    assert both == pytest.approx(0.3 * 0.8, abs=0.004)


def test_copies_go_on_like_the_original_and_apart_from_it(mix):
    envs = played(mix, 10)
    twins = [copy.deepcopy(envs), pickle.loads(pickle.dumps(envs))]
    actions = np.random.default_rng(1).integers(mix.stop + 1, size=(15, 3))
    right = [envs.step(action)[0] for action in actions]
    for twin in twins:
        np.testing.assert_array_equal([twin.step(action)[0] for action in actions], right)


def test_sixty_four_coins_are_exact():
    state = played(coins(64), 90).state
    yes, no = np.full(64, 2.0), np.full(64, 3.0)
    for arm, reading in state.history[1]:
        yes[arm], no[arm] = yes[arm] + reading, no[arm] + 1 - reading
    mean, variance = stats.beta.stats(yes, no)
    after = mean * stats.beta.var(yes + 1, no) + (1 - mean) * stats.beta.var(yes, no + 1)
    assert state.mean[1] == pytest.approx(mean)
    assert state.sd[1] ** 2 == pytest.approx(variance)
    assert state.gain[1] == pytest.approx(variance - after)
    assert state.quantile(0.9)[1] == pytest.approx(stats.beta.ppf(0.9, yes, no))
    assert state.fisher[1] == pytest.approx(
        variance**2 / (mean * (1 - mean)) / (variance**2).sum(), rel=2e-3
    )
    read = yes + no > 5
    assert state.mle[1, read] == pytest.approx((yes - 2)[read] / (yes + no - 5)[read], abs=0.006)
    assert state.observation.shape == (3, 3 * 64 + 3)


def test_costs_are_the_mean_losses_over_many_episodes():
    sources = [make(k)[0] for k, make in enumerate([coin, counter, gauge, timer])]
    priors = [stats.uniform(), stats.lognorm(0.5), stats.norm(), stats.gamma(3)]
    problem = ae.Problem(priors, sources, c=30, budget=20)
    result = ae.evaluate(problem, {"Myopic": ae.agents.Myopic()}, episodes=2000)["Myopic"]
    difference = result.loss - result.posterior_cost
    assert abs(difference.mean()) < 4 * stats.sem(difference)


def test_problems_of_the_first_release_keep_their_features():
    assert feature_names(coins(2))[-3:] == ["prediction[1]", "log_gain[1]", "log_count[1]"]
    assert feature_names(coins(3))[9:] == [
        *("correlation_0_1", "correlation_0_2", "correlation_1_2"),
        *("log_count[0]", "log_count[1]", "log_count[2]"),
    ]
    linear = ae.Problem([stats.norm()] * 3, [ae.LinearSource(row, 1) for row in np.eye(3)], c=1)
    assert feature_names(linear)[-2:] == ["log_gain[2]", "log_count[2]"]


@pytest.mark.parametrize("wrap", [lambda function: function, untraceable])
def test_a_narrow_line_links_its_part(wrap):
    mean = wrap(lambda theta: theta[0] + np.exp(-(((theta[2] - 0.123) / 1e-9) ** 2)))
    problem = ae.Problem([stats.norm()] * 3, [ae.Source(stats.norm, loc=mean)], c=1)
    assert [group.parts.tolist() for group in problem.groups] == [[0, 2], [1]]


def test_too_many_linked_parts_are_refused_with_the_cause():
    chain = [blend(k, k + 1)[0] for k in range(8)]
    with pytest.raises(ValueError, match=r"9 parts of θ are linked.*source 0 uses 2"):
        ae.Problem([stats.norm()] * 20, chain, c=1)
    joint = stats.multivariate_normal(np.zeros(9), np.eye(9) + 1)
    with pytest.raises(ValueError, match="the prior makes them depend"):
        ae.Problem(joint, gauge(0), c=1)
    assert len(ae.Problem([stats.norm()] * 20, chain[1:], c=1).groups) == 13


def test_readings_that_no_theta_explains_are_refused():
    sources = [ae.Source(stats.uniform, loc=lambda theta, k=k: theta[k]) for k in range(3)]
    experiment = ae.Experiment(ae.Problem([stats.norm()] * 3, sources, c=100))
    experiment.tell(1, 0.0)
    with pytest.raises(ValueError, match="source 1"):
        experiment.tell(1, 1.5)
    assert experiment.state.mean[0, 1] == pytest.approx(stats.truncnorm.mean(-1, 0), abs=1e-3)
