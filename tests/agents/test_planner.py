"""The Planner, against optima that are known."""

import pickle

import gymnasium as gym
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import special, stats

import active_env as ae
from active_env import agents
from active_env.solvers.base import Solution


def played(problem, episodes, agent=None, regret=False, **options):
    agent = agent or agents.Planner()
    return ae.evaluate(problem, {"": agent}, episodes, regret=regret, **options)[""]


def test_it_combines_two_sources_that_are_useless_alone_without_a_solver(monkeypatch):
    monkeypatch.delattr(Solution, "__init__")
    result = played("Calibration", 1)
    assert result.reads.sum(axis=0)[:3].tolist() == [15, 0, 15]
    assert result.total_cost[0] == pytest.approx(62.2292, abs=1e-4)


def test_it_reaches_a_target_by_the_cheap_pair():
    # With 15 readings of each, C is 0.0322. The reference alone would cost 48.
    assert played(ae.task("Calibration", beta=0.0325), 1).total_cost[0] == 30


@pytest.mark.parametrize(
    ("task", "episodes", "optimum", "myopic"),
    [("Repair", 30, 12.03569, 15.73861), ("Anomaly", 8, 18.86178, 61.27606)],
)
def test_it_closes_most_of_the_gap_that_myopic_leaves(task, episodes, optimum, myopic):
    regret = played(task, episodes, regret=True).regret.mean()
    assert regret < min(0.07 * optimum, (myopic - optimum) / 4)


def test_where_myopic_is_optimal_it_stops_as_myopic_does():
    assert (
        played("ExpErlang", 5).n_samples == played("ExpErlang", 5, agents.Myopic()).n_samples
    ).all()


@pytest.mark.parametrize("goal", [{"c": 100}, {"readings": 2}, {"beta": 0.1}])
def test_it_finds_a_parity_of_which_neither_bit_tells_anything(goal):
    """Two other sources tell more of θ, or of the parity, but lead to a higher cost."""
    values = np.arange(8)
    parity, slip = (values ^ values >> 1) & 1, lambda bits, by: np.where(bits, 1 - by, by)
    tables = [
        slip(values & 1, 0.02),
        slip(values & 2, 0.02),
        slip(values & 4, 0),
        slip(parity, 0.4),
    ]
    sources = [ae.Source(stats.bernoulli, p=table.__getitem__, once=True) for table in tables]
    aim = ae.Decision({"even": parity, "odd": 1 - parity})
    result = played(ae.Problem(ae.Discrete(values), sources, aim=aim, **goal), 4)
    assert result.reads.sum(axis=0)[:4].tolist() == [4, 4, 0, 0]
    assert result.posterior_cost == pytest.approx(2 * 0.02 * 0.98)


def test_it_pays_for_a_useless_source_that_opens_the_way_to_a_good_one():
    sources = [ae.LinearSource([1], 3), ae.LinearSource([1], 1e3), ae.LinearSource([1], 0.1)]
    problem = ae.Problem(stats.norm(), sources, c=100, allowed=lambda last, k: k < 2 or last == 1)
    (history,) = played(problem, 1, history=True).history
    assert [source for source, _ in history] == [1, 2]


def test_under_information_it_stops_where_a_nat_is_no_longer_worth_the_price():
    sources = [ae.LinearSource([1], 1), ae.LinearSource([1], 2)]
    problem = ae.Problem(stats.norm(), sources, c=12, aim=ae.Information())
    best = np.argmin(np.arange(20) - 6 * np.log1p(np.arange(20)))
    assert played(problem, 2).reads.sum(axis=0)[:2].tolist() == [2 * best, 0]


def linked():
    curves = [lambda t, x=x: special.expit(t[0] + x * t[1] + x * x * t[2]) for x in (-1, 2)]
    sources = [ae.Source(stats.bernoulli, p=curve) for curve in curves]
    return ae.Problem([stats.norm()] * 3, sources, readings=2)


@pytest.mark.parametrize(
    "make", [lambda: ae.task("ModelSelection", budget=4), lambda: ae.task("RamseyRaw"), linked]
)
def test_it_lowers_the_cost_under_other_beliefs(make):
    problem = make()
    result = played(problem, 1, agents.Planner(0.1))
    assert result.n_samples[0] > 0
    assert result.posterior_cost[0] < ae.Experiment(problem.unmarked).state.cost[0]


@given(st.sampled_from(["Repair", "Ramsey"]), st.integers(0, 2**32), st.integers(1, 2))
@settings(max_examples=4)
def test_results_depend_on_the_episode_alone(task, seed, batch_size):
    problem, used = ae.task(task, budget=5), agents.Planner(0.2)
    played("Calibration", 1, used)
    whole = played(problem, 3, used, seed=seed, history=True)
    again = played(problem, 3, used, seed=seed, history=True, batch_size=batch_size)
    fresh = played(problem, 3, lambda state: agents.Planner(0.2)(state), seed=seed, history=True)
    assert list(whole.history) == list(again.history) == list(fresh.history)


@pytest.mark.parametrize("goal", [{"budget": 2}, {"readings": 2}])
def test_it_plays_in_a_vector_env_through_the_ends_of_episodes(goal):
    envs, planner = gym.make_vec("ActiveEnv/Repair-v0", 2, **goal), agents.Planner(0.2)
    envs.reset(seed=0)
    envs.step([0, envs.single_action_space.n - 1])
    ends = sum(envs.step(planner(envs.state))[2].sum() for _ in range(6))
    assert ends >= 3
    assert (envs.state.counts == envs.state.taught).all()


def test_it_advises_an_experiment_and_keeps_to_what_was_skipped():
    run = ae.Experiment("Calibration", agents.Planner())
    assert run.ask() in (0, 2)
    run.skip(2)
    assert run.ask() == 1


def test_it_is_sent_to_workers_without_its_engine():
    planner = agents.Planner(2)
    planner(ae.Experiment("Calibration").state)
    assert len(pickle.dumps(planner)) < 1000


@pytest.mark.parametrize("effort", [0, -1, np.nan, 1e9, "high"])
def test_a_wrong_effort_is_refused(effort):
    with pytest.raises((TypeError, ValueError), match="effort"):
        agents.Planner(effort)
