"""How often the 95% intervals hold the truth."""

import numpy as np
import pytest
from scipy import stats

import active_env as ae
from active_env.reporting.estimate import Estimate
from active_env.train.sweeps import Row


def coverage(estimates, truth):
    return np.mean([abs(mean - truth) <= margin for mean, margin in estimates])


@pytest.mark.parametrize("sign", [1, -1])
def test_a_heavy_tail_is_allowed_for(sign):
    """The posterior variances under a log-normal prior with σ = 1.5. Student's holds 77%."""
    random, spread = np.random.default_rng(0), 2.85
    runs = (sign * random.lognormal(0, spread, 10_000) for _ in range(400))
    assert 0.9 <= coverage(map(Estimate.of, runs), sign * np.exp(spread**2 / 2)) <= 0.98


@pytest.mark.parametrize("values", [stats.norm(), stats.uniform(), stats.expon()])
def test_light_tails_keep_students_interval(values):
    runs = values.rvs((1000, 2000), random_state=0)
    estimates = list(map(Estimate.of, runs))
    ratios = np.array(estimates)[:, 1] / (stats.t.ppf(0.975, 1999) * stats.sem(runs, axis=1))
    assert 1 <= ratios.min() <= np.median(ratios) < 1.05
    assert 0.935 <= coverage(estimates, values.mean()) <= 0.97


def test_five_skewed_seeds():
    """Student's holds 83%."""
    runs = np.random.default_rng(0).lognormal(size=(2000, 5))
    rows = [Estimate.over_seeds([Estimate(cost, 0) for cost in run]) for run in runs]
    assert coverage(rows, np.exp(0.5)) > 0.87


@pytest.mark.parametrize("seeds", [2, 3, 5, 10])
def test_a_sweeps_interquartile_mean(seeds):
    runs = np.random.default_rng(0).normal(size=(500, seeds))
    rows = [Row("", "", {n: Estimate(cost, 0) for n, cost in enumerate(run)}) for run in runs]
    assert 0.92 <= np.mean([low < 0 < high for low, high in (r.interval for r in rows)]) <= 0.98


def test_the_table_gives_the_real_error_an_interval():
    problem = ae.Problem(stats.norm(), [ae.LinearSource([1], 1)], c=1)
    results = ae.evaluate(problem, {"blind": lambda s: np.full(len(s), s.stop)}, regret=False)
    *_, mean, _, margin = str(results).split()
    assert (float(mean), float(margin)) == pytest.approx((1, 1.96 * np.sqrt(2e-4)), rel=0.08)
