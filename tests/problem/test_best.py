"""The aim Best, on every belief, against integrals of its own."""

import functools

import gymnasium as gym
import numpy as np
import pytest
from scipy import integrate, special, stats

import active_env as ae
from active_env import agents


def coins(priors, chance=lambda theta: theta, **options):
    sources = [
        ae.Source(stats.bernoulli, p=lambda theta, k=k: chance(theta[k]))
        for k in range(len(priors))
    ]
    return ae.Problem(priors, sources, **{"aim": ae.Best(), **options})


def gauges(prior, count, **options):
    sources = [ae.LinearSource(row, 1.5) for row in np.eye(count)]
    return ae.Problem(prior, sources, aim=ae.Best(), **options)


def told(problem, readings):
    experiment = ae.Experiment(problem)
    for source, reading in readings:
        experiment.tell(source, reading)
    return experiment.state


def shortfall(arms):
    x = np.unique([arm.ppf(special.ndtr(np.linspace(-7, 7, 20_001))) for arm in arms])
    below = np.array([arm.cdf(x) for arm in arms])
    return integrate.trapezoid(below[np.argmax([arm.mean() for arm in arms])] - below.prod(0), x)


@pytest.mark.parametrize(
    ("prior", "yeses", "noes"),
    [
        ((1, 1), [1, 3, 0], [0, 1, 0]),
        ((0.5, 0.5), [0, 0, 0], [30, 12, 25]),
        ((1, 99), [4, 5], [300, 330]),
        ((2, 2), [1200, 3], [1190, 3]),  # all its noes come first, so its terms underflow
    ],
)
def test_beta_arms_are_exact(prior, yeses, noes):
    readings = [(k, y) for y in (0, 1) for k, n in enumerate((noes, yeses)[y]) for _ in range(n)]
    problem = coins([stats.beta(*prior)] * len(yeses), c=1, budget=len(readings) + 1)
    state, (a, b) = told(problem, readings), np.array([yeses, noes]) + np.array(prior)[:, None]
    mean = a / (a + b)
    assert state.cost[0] == pytest.approx(shortfall(list(map(stats.beta, a, b))), rel=2e-5)
    assert state.decision[0] == mean.argmax()
    for k, own in enumerate(np.eye(len(a))):
        after = [((a + own * reading) / (a + b + own)).max() for reading in (0, 1)]
        gain = (1 - mean[k]) * after[0] + mean[k] * after[1] - mean.max()
        assert state.gain[0, k] == pytest.approx(gain, abs=1e-12)


def test_other_beliefs_show_what_beta_arms_show():
    priors, readings = (
        [stats.uniform(), stats.beta(2, 3), stats.beta(3, 2)],
        [(0, 1), (2, 0), (0, 0)],
    )
    exact = told(coins(priors, c=300), readings)
    grouped = told(coins(priors, lambda theta: np.sqrt(theta) ** 2, c=300), readings)
    ruled = told(coins(priors, c=300, allowed=lambda last, source: True), readings)
    assert type(exact._kernel) is not type(grouped._kernel)
    assert grouped.cost == pytest.approx(exact.cost, rel=2e-3)
    assert grouped.gain == pytest.approx(exact.gain, abs=1e-5)
    np.testing.assert_allclose(grouped.observation, exact.observation, atol=3e-3)
    without_masks = np.delete(ruled.observation, [-1, -6, -11], axis=1)
    np.testing.assert_allclose(without_masks, exact.observation, atol=1e-5)


@pytest.mark.parametrize("correlation", [0, 0.6])
def test_two_normal_arms_have_their_closed_forms(correlation):
    prior = stats.multivariate_normal([0, 0.3], [[1, 2 * correlation], [2 * correlation, 4]])
    state = told(gauges(prior, 2, c=10), [(0, 1.0), (1, 0.2), (1, 0.9)])
    (mean,), (covariance,), between = state.mean, state.covariance, np.array([1, -1])

    def excess(sd):
        score = abs(mean @ between) / sd
        return sd * (stats.norm.pdf(score) - score * stats.norm.sf(score))

    assert state.cost[0] == pytest.approx(excess((between @ covariance @ between) ** 0.5), rel=5e-3)
    spreads = abs(covariance @ between) / np.sqrt(np.diag(covariance) + 1.5**2)
    assert state.gain[0] == pytest.approx(excess(spreads), rel=0.05, abs=1e-4)


def test_many_arms_of_unlike_widths():
    sds = np.geomspace(1e-3, 3, 40)
    arms = [stats.norm(1 - sd, sd) for sd in sds] + [stats.expon(), stats.t(4, scale=0.3)]
    problem = ae.Problem(arms, [ae.LinearSource(np.eye(42)[39], 1)], aim=ae.Best(), c=10)
    x = np.linspace(0.99, 60, 100_001)
    expected = 0.99 + integrate.trapezoid(1 - np.prod([arm.cdf(x) for arm in arms], axis=0), x)
    assert told(problem, []).cost[0] == pytest.approx(expected - 1, rel=2e-3)


def linked():
    chances = (lambda t: special.expit(t[0]), lambda t: special.expit(t[1] + t[0] / 2))
    sources = [ae.Source(stats.bernoulli, p=chance) for chance in chances]
    return ae.Problem([stats.norm()] * 2, sources, aim=ae.Best(), readings=4)


def tabulated():
    values = [[0.2, 0.5, 0.7], [0.8, 0.5, 0.3], [0.4, 0.6, 0.4]]
    sources = [ae.Source(stats.bernoulli, p=lambda theta, k=k: theta[k]) for k in range(3)]
    return ae.Problem(ae.Discrete(values), sources, aim=ae.Best(), c=200, budget=8)


@pytest.mark.parametrize(
    ("make", "agent", "episodes"),
    [
        (lambda: ae.task("BestArm"), agents.Thompson(0.02), 5000),
        (lambda: ae.task("BestArm"), agents.Myopic(), 20_000),
        (lambda: gauges([stats.norm()] * 4, 4, readings=6), agents.Myopic(), 500),
        (linked, agents.Random(), 200),
        (tabulated, agents.Thompson(0.02), 300),
    ],
)
def test_mean_cost_is_mean_loss(make, agent, episodes):
    result = ae.evaluate(make(), {"agent": agent}, episodes=episodes, regret=False)["agent"]
    difference = result.loss - result.posterior_cost
    assert abs(difference.mean()) < 4 * stats.sem(difference)


def test_the_env_pays_for_the_chosen_arm():
    env = gym.make("ActiveEnv/BestArm-v0")
    env.reset(seed=0, options={"theta": [0.0, 0.9, 1.0]})
    env.step(0)
    *_, info = env.step(3)  # arms 1 and 2 tie
    assert info["loss"] == pytest.approx(0.1)
    assert info["posterior_cost"] == pytest.approx(0.2)


def test_myopic_pays_its_published_cost():
    problem = ae.task("BestArm")

    @functools.cache
    def cost(readings):
        state = told(problem, readings)
        (gain,), (mean,) = state.gain, state.mean
        if agents.Myopic()(state)[0] == state.stop:
            return len(readings) + problem.c * state.cost[0]
        after = [
            mean[k] * cost((*readings, (k, 1))) + (1 - mean[k]) * cost((*readings, (k, 0)))
            for k in np.flatnonzero(gain > gain.max() * (1 - 1e-5)).tolist()
        ]
        return np.mean(after)

    assert cost(()) == pytest.approx(126.5, abs=1e-6)


def test_thompson_reads_each_arm_as_often_as_the_top_two_rule_says():
    envs = gym.make_vec("ActiveEnv/BestArm-v0", 20_000)
    envs.reset(seed=0, options={"theta": [1.0, 0.0, 0.5]})
    for arm in (0, 1):
        envs.step(np.full(20_000, arm))
    best = np.array([3 / 5, 1 / 10, 3 / 10])  # ∫ f Π F dx, for Beta(2, 1), (1, 2) and (1, 1)
    second = best * ((best / (1 - best)).sum() - best / (1 - best))
    shares = np.bincount(agents.Thompson(1e-6)(envs.state)) / 20_000
    assert shares == pytest.approx((best + second) / 2, abs=0.012)


def test_what_has_no_meaning_is_refused():
    with pytest.raises(ValueError, match="two or more"):
        coins([stats.uniform()], c=1)
    with pytest.raises(ValueError, match="weights belong to the aim Variance"):
        coins([stats.uniform()] * 2, c=1, weights=[1, 0])
    with pytest.raises(ValueError, match=r"Thompson.*aim=Best"):
        ae.evaluate("Ramsey", {"Thompson": agents.Thompson()}, episodes=10)
