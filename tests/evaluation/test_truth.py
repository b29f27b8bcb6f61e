"""`evaluate` under another truth, and what it keeps of each episode."""

import csv
import json

import numpy as np
import pytest
from scipy import stats

import active_env as ae
from active_env import agents


def normal(prior=stats.norm(), shift=0.0, noise=1.0):  # noqa: B008
    source = ae.Source(stats.norm, loc=lambda theta: theta + shift, scale=noise)
    return ae.Problem(prior, [source], readings=4)


def first(state):
    return np.zeros(len(state), int)


def test_bias_coverage_and_loss_under_a_biased_and_noisier_sensor():
    truth = normal(stats.norm(1, 2), shift=0.5, noise=2)
    results = ae.evaluate(normal(), first, 40_000, truth=truth)
    # The estimate is 4/5 of the mean reading, and the believed variance is 1/5.
    error = stats.norm(0.8 * 0.5 - 0.2 * 1, np.sqrt(0.2**2 * 4 + 0.8**2 * 4 / 4))
    coverage = np.diff(error.cdf(np.array([-1, 1]) * 1.959964 * 0.2**0.5))[0]
    one, checks = results["first"], results.checks()["first"]
    assert checks["bias of θ"].mean == pytest.approx(error.mean(), abs=0.015)
    assert checks["coverage of θ"].mean == pytest.approx(coverage, abs=0.008)
    np.testing.assert_allclose(one.loss, (one.estimate - one.theta) ** 2)
    np.testing.assert_allclose(one.posterior_cost, 0.2)
    assert one.regret is None
    assert "coverage of θ" in str(results)


@pytest.mark.parametrize("name", ["ExpErlang", "Threshold", "ModelSelection", "Repair", "scipy"])
def test_a_problem_as_its_own_truth_plays_the_usual_episodes(name):
    gumbel = ae.Problem(stats.norm(), [ae.Source(stats.gumbel_r, loc=lambda t: t)], readings=3)
    problem, agent = gumbel if name == "scipy" else ae.task(name), {"a": agents.Random(0.1)}
    usual = ae.evaluate(problem, agent, 60, regret=False)["a"]
    own = ae.evaluate(problem, agent, 60, truth=problem, batch_size=7)["a"]
    for field in ("theta", "n_samples", "total_cost", "loss", "estimate", "decision"):
        np.testing.assert_allclose(getattr(own, field), getattr(usual, field), 1e-5, 1e-9)


def coins(prior, chance, **options):
    return ae.Problem(prior, [ae.Source(stats.bernoulli, p=chance)], readings=5, **options)


TEST = coins(ae.Discrete([0.3, 0.7], names=["low", "=high"]), lambda t: t, aim=ae.Decision())


def test_the_chance_of_each_decision_under_a_fixed_theta_of_another_size(tmp_path):
    truth = coins([stats.uniform()] * 2, lambda theta: theta[0] * theta[1])
    results = ae.evaluate(TEST, first, 20_000, truth=truth, theta=[0.5, 0.9])
    share = results.checks()["first"]["chose =high"]
    assert share.mean == pytest.approx(stats.binom.sf(2, 5, 0.45), abs=2 * share.margin)
    assert np.isnan(results["first"].loss).all()
    assert (results["first"].theta == [0.5, 0.9]).all()
    json.dumps(results.to_dict(), allow_nan=False)
    assert "nan" not in str(results)
    results.plot()
    results.to_csv(tmp_path / "rows.csv")
    with (tmp_path / "rows.csv").open(encoding="utf-8-sig") as file:
        assert {row["decision"] for row in csv.DictReader(file)} == {"low", "'=high"}


def test_a_theta_that_whole_numbers_cannot_hold_has_no_loss():
    aim = ae.Decision({"no": lambda theta: theta, "yes": lambda theta: 1 - theta})
    problem = coins(ae.Discrete([0, 1]), lambda theta: 0.3 + 0.4 * theta, aim=aim)
    truth = coins(ae.Discrete([0.5, 1]), lambda theta: theta)
    result = ae.evaluate(problem, first, 50, truth=truth)["first"]
    np.testing.assert_array_equal(np.isnan(result.loss), result.theta == 0.5)


def test_workers_give_the_same_histories_and_decisions():
    truth = coins(stats.uniform(), lambda theta: theta)
    agent = {"a": lambda state: np.zeros(len(state), int)}
    one, two = (
        ae.evaluate(TEST, agent, 41, truth=truth, history=True, workers=workers)["a"]
        for workers in (1, 2)
    )
    assert list(one.history) == list(two.history)
    heads = np.array([sum(reading for _, reading in history) for history in two.history])
    np.testing.assert_array_equal(two.decision, heads > 2)
    np.testing.assert_array_equal(two.interval, one.interval)


def test_what_the_problem_holds_impossible_is_refused():
    three = ae.Problem(stats.uniform(), [ae.Source(stats.binom, n=3, p=lambda t: t)], c=1)
    with pytest.raises(ValueError, match=r"the reading [23] of source 0.*impossible"):
        ae.evaluate(TEST, first, 50, truth=three)
    narrow, wide = (
        ae.Problem(
            ae.Discrete([0, 1]), [ae.Source(stats.uniform, loc=lambda t: t, scale=s)], readings=5
        )
        for s in (1, 2)
    )
    with pytest.raises(ValueError, match=r"together.*impossible"):
        ae.evaluate(narrow, first, 50, truth=wide, theta=0)
    with pytest.raises(ValueError, match="4 sources and the problem 1"):
        ae.evaluate(TEST, first, truth="Ramsey")
    with pytest.raises(ValueError, match="leave out theta and truth"):
        ae.evaluate(TEST, first, truth=TEST, regret=True)
    with pytest.raises(ValueError, match="no stop"):
        ae.evaluate(TEST, lambda state: first(state) + 1, truth=TEST)


def test_a_difference_on_any_field():
    results = ae.evaluate("Anomaly", [agents.Myopic(), agents.Optimal()], 500)
    for field in ("loss", "n_samples", "regret"):
        own, other = (getattr(results[name], field).mean() for name in results)
        assert results.difference("Myopic", "Optimal", on=field).mean == pytest.approx(own - other)
    for field, cause in (
        ("los", "did you mean 'loss'"),
        ("history", "not measured"),
        ("reads", "one"),
    ):
        with pytest.raises(ValueError, match=cause):
            results.difference("Myopic", "Optimal", on=field)
