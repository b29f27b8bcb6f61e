"""`readings=`, `allowed=` and dense rewards."""

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from reference import assert_same_mean
from scipy import special, stats

import active_env as ae
from active_env import agents


def stepwise(last, source):
    return source <= last + 1


def make(kind, **options):
    def each(family, name, function, **rest):
        return [
            ae.Source(family, **{name: lambda t: function(t, x)}, **rest, price=x)  # noqa: B023
            for x in (1, 2, 3)
        ]

    coins = each(stats.bernoulli, "p", lambda t, x: special.expit(x * t))
    prior, sources, aim = {
        "gamma": (stats.gamma(3), each(stats.expon, "scale", lambda t, x: x / t), None),
        "gaussian": (stats.norm(), each(stats.norm, "loc", lambda t, x: x * t), None),
        "quadrature": (stats.norm(), coins, None),
        "discrete": (ae.Discrete([-1, 0, 1]), coins, ae.Decision()),
        "general": (stats.norm(), coins, ae.Variance(of=np.tanh)),
    }[kind]
    return ae.Problem(prior, sources, aim=aim, **options)


KINDS = ["gamma", "gaussian", "quadrature", "discrete", "general"]


def started(problem, **options):
    env = gym.make("ActiveEnv/Custom-v0", problem=problem, **options)
    env.reset(seed=0)
    return env


@pytest.mark.parametrize("kind", KINDS)
def test_fixed_readings_have_no_stop_and_no_prices(kind):
    env = started(problem := make(kind, readings=3))
    assert env.action_space.n == len(env.unwrapped.action_masks()) == 3
    with pytest.raises(ValueError, match="no stop"):
        env.step(3)
    steps = [env.step(2) for _ in range(3)]
    assert [step[1:3] for step in steps[:2]] == [(0, False)] * 2
    assert (
        steps[2][2] and -steps[2][1] == steps[2][4]["total_cost"] == steps[2][4]["posterior_cost"]
    )
    for result in ae.evaluate(problem, [agents.Myopic(), agents.Random(9)], 300).values():
        assert set(result.n_samples) == {3}
        assert_same_mean(result.loss - result.total_cost, 0)
    check_env(env.unwrapped, skip_render_check=True)


def test_readings_replace_the_goal():
    fixed = ae.task("Calibration", readings=5)
    assert str(fixed) == "Calibration-v0 (readings=5)"
    assert fixed.replace(c=1000, budget=100).fingerprint == ae.task("Calibration").fingerprint
    assert fixed.fingerprint != fixed.replace(c=1).fingerprint
    with pytest.raises(ValueError, match="give it alone"):
        make("gamma", readings=3, c=1)


@pytest.mark.parametrize("kind", KINDS)
def test_a_source_that_may_not_follow_is_paid_for_and_teaches_nothing(kind):
    env = started(make(kind, c=100, allowed=stepwise))
    before = env.unwrapped.state.cost[0]
    _, reward, _, _, info = env.step(2)
    state = env.unwrapped.state
    assert (reward, info["n_samples"], info["posterior_cost"]) == (-3, 1, before)
    assert (state.last_source[0], state.taught.sum(), *info["action_mask"]) == (-1, 0, 1, 0, 0, 1)
    assert not state.gain[0, 1:].any()
    masks = [env.step(source)[4]["action_mask"].tolist() for source in (0, 1, 2, 0)]
    assert masks == [[1, 1, 0, 1], [1, 1, 1, 1], [1, 1, 1, 1], [1, 1, 0, 1]]
    assert env.reset()[1]["action_mask"].tolist() == [1, 0, 0, 1]


def test_an_episode_ends_where_no_source_may_follow():
    problem = make("quadrature", readings=9, allowed=lambda last, source: source == last + 1)
    assert set(ae.evaluate(problem, agents.Random(), 20)["Random"].n_samples) == {3}


@pytest.mark.parametrize(
    ("allowed", "message"),
    [(lambda a, b: False, "no episode"), (lambda a: 1, "two indices"), (lambda a, b: None, "True")],
)
def test_a_wrong_rule_is_refused(allowed, message):
    with pytest.raises(ValueError, match=message):
        make("gamma", c=1, allowed=allowed)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("goal", [{"c": 50, "budget": 4}, {"readings": 4}])
def test_dense_rewards_pay_each_change_and_the_same_return(kind, goal):
    problem = make(kind, **goal)
    envs = gym.make_vec("ActiveEnv/Custom-v0", 20, problem=problem, reward="dense")
    envs.reset(seed=0)
    envs.action_space.seed(0)
    paid, was_over = np.zeros(20), np.zeros(20, bool)
    for _ in range(15):
        _, rewards, over, _, info = envs.step(envs.action_space.sample())
        due = np.where(was_over, 0, envs.state.spent + problem.c * info["posterior_cost"])
        np.testing.assert_allclose(rewards, np.where(was_over, 0, paid - due), atol=1e-9)
        np.testing.assert_allclose(due[over], info["total_cost"][over])
        paid, was_over = due, over


def test_dense_rewards_are_refused_under_beta():
    with pytest.raises(ValueError, match="not beta"):
        gym.make("ActiveEnv/Ramsey-v0", beta=0.1, reward="dense")
