import numpy as np
import pytest
from scipy import special, stats

import active_env as ae
from active_env import agents
from active_env.reporting.estimate import Estimate


def short_test(**goal):
    items = [
        ae.Source(stats.bernoulli, p=lambda t, b=b: special.expit(2 * (t - b)), once=True, price=p)
        for b, p in [(-1, 1), (-0.3, 2), (0, 1), (0.5, 1), (1.2, 2)]
    ]
    return ae.Problem(stats.norm(), items, budget=6, **goal)


PROBLEMS = [
    *map(ae.task, ["ExpErlang", "GaussianVariance", "PooledTesting", "Threshold", "Ramsey"]),
    ae.task("Calibration"),
    ae.task("ExpErlang", budget=6),
    ae.task("ExpErlang", beta=0.02, budget=40),
    ae.task("GaussianVariance", c=30),  # long episodes pass its horizon
    ae.task("GaussianVariance", beta=0.02, budget=14),
    ae.task("Threshold", beta=0.2, budget=10),
    ae.task("Calibration", beta=0.11),
    short_test(c=30),
    short_test(beta=0.45),
]


def careless(state):
    """Ignores the mask, and stops at random."""
    return np.where(state.uniform() < 0.1, state.stop, (state.uniform() * state.stop).astype(int))


def assert_mean_is_zero(values):
    mean, margin = Estimate.of(values)
    assert abs(mean) <= 2 * margin + 1e-4


@pytest.mark.parametrize("problem", PROBLEMS, ids=str)
def test_mean_regret_is_the_distance_from_the_optimum(problem):
    players = [agents.Optimal(), agents.AtiaAeron(), careless]
    results = ae.evaluate(problem, players, 20_000, regret=True)
    assert not results["Optimal"].regret.any()
    for result in results.values():
        assert result.regret.min() >= 0
        assert_mean_is_zero(result.total_cost - result.regret - ae.solve(problem).value)
        # Paired with the optimum, the same check has much less noise.
        assert_mean_is_zero(result.total_cost - result.regret - results["Optimal"].total_cost)


def test_regret_gives_the_known_costs_of_myopic_with_little_noise():
    for name, cost in {"PooledTesting": 23.6953, "Threshold": 14.1562, "Ramsey": 23.6671}.items():
        result = ae.evaluate(name, agents.Myopic(), 20_000)["Myopic"]
        assert_mean_is_zero(result.regret + ae.solve(name).value - cost)
        assert result.regret.std() < result.total_cost.std() / 3


def test_the_split_names_each_kind_of_mistake():
    """With n readings the cost is paid + 16/(1 + n): least, at 7, after three cheap ones."""
    sources = [ae.LinearSource([1], 1), ae.LinearSource([1], 1, price=1.25)]
    problem = ae.Problem(stats.norm(), sources, c=16, budget=10)

    def reads(*plan):
        return lambda state: np.array([*plan, state.stop])[state.n_samples]

    plans = {"early": (0,), "late": (0,) * 7, "source": (1, 0, 1), "two": (1,)}
    results = ae.evaluate(problem, {name: reads(*plan) for name, plan in plans.items()}, 2)
    split = {
        name: [one.stopping_early[0], one.stopping_late[0], one.wrong_source[0]]
        for name, one in results.items()
    }
    expected = {"early": [2, 0, 0], "late": [0, 2, 0], "source": [0, 0, 0.5], "two": [2, 0, 0.25]}
    assert split == {name: pytest.approx(parts, abs=1e-6) for name, parts in expected.items()}
    assert "28.57" in str(results)  # 2 as a percentage of 7


def test_there_is_no_regret_under_a_fixed_theta_or_on_an_open_task():
    assert ae.evaluate("Threshold", agents.Optimal(), 10, theta=0.5)["Optimal"].regret is None
    assert ae.evaluate("Threshold", careless, 10, regret=False)["careless"].regret is None
    assert ae.evaluate("RamseyLong", careless, 10)["careless"].regret is None
    with pytest.raises(ValueError, match="leave out theta"):
        ae.evaluate("Threshold", careless, 10, theta=0.5, regret=True)
    with pytest.raises(ae.Unsolvable):
        ae.evaluate("RamseyLong", careless, 10, regret=True)


@pytest.mark.parametrize("action", [-1, 4])
def test_a_wrong_action_gets_the_engines_error(action):
    with pytest.raises(ValueError, match="is no action"):
        ae.evaluate("Threshold", lambda state: np.full(len(state), action), 10)


def test_an_optimum_of_zero_is_shown_without_percentages():
    results = ae.evaluate(ae.task("Threshold", beta=5, budget=5), careless, 100)
    assert results["careless"].regret == pytest.approx(results["careless"].n_samples)
    assert "regret %" not in str(results)


def test_regret_and_reads_do_not_depend_on_batches_or_workers():
    problem, players = short_test(c=30), [agents.Optimal(), careless]
    alone = ae.evaluate(problem, players, 500)
    shared = ae.evaluate(problem, players, 500, batch_size=7, workers=2)
    for name, result in alone.items():
        assert shared[name].regret == pytest.approx(result.regret)
        assert (shared[name].reads == result.reads).all()
        longer = [(result.n_samples > step).sum() for step in range(problem.budget)]
        assert result.reads.sum(axis=1).tolist() == longer


def test_repeats_at_many_prices_under_beta_are_interpolated_closely(monkeypatch):
    def regret(most_sums):
        monkeypatch.setattr("active_env.solvers.repeats._MOST_SUMS", most_sums)
        return ae.evaluate(short_test(beta=0.45), careless, 2000)["careless"].regret

    assert regret(2).mean() == pytest.approx(regret(16).mean(), rel=0.01)
