"""Model selection through the engine: the truth, the prices, the stated chances and the verdict."""

import copy
import pickle

import gymnasium as gym
import numpy as np
import pytest
from scipy import stats
from selection_reference import DEFAULT, X, sample, told

import active_env as ae
from active_env import agents
from active_env.cli.figures.poster.runs import follow
from active_env.selection import goodness_of_fit as verdict

LINE, EXPONENTIALS = ae.task("ModelSelection-v0").candidates
LEVEL = ae.LinearModel(lambda x: [1], sd=3)
PATCHES = ae.GaussianProcess(sd=1, length=0.5, mean=LEVEL)
DECAY = ae.NonlinearModel(
    lambda x, b: b[0] * np.exp(-b[1] * x), [stats.norm(0, 3), stats.uniform()]
)
PLANE = [(east, north) for east in (-1, 0, 1) for north in (-1, -0.5, 0, 0.5, 1)]


def posed(models, locations=X, **options):
    return ae.ModelSelection(models, locations, **{"noise": 1, "c": 200, "budget": 30} | options)


PROBLEMS = {
    "default": ae.task("ModelSelection-v0"),
    "unequal priors": ae.task("ModelSelection-v0", model_prior=[0.2, 0.8]),
    "outliers": ae.task("ModelSelection-v0", outliers=0.05),
    "process": posed([LEVEL, LINE, PATCHES]),
    "drift": posed([LEVEL, PATCHES], PLANE, drift=0.1, travel=0.2),
    "nonlinear": posed([LINE, DECAY], budget=5),
}


def readings_of(problem, actions, episodes, **options):
    envs = gym.make_vec("ActiveEnv/Custom-v0", episodes, problem=problem)
    envs.reset(seed=0, options=options)
    for action in actions:
        envs.step(np.full(episodes, action))
    return np.array(envs.unwrapped.state.history)[..., 1]


@pytest.mark.parametrize("name", PROBLEMS)
def test_the_stated_chance_of_error_is_the_rate_of_wrong_choices(name):
    episodes = 300 if name == "nonlinear" else 10_000
    result = ae.evaluate(PROBLEMS[name], agents.BoxHill(0.05), episodes)["BoxHill"]
    excess = result.loss - result.posterior_cost
    assert set(result.loss) == {0, 1}
    assert abs(excess.mean()) < 3.5 * stats.sem(excess)


def test_a_belief_that_ignores_outliers_understates_its_error():
    truth = PROBLEMS["outliers"]
    result = ae.evaluate("ModelSelection-v0", agents.BoxHill(0.05), 5000, truth=truth)["BoxHill"]
    assert result.loss.mean() > result.posterior_cost.mean() + 0.05


def test_a_reading_costs_one_and_the_travel():
    env = gym.make("ActiveEnv/ModelSelection-v0", travel=2)
    env.reset(seed=0)
    assert [env.step(action)[1] for action in (10, 20, 20, 0)] == [-3, -3, -1, -9]
    plane = posed([LEVEL, PATCHES], [(0, 0), (3, 4)], travel=0.1, price=[1, 2], start=(0, 4))
    np.testing.assert_allclose(plane.price_table, [[2.6, 2.9], [1, 4.5], [3.5, 2]])


def test_a_drifting_field_keeps_its_prior_and_forgets_at_the_stated_rate():
    actions = [0, 20, 0, 7, 7, 0]
    readings = readings_of(ae.task("ModelSelection-v0", drift=0.3), actions, 20_000)
    pooled = (DEFAULT[0].covariance + DEFAULT[1].covariance)[np.ix_(actions, actions)] / 2
    expected = pooled * 0.7 ** (abs(np.subtract.outer(range(6), range(6))) / 2) + np.eye(6)
    np.testing.assert_allclose(np.cov(readings.T), expected, atol=2)


def test_the_drift_is_the_same_wherever_an_agent_reads():
    problem = posed([LINE, EXPONENTIALS], noise=1e-9, drift=0.3)
    one, other = (readings_of(problem, actions, 8) for actions in ([0, 1, 5], [9, 5, 5]))
    np.testing.assert_allclose(one[:, 2], other[:, 2], atol=1e-7)
    assert np.abs(other[:, 1] - other[:, 2]).min() > 1e-3


def test_wild_readings_come_at_the_stated_share():
    readings = readings_of(PROBLEMS["outliers"], [3] * 5, 4000, theta=2 + 0 * X).ravel() - 2
    mixture = lambda y: 0.95 * stats.norm.cdf(y) + 0.05 * stats.norm.cdf(y / 10)  # noqa: E731
    assert stats.kstest(readings, mixture).pvalue > 0.01
    assert (abs(readings) > 5).mean() == pytest.approx(0.05 * 0.617, abs=0.004)


@pytest.mark.parametrize(
    ("models", "truth", "true_model"),
    [
        ([LINE, EXPONENTIALS], 2 + 5 * X, 0),
        ([LINE, EXPONENTIALS], np.round(4.5 - 0.6 * np.exp(X) - 1.3 * np.exp(-X), 2), 1),
        ([LINE, EXPONENTIALS], X**2, 1),
        ([PATCHES, LINE, LEVEL], 3 + 0 * X, 2),
        ([PATCHES, LINE], np.sin(3 * X), 0),
        ([LINE, DECAY], 2 * np.exp(-0.5 * X), 1),
    ],
)
def test_the_loss_under_a_fixed_curve_is_against_its_simplest_or_nearest_model(
    models, truth, true_model
):
    envs = gym.make_vec("ActiveEnv/Custom-v0", 16, problem=posed(models))
    envs.reset(seed=0, options={"theta": truth})
    *_, info = envs.step(np.arange(16))
    chosen = envs.unwrapped.state.model_probability.argmax(axis=1)
    np.testing.assert_array_equal(info["loss"], chosen != true_model)


@pytest.mark.parametrize("name", ["outliers", "drift", "nonlinear"])
def test_batches_and_copies_change_nothing(name):
    problem, agent = PROBLEMS[name], agents.TOptimal(0.1)
    one, other = (ae.evaluate(problem, agent, 12, batch_size=n)["TOptimal"] for n in (1, 7))
    np.testing.assert_allclose(one.total_cost, other.total_cost)
    np.testing.assert_array_equal(one.loss, other.loss)
    env = gym.make("ActiveEnv/Custom-v0", problem=problem).unwrapped
    env.reset(seed=1), env.step(2), env.state.none_fits()
    twins = [copy.deepcopy(env), pickle.loads(pickle.dumps(env))]
    observation, *outcome = env.step(9)
    for twin in twins:
        twin_observation, *twin_outcome = twin.step(9)
        np.testing.assert_array_equal(twin_observation, observation)
        assert twin_outcome == outcome
        assert twin.state.fit_p_value == env.state.fit_p_value


def ever_alarmed(problem, truth, episodes, false_alarm):
    states = follow(problem.replace(budget=42), agents.EvenlySpaced(), truth, episodes, seed=0)
    return np.any([state.none_fits(false_alarm) for state in states], axis=0).mean()


@pytest.mark.parametrize("name", ["default", "outliers", "drift"])
def test_false_alarms_stay_below_their_stated_rate(name):
    assert 0 < ever_alarmed(PROBLEMS[name], None, 300, false_alarm=0.3) <= 0.3


def test_none_fits_a_curve_outside_the_set():
    assert ever_alarmed(PROBLEMS["default"], 2 + X + 2 * np.sin(6 * X), 100, 0.05) > 0.95


@pytest.mark.parametrize("memory", [1, 2**28])
def test_the_verdict_follows_each_row_into_its_next_episode(memory, monkeypatch):
    monkeypatch.setattr(verdict, "_MEMORY", memory)
    envs = gym.make_vec("ActiveEnv/ModelSelection-v0", 3).unwrapped
    for seed in range(2):
        envs.reset(seed=seed, options={"theta": 6 * np.sin(6 * X)})
        for action in sample(seed, 8)[0]:
            envs.step([action] * 3)
            found = envs.state.fit_p_value
        fresh = [
            told(envs.problem, *zip(*h, strict=True)).fit_p_value[0] for h in envs.state.history
        ]
        np.testing.assert_allclose(found, fresh)
        assert found.max() < 1


@pytest.mark.parametrize("name", ["default", "drift"])
def test_rendering_names_the_models(name):
    make = lambda mode: gym.make("ActiveEnv/Custom-v0", problem=PROBLEMS[name], render_mode=mode)  # noqa: E731
    text, picture = make("ansi"), make("rgb_array")
    text.reset(seed=0), picture.reset(seed=0)
    blank = picture.render()
    text.step(3), picture.step(3)
    chance = text.unwrapped.state.model_probability[0, 1]
    assert f"{PROBLEMS[name].model_names[1]}: probability {chance:.3g}" in text.render()
    assert (picture.render() != blank).any()
