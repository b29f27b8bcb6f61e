"""Forks go on from the posterior, and from nothing else."""

import copy
import functools

import gymnasium as gym
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from reference import assert_same_mean, told
from scipy import special, stats

import active_env as ae
from active_env import agents
from active_env.beliefs.base import Belief
from active_env.beliefs.gamma import GammaBelief
from active_env.beliefs.quadrature import QuadratureBelief


def arms(prior, family, name, **options):
    sources = [ae.Source(family, **{name: lambda theta, k=k: theta[k]}) for k in range(3)]
    return ae.Problem([prior] * 3, sources, c=100, **options)


def threshold(**options):
    own = ae.task("Threshold")
    return ae.Problem(stats.uniform(-3, 6), own.sources, **options)


def linked():
    sources = [
        ae.Source(stats.bernoulli, p=lambda t, x=x: special.expit(t[0] + x * t[1] + x * x * t[2]))
        for x in (-1, 0, 1)
    ]
    return ae.Problem([stats.norm()] * 3, sources, c=100)


def nonlinear():
    line = ae.LinearModel(lambda x: [1, x], sd=1)
    wave = ae.NonlinearModel(lambda x, theta: np.sin(theta * x), prior=stats.uniform(1, 2))
    return ae.ModelSelection([line, wave], [-1, 0.5, 2], noise=0.5, c=100)


PROBLEMS = {
    "gamma": lambda: ae.task("ExpErlang"),
    "gaussian": lambda: ae.task("Calibration"),
    "beta": lambda: ae.task("BestArm"),
    "discrete, once": lambda: ae.task("Repair"),
    "discrete, scipy": lambda: ae.Problem(
        ae.Discrete([0, 1, 2]), [ae.Source(stats.hypsecant, loc=lambda t: t)] * 2, c=100
    ),
    "grouped": lambda: arms(stats.gamma(3), stats.poisson, "mu"),
    "grouped, best": lambda: arms(stats.norm(), stats.norm, "loc", aim=ae.Best()),
    "quadrature, beta": lambda: ae.task("Ramsey", beta=0.001),
    "quadrature, plane": lambda: ae.task("DoseResponse"),
    "information": lambda: threshold(readings=9, aim=ae.Information()),
    "function, allowed": lambda: threshold(
        c=50, aim=ae.Variance(of=np.tanh), allowed=lambda last, source: source != last
    ),
    "particles": linked,
    "selection": lambda: ae.task("ModelSelection"),
    "selection, drift": lambda: ae.task("ModelSelection", drift=0.1, outliers=0.1),
    "selection, particles": nonlinear,
}
each_problem = pytest.mark.parametrize("name", PROBLEMS)


@functools.cache
def problem_named(name):
    return PROBLEMS[name]()


def after(problem, actions, rows=1, seed=0, theta=None, **options):
    envs = gym.make_vec("ActiveEnv/Custom-v0", rows, problem=problem, **options)
    envs.reset(seed=seed, options={"theta": theta})
    for action in actions:
        envs.step(np.broadcast_to(action, rows))
    return envs


def step(futures, action):
    return futures.step(np.full(futures.num_envs, action))


@each_problem
def test_the_mean_loss_is_the_cost_that_the_parent_expects_wherever_theta_lies(name):
    problem = problem_named(name)
    far_out = problem.probes[:, np.abs(problem.probes).sum(axis=0).argmax()]
    state = after(problem, [0, 1], theta=far_out).state
    futures = state.fork(150 if "particles" in name or "plane" in name else 1500)
    assert futures.state.cost == pytest.approx(state.cost[0], rel=1e-6)
    stopped = state.fork(futures.num_envs, seed=1)
    if not problem.readings:
        assert_same_mean(step(stopped, state.stop)[4]["loss"], state.cost[0])
    info = step(futures, source := 2 % state.stop)[4]
    assert_same_mean(info["loss"] - info["posterior_cost"], 0)
    if "drift" not in name:  # whose gain is an approximation
        expected = state.cost[0] - state.gain[0, source]
        assert_same_mean(info["posterior_cost"], expected, 0.003 * abs(expected))


@each_problem
def test_copies_and_their_copies_learn_as_an_env_does(name):
    problem = problem_named(name)
    envs = after(problem, [[0, 1], [1, 0]], rows=2)
    state, rough = envs.state, 0.15 if "particles" in name else 1e-4
    futures = state.fork(3)
    for field in ("spent", "counts", "mask", "prices", "last_source", "n_samples"):
        assert (getattr(futures.state, field) == getattr(state, field).repeat(3, axis=0)).all()
    assert futures.state.observation == pytest.approx(state.observation.repeat(3, 0), abs=1e-3)
    step(futures, 2 % state.stop)
    further = futures.state.fork(2)
    step(further, 3 % state.stop)
    assert len(set(further.state.episode)) == 12
    for row in (5, 11):
        history = further.state.history[row]
        assert history[:3] == futures.state.history[row // 2]
        assert history[:2] == state.history[row // 6]
        alone = told(problem, history).state
        assert further.state.cost[row] == pytest.approx(alone.cost[0], rel=rough)
        assert further.state.mean[row] == pytest.approx(alone.mean[0], abs=rough)
        assert further.state.spent[row] == pytest.approx(alone.spent[0])


@each_problem
def test_the_parent_goes_on_as_if_never_forked(name):
    forked, untouched = (after(problem_named(name), [0], rows=2) for _ in range(2))
    state = forked.state
    step(state.fork(3), 1)
    assert (state.uniform() == untouched.state.uniform()).all()
    np.testing.assert_equal(step(forked, 1), step(untouched, 1))


def test_a_belief_need_not_know_how_to_copy_itself(monkeypatch):
    state = after(ae.task("ExpErlang"), [0, 1, 1], rows=3).state
    quick = step(state.fork(5), 1)
    monkeypatch.setattr(GammaBelief, "repeat_rows", Belief.repeat_rows)
    np.testing.assert_equal(step(state.fork(5), 1), quick)


def test_the_tiles_that_a_fork_takes_over_change_no_result(monkeypatch):
    state = after(ae.task("GaussianVariance"), [0, 1] * 20, rows=16).state.subset([3])
    warm = state.fork(200)
    monkeypatch.setattr(QuadratureBelief, "warm_up", Belief.warm_up)
    cold = state.fork(200)
    for action in [0, 1] * 5:
        np.testing.assert_equal(step(warm, action), step(cold, action))


def test_a_fork_knows_neither_the_real_theta_nor_its_noise():
    low, high = (after(ae.task("Calibration"), [], theta=[t, t]) for t in (-2, 2))
    futures = low.state.fork(500)
    np.testing.assert_equal(step(futures, 0), step(high.state.fork(500), 0))
    # Nor is it tied to them through the episode's random numbers.
    envs = after(ae.task("Calibration"), [], rows=4000)
    futures = envs.state.fork(1)
    step(futures, 1), step(envs, 1)
    assert abs(np.corrcoef(futures.state.mean[:, 0], envs.state.mean[:, 0])[0, 1]) < 0.06


def test_a_deep_copy_foresees_the_loss_and_a_fork_does_not():
    envs = after(ae.task("Anomaly"), [], rows=2000)
    foreseen = step(copy.deepcopy(envs), 3)[4]["loss"]
    guessed = step(envs.state.fork(1), 3)[4]["loss"]
    real = step(envs, 3)[4]["loss"]
    assert (foreseen == real).all()
    assert_same_mean(guessed == real, 0.5)


@given(st.integers(0, 2**32), st.integers(1, 5), st.lists(st.integers(0, 9), max_size=4))
@settings(max_examples=10)
def test_a_row_has_the_same_fork_in_any_batch(seed, copies, actions):
    """Repeated actions are wasted, as each check can be made once."""
    state = after(problem_named("discrete, once"), actions, rows=3, seed=seed).state
    whole, part = state.fork(copies, seed), state.subset([2]).fork(copies, seed)
    assert (whole.state.taught == state.taught.repeat(copies, axis=0)).all()
    for action in (0, 5, 10):
        ours, theirs = step(whole, action), step(part, action)
        assert (ours[0][2 * copies :] == theirs[0]).all()
        assert (ours[4]["loss"][2 * copies :] == theirs[4]["loss"]).all()


def test_seeds_and_steps_give_new_futures():
    envs = after(ae.task("Calibration"), [])
    losses = [step(envs.state.fork(400, seed), 3)[4]["loss"] for seed in (0, 1)]
    step(envs, 2)  # a blank, which leaves the loss's distribution as it was
    losses.append(step(envs.state.fork(400, 0), 3)[4]["loss"])
    assert np.abs(np.corrcoef(losses) - np.eye(3)).max() < 0.2


@pytest.mark.parametrize("reward", ["sparse", "dense"])
def test_ended_episodes_stay_ended_and_rewards_complete_the_total(reward):
    envs = after(ae.task("Calibration", budget=4), [], rows=2, reward=reward, observation="moments")
    returns = (envs.step([1, 1])[1] + envs.step([0, 3])[1]).repeat(2)
    futures = envs.state.fork(2)
    assert futures.single_observation_space == envs.single_observation_space
    assert isinstance(futures, gym.vector.VectorEnv)
    ended = np.array([False, False, True, True])
    for actions in ([3, 0, 0, 99], [0, 2, 1, -1], [0, 0, 0, 0]):
        _, rewards, over, truncated, info = futures.step(actions)
        assert not rewards[ended].any()
        assert (over >= ended).all()
        assert not truncated.any()
        returns, ended = returns + rewards, over
    assert ended.all()
    assert info["n_samples"].tolist() == [2, 4, 1, 1]
    assert info["total_cost"] == pytest.approx(-returns)


def test_a_fork_of_an_experiment_keeps_what_was_skipped():
    run = ae.Experiment("Threshold")
    run.tell(0, 1)
    run.skip(0)
    futures = run.state.fork(4)
    assert futures.action_masks().tolist() == [[False, True, True, True]] * 4
    step(futures, 0)
    assert futures.state.cost == pytest.approx(run.state.cost[0], rel=1e-6)
    assert futures.state.fork(2).state.cost == pytest.approx(run.state.cost[0], rel=1e-6)


def test_under_another_truth_a_fork_believes_the_problem():
    problem, losses = ae.task("Calibration"), []

    def agent(state):
        losses.extend(step(state.fork(500), state.stop)[4]["loss"])
        return np.full(len(state), state.stop)

    truth = ae.Problem([stats.norm(9, 1)] * 2, problem.sources, c=1)
    ae.evaluate(problem, agent, 3, truth=truth)
    assert_same_mean(np.array(losses), 1)


def test_bad_requests_are_refused():
    envs = after(ae.task("ExpErlang"), [], rows=2)
    state = envs.state
    with pytest.raises(ValueError, match="copies must be a whole number"):
        state.fork(0)
    with pytest.raises(ValueError, match="not 2 × 600,000"):
        state.fork(600_000)
    with pytest.raises(TypeError, match="seed must be"):
        state.fork(seed="a")
    futures = state.fork(2)
    with pytest.raises(RuntimeError, match="cannot be reset"):
        futures.reset()
    with pytest.raises(ValueError, match="7 is no action"):
        step(futures, 7)
    assert futures.step(agents.Myopic()(futures.state))[4]["n_samples"].tolist() == [1] * 4
    step(envs, 0)
    with pytest.raises(RuntimeError, match="earlier step"):
        state.fork()
