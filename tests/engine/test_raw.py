"""The observation "raw", the mark on a Problem, and what an agent gets of such a problem."""

import pickle

import gymnasium as gym
import numpy as np
import pytest
from scipy import stats

import active_env as ae
from active_env import agents

SHOWN = {"problem", "stop", "observation", "mask", "episode", "n_samples", "uniform"}


def mixed(**options):
    """One source of each form, far from order 1, and one that only scipy can draw."""
    sources = [
        ae.Source(stats.binom, n=3, p=lambda theta: theta, once=True),
        ae.Source(stats.norm, loc=lambda theta: 1e6 + 1e3 * theta, scale=200),
        ae.Source(stats.expon, scale=lambda theta: 1e-9 / (theta + 0.1)),
        ae.Source(stats.poisson, mu=lambda theta: 500 * theta + 1),
        ae.Source(stats.norm, loc=lambda theta: theta - 2, scale=1, censored=(0, np.inf)),
        ae.Source(stats.gumbel_r, loc=lambda theta: theta, scale=1),
    ]
    return ae.Problem(stats.uniform(0, 1), sources, **(options or {"c": 100, "budget": 8}))


def test_it_shows_the_last_source_and_outcome_and_changes_no_reward():
    raw, plain = (gym.make(f"ActiveEnv/{name}-v0") for name in ("RepairRaw", "Repair"))
    assert raw.reset(seed=3)[0].tolist() == [0] * 12 + [1]
    plain.reset(seed=3)
    for step, source in enumerate([4, 9, 4, 0], 1):
        observation, reward, *_ = raw.step(source)
        assert reward == plain.step(source)[1]
        reading = plain.unwrapped.state.history[0][-1][1]  # NaN for the second choice of 4
        expected = [*np.eye(10)[source], reading == 0, reading == 1, 1 - step / 10]
        np.testing.assert_allclose(observation, expected, rtol=1e-6)


@pytest.mark.parametrize("source", range(1, 6))
def test_a_number_is_shown_on_a_rising_scale_of_order_one(source):
    envs = gym.make_vec("ActiveEnv/Custom-v0", 200, problem=mixed(), observation="raw")
    envs.reset(seed=0)
    observations = envs.step(np.full(200, source))[0]
    assert envs.feature_names[6:] == [*(f"outcome_{j}" for j in range(4)), "reading", "budget_left"]
    assert (observations[:, :10] == np.eye(10)[source]).all()
    readings, first = np.unique([one[0][1] for one in envs.state.history], return_index=True)
    assert len(readings) > 5
    assert (np.diff(observations[first, 10]) > 0).all()
    assert abs(np.median(observations[:, 10])) < 0.5 < np.ptp(observations[:, 10]) < 12


@pytest.mark.parametrize("mode", ["NextStep", "SameStep"])
@pytest.mark.parametrize(
    "problem",
    [
        "ModelSelection",
        "BestArm",
        mixed(readings=3, allowed=lambda last, k: k != last, aim=ae.Information()),
    ],
    ids=str,
)
def test_vector_envs_show_what_single_ones_do(problem, mode):
    options = {"problem": problem, "observation": "raw"}
    envs = gym.make_vec("ActiveEnv/Custom-v0", 3, autoreset_mode=mode, **options)
    singles = gym.make_vec(
        "ActiveEnv/Custom-v0", 3, "sync", vector_kwargs={"autoreset_mode": mode}, **options
    )
    np.testing.assert_array_equal(envs.reset(seed=[1, 2, 3])[0], singles.reset(seed=[1, 2, 3])[0])
    for actions in np.random.default_rng(0).integers(envs.single_action_space.n, size=(12, 3)):
        observations = envs.step(actions)[0]
        np.testing.assert_array_equal(observations, singles.step(actions)[0])
        np.testing.assert_array_equal(observations, envs.state.observation)


def test_policies_check_the_mark_and_solvers_ignore_it():
    raw, plain = ae.task("RepairRaw"), ae.task("Repair")
    assert raw.fingerprint == plain.replace(observation="raw").fingerprint != plain.fingerprint
    assert pickle.loads(pickle.dumps(raw.replace(c=5))).observation == "raw"
    assert raw.unmarked.fingerprint == plain.fingerprint != raw.replace(c=5).unmarked.fingerprint
    assert gym.make("ActiveEnv/Repair-v0", observation="raw").unwrapped.problem.observation == "raw"
    assert ae.solve(raw).value == ae.solve(plain).value
    with pytest.raises(ValueError, match='it needs observation="summary"'):
        ae.evaluate(raw, agents.pretrained(plain), 2)
    with pytest.raises(ValueError, match="unknown observation 'row': did you mean 'raw'"):
        plain.replace(observation="row")


@pytest.mark.parametrize("name", ["Repair", "ModelSelection"])
def test_an_agent_can_reach_no_posterior_and_no_history(name):
    whole = gym.make(f"ActiveEnv/{name}-v0").unwrapped
    whole.reset()
    every = {field for field in dir(whole.state) if not field.startswith("_")}

    def agent(state):
        assert {field for field in every if hasattr(state, field)} == set(dir(state)) == SHOWN
        assert state.problem.observation == "raw"
        assert state.observation.base is None
        return np.where(state.uniform() < 0.5, state.mask.argmax(axis=1), state.stop)

    problem = ae.task(name, observation="raw")
    assert ae.evaluate(problem, agent, 20)["agent"].n_samples.any()
    assert ae.Experiment(problem, agent).ask() in (0, None)
    with pytest.raises(AttributeError, match="on raw readings a State has no"):
        ae.evaluate(problem, lambda state: agents.Myopic()(state), 2)


def test_regret_and_references_use_the_full_state_and_are_marked(tmp_path):
    three = ae.per_episode(lambda state: state.stop if state.n_samples == 3 else state.n_samples)
    players = {"three": three, "Greedy": agents.Greedy(), "Optimal": agents.Optimal()}
    raw, plain = (ae.evaluate(name, players, 100) for name in ("RepairRaw", "Repair"))
    for name in players:
        np.testing.assert_array_equal(raw[name].regret, plain[name].regret)
    assert raw.sees_posterior == ["Greedy", "Optimal"]
    assert str(raw).count("(sees the posterior)") == 2
    assert "sees" not in str(plain)

    page = ae.benchmark({"three": three}, "RepairRaw", episodes=50).save(tmp_path).read_text()
    loaded = ae.Benchmark.load(tmp_path)
    for text in page, str(loaded):
        assert text.count("PPO on summaries (sees the posterior)") == 2  # its task and its score
        assert "three (sees" not in text
    assert r"three & Myopic$^\ddagger$ \\" in loaded.to_latex(["three", "Myopic"])
    assert r"$^\ddagger$ This agent sees the posterior." in loaded.to_latex()
