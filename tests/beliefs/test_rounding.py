"""Chances that round to 0 or 1 in floating point, against a grid in logarithms."""

import numpy as np
import pytest
from reference import assert_posterior, moments, told
from scipy import special, stats

import active_env as ae

LEVELS, GRID = np.array([25, 30, 35, 80.0]), np.linspace(-50, 150, 200_001)
# A threshold near 30, and then a miss at 80.
LAPSE = [(0, 0), (1, 1), (2, 1), (0, 0), (1, 0), (2, 1)] * 5 + [(3, 0)]
# A curve as users write it, and the exact logs of it and of its complement.
CURVES = {
    "ndtr": (special.ndtr, special.log_ndtr, lambda z: special.log_ndtr(-z)),
    "norm.cdf": (lambda z: stats.norm.cdf(z), special.log_ndtr, lambda z: special.log_ndtr(-z)),
    "logistic": (
        lambda z: 1 / (1 + np.exp(-2 * z)),
        lambda z: special.log_expit(2 * z),
        lambda z: special.log_expit(-2 * z),
    ),
    "gumbel": (
        lambda z: 1 - np.exp(-np.exp(z / 5)),
        lambda z: np.log(-np.expm1(-np.exp(z / 5))),
        lambda z: -np.exp(z / 5),
    ),
}


def listener(curve, width=2, trials=None, parts=1):
    def source(level):
        def chance(theta):
            return curve((level - (theta if parts == 1 else theta[0])) / width)

        if trials is None:
            return ae.Source(stats.bernoulli, p=chance)
        return ae.Source(stats.binom, n=trials, p=chance)

    prior = stats.norm(50, 20) if parts == 1 else [stats.norm(50, 20)] * parts
    return ae.Problem(prior, map(source, LEVELS), c=1)


def exact(name, history, width=2, trials=1):
    (_, hit, miss), logs = CURVES[name], stats.norm(50, 20).logpdf(GRID)
    for source, hits in history:
        z = (LEVELS[source] - GRID) / width
        logs = logs + hits * hit(z) + (trials - hits) * miss(z)
    return moments(GRID[None], special.softmax(logs))


@pytest.mark.parametrize("name", CURVES)
@pytest.mark.parametrize("trials", [None, 5, 100])
def test_a_lapse(name, trials):
    history = [(source, hit * (trials or 1)) for source, hit in LAPSE]
    run = told(listener(CURVES[name][0], trials=trials), history)
    assert_posterior(run, *exact(name, history, trials=trials or 1))


def test_a_lapse_whose_chance_underflows():
    assert_posterior(told(listener(special.ndtr, 0.5), LAPSE), *exact("ndtr", LAPSE, 0.5))


@pytest.mark.parametrize("parts", [2, 3])
def test_a_lapse_with_more_unknowns(parts):
    run, (mean, variance) = told(listener(special.ndtr, parts=parts), LAPSE), exact("ndtr", LAPSE)
    assert run.estimate[0] == pytest.approx(mean[0], abs=0.1 * variance[0] ** 0.5)
    assert run.sd[0] ** 2 == pytest.approx(variance[0], rel=0.1)


def test_counts_whose_rate_underflows():
    lines = [
        ae.Source(stats.poisson, mu=lambda t, x=x: 9 * np.exp(-((t - x) ** 2))) for x in (10, 90)
    ]
    run = told(ae.Problem(stats.uniform(0, 100), lines, c=1), [(0, 3), (1, 1)])
    assert_posterior(run, 30, 1 / 8)


@pytest.mark.parametrize("parts", [1, 3])
@pytest.mark.parametrize("width", [5, 2])
def test_rounding_inside_an_untraceable_function_is_refused(width, parts):
    problem = listener(lambda z: special.ndtr(np.ascontiguousarray(z, float)), width, parts=parts)
    run = told(problem, LAPSE[:-1])
    before = run.estimate
    with pytest.raises(ValueError, match=r"source \d gives .* rounds to 0 .* chance of a slip"):
        run.tell(*LAPSE[-1])
    np.testing.assert_array_equal(run.estimate, before)


def test_rounding_that_cuts_nothing_off_is_harmless():
    problem = listener(lambda z: special.ndtr(np.ascontiguousarray(z, float)), 8)
    assert problem.may_round
    assert_posterior(told(problem, LAPSE), *exact("ndtr", LAPSE, 8))
