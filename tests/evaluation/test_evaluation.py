"""`evaluate`: paired episodes, honest intervals and clear errors."""

import json

import numpy as np
import pytest
from scipy import stats

import active_env as ae
from active_env import agents

FIELDS = ("total_cost", "n_samples", "posterior_cost", "loss", "theta")


def by_coin(state):
    source = (state.uniform() * state.stop).astype(int)
    return np.where(state.uniform() < 0.1, state.stop, source)


def assert_equal_results(results, others):
    for name in results:
        for field in FIELDS:
            expected = getattr(others[name], field)[: results.episodes]
            np.testing.assert_allclose(getattr(results[name], field), expected, rtol=1e-9)


@pytest.mark.parametrize("name", ["ExpErlang", "GaussianVariance", "AdaptiveTest", "DoseResponse"])
def test_batch_size_changes_nothing(name):
    everyone = {"coin": by_coin, "chernoff": agents.Chernoff(), "myopic": agents.Myopic()}
    expected = ae.evaluate(name, everyone, 40)
    assert_equal_results(ae.evaluate(name, everyone, 40, batch_size=7), expected)
    assert_equal_results(ae.evaluate(name, everyone, 5, batch_size=1), expected)


def test_workers_change_nothing():
    problem = ae.Problem(stats.norm(), [ae.Source(stats.t, df=4, loc=lambda theta: theta)], c=50)
    everyone = {"coin": by_coin, "own": lambda state: (state.cost < 0.2) * state.stop}
    theta = np.linspace(-2, 2, 51)
    shared = ae.evaluate(problem, everyone, 51, theta=theta, workers=2)
    assert_equal_results(shared, ae.evaluate(problem, everyone, 51, theta=theta))
    np.testing.assert_array_equal(shared["own"].theta, theta)


def test_agents_meet_the_same_noise():
    def reading_in_order(*sources):
        return lambda state: np.array([*sources, state.stop])[state.n_samples]

    results = ae.evaluate(
        "ExpErlang", {"a": reading_in_order(0, 1, 1), "b": reading_in_order(1, 1, 0)}, 500
    )
    np.testing.assert_allclose(results["a"].loss, results["b"].loss)
    other_seed = ae.evaluate("ExpErlang", {"a": reading_in_order()}, 500, seed=1)
    assert not np.intersect1d(other_seed["a"].theta, results["a"].theta).size


def test_theta_follows_the_prior():
    prior = stats.multivariate_normal([1, -2], [[4, 1], [1, 1]])
    problem = ae.Problem(prior, [ae.LinearSource([1, 0], 1)], c=1)
    theta = ae.evaluate(problem, agents.Fixed(0, beta=99), 50_000)["Fixed"].theta
    np.testing.assert_allclose(theta.mean(axis=0), prior.mean, atol=0.04)
    np.testing.assert_allclose(np.cov(theta.T), prior.cov, rtol=0.04)


def test_intervals_cover_the_true_mean():
    runs = [ae.evaluate("ExpErlang", agents.CAE(0.021), 500, seed) for seed in range(100)]
    estimates = [results.summary()["CAE"]["total_cost"] for results in runs]
    assert 88 <= sum(abs(mean - 25.88) <= margin for mean, margin in estimates) <= 99


@pytest.mark.parametrize(
    "agent",
    [agents.pretrained("Ramsey"), agents.Myopic(), agents.Optimal(), ae.from_network(np.abs)],
)
def test_observations_are_no_state(agent):
    with pytest.raises(TypeError, match="takes a State, not observations"):
        agent(np.zeros((1, 20), np.float32))


def test_a_rule_over_one_episode_plays_like_its_batched_form():
    def rule(state):
        source = int(state.uniform() * state.stop)
        assert state.gain.shape == (state.stop,)
        return state.stop if state.uniform() < 0.1 else source

    results = ae.evaluate("Ramsey", {"": ae.per_episode(rule)}, 50)
    assert_equal_results(results, ae.evaluate("Ramsey", {"": by_coin}, 50))


def test_the_table_ranks_agents_and_keeps_their_names():
    table = str(ae.evaluate("Ramsey", {"[bold]coin": by_coin, "myopic": agents.Myopic()}, 200))
    assert table.index("myopic") < table.index("[bold]coin")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"agents": agents.CAE}, r"pass CAE\(\)"),
        ({"agents": "CAE"}, "must be a function of a State"),
        ({"agents": {}}, "no agent"),
        ({"agents": {1: by_coin, "1": by_coin}}, "the same name"),
        ({"agents": lambda state: 0}, "expected 10 action"),
        ({"agents": lambda state: state.n_samples - 1}, "-1 is no action"),
        ({"agents": lambda state: state.cost > 0}, "True is no action"),
        ({"episodes": 0}, "episodes must be"),
        ({"seed": -1}, "seed must be"),
        ({"theta": [1, 2, 3]}, "theta must have shape"),
        ({"theta": -1}, "outside the prior's support"),
    ],
)
def test_wrong_arguments(arguments, message):
    with pytest.raises((TypeError, ValueError), match=message):
        ae.evaluate(**{"problem": "ExpErlang", "agents": by_coin, "episodes": 10} | arguments)


def test_a_target_shows_how_often_it_is_missed_and_how_long_it_takes(command_line, tmp_path):
    """ExpErlang's C after n sums of two waits is (1 + 2n) / (2 + their total)²."""
    line = "evaluate ExpErlang Fixed=1 --beta 0.01 --budget 3 --episodes 4000 --theta 0.25"
    _, output, _ = command_line(f"{line} --json --csv rows.csv --plot play.png")
    figures = json.loads(output)["agents"]["Fixed=1"]
    at_most = stats.gamma(6, scale=4).cdf(700**0.5 - 2)  # an earlier stop only lowers it
    assert at_most - 0.15 < figures["target_missed"]["mean"] < at_most + 0.03
    assert figures["n_samples_95"]["mean"] == 3
    rows = np.loadtxt(tmp_path / "rows.csv", delimiter=",", skiprows=1, usecols=(2, 5))
    assert (rows[:, 0] == 0.25).all()
    assert (rows[:, 1] > 0.01).mean() == figures["target_missed"]["mean"]
    assert (tmp_path / "play.png").read_bytes().startswith(b"\x89PNG")


def test_an_error_in_a_users_file_gives_its_line_and_the_remedy(command_line, tmp_path):
    (tmp_path / "rules.py").write_text("def rule(state):\n    return 0 if state.cost > 1 else 2\n")
    status, _, error = command_line("evaluate ExpErlang rules.py:rule")
    assert (status, error.count("\n")) == (2, 1)
    assert "rules.py, line 2" in error
    assert "per_episode" in error
