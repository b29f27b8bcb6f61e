"""The fields of a State, against closed forms and brute force."""

import gymnasium as gym
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from reference import grid_posterior, log_likelihood, moments, simulate, told
from scipy import special, stats

import active_env as ae
from active_env import agents

seeds = st.integers(0, 2**32)


def identity(theta):
    return theta


def alone(source, prior=None):
    return ae.Problem(prior or stats.uniform(0.1, 0.8), [source], c=1)


@pytest.mark.parametrize(
    ("source", "information"),
    [
        (ae.Source(stats.bernoulli, p=identity), lambda t: 1 / (t * (1 - t))),
        (ae.Source(stats.binom, n=7, p=identity), lambda t: 7 / (t * (1 - t))),
        (ae.Source(stats.binom, n=500, p=identity), lambda t: 500 / (t * (1 - t))),
        (ae.Source(stats.geom, p=identity), lambda t: 1 / (t**2 * (1 - t))),
        (ae.Source(stats.poisson, mu=lambda t: 4 * t), lambda t: 4 / t),
        (
            ae.Source(stats.norm, loc=np.sin, scale=np.sqrt),
            lambda t: np.cos(t) ** 2 / t + 0.5 / t**2,
        ),
        (ae.Source(stats.erlang, a=2, scale=lambda t: 1 / t), lambda t: 2 / t**2),
        (ae.Source(stats.gamma, a=identity), lambda t: special.polygamma(1, t)),
        (ae.Source(stats.cauchy, loc=identity, scale=2), lambda t: 1 / 8 + 0 * t),
        (ae.Source(stats.laplace, loc=identity), lambda t: 1 + 0 * t),
        (ae.Source(stats.lognorm, s=identity), lambda t: 2 / t**2),
        (ae.Source(stats.hypsecant, loc=identity), lambda t: 0.5 + 0 * t),
        (ae.Source(stats.norm), lambda t: 0 * t),
    ],
    ids=lambda value: getattr(getattr(value, "family", None), "name", ""),
)
def test_fisher(source, information):
    state, theta = told(alone(source), []).state, np.array([0.1001, 0.3, 0.77])
    assert state.fisher[0, 0] == pytest.approx(information(0.5), rel=2e-3)
    assert [state.fisher_at(t)[0, 0] for t in theta] == pytest.approx(information(theta), rel=2e-3)


def test_fisher_of_a_vector_is_weighted_by_the_covariance():
    state = told("Calibration", [(0, 0.3), (2, 1.0)]).state
    spread, weights = state.covariance[0], np.diag([1, 0])
    expected = [
        np.trace(weights @ spread @ np.outer(row, row) @ spread / 0.25)
        / np.trace(weights @ spread @ spread)
        for row in ([1, 1], [1, 0], [0, 1])
    ]
    assert state.fisher[0] == pytest.approx(expected)


@pytest.mark.parametrize(
    "source",
    [
        ae.Source(stats.uniform, scale=identity),
        ae.Source(stats.bernoulli, p=lambda t: 0.1 + 0.8 * (t > 0.5)),
    ],
)
def test_agents_say_when_there_is_no_fisher_information(source):
    problem = alone(source).replace(c=300)
    for agent in (agents.CAE(), agents.Chernoff(), agents.AtiaAeron()):
        with pytest.raises(ValueError, match="source 0 has no Fisher information"):
            ae.evaluate(problem, agent, 10)
    assert ae.evaluate(problem, agents.Myopic(), 10)["Myopic"].n_samples.min() >= 1


@given(seeds, st.integers(0, 30))
@settings(max_examples=10)
def test_gain_and_mle_against_conjugate_forms(seed, count):
    rng = np.random.default_rng(seed)
    for prior, source, theta, gain in [
        (stats.beta(2, 3), ae.Source(stats.binom, n=4, p=identity), 0.4, 4 / (9 + 4 * count)),
        (stats.gamma(3), ae.Source(stats.poisson, mu=identity), 2.5, 1 / (2 + count)),
        (stats.gamma(900), ae.Source(stats.poisson, mu=identity), 900, 1 / (2 + count)),
        (stats.norm(), ae.Source(stats.norm, loc=identity, scale=0.5), 0.3, 4 / (5 + 4 * count)),
    ]:
        problem = alone(source, prior)
        history = simulate(problem, theta, [0] * count, rng)
        state = told(problem, history).state
        assert state.gain[0, 0] == pytest.approx(gain * state.cost[0], rel=0.01)
        average = (
            np.mean([y for _, y in history]) / source.arguments.get("n", 1)
            if count
            else state.mean[0, 0]
        )
        expected = np.clip(average, *problem.central_box[0])
        assert state.mle[0, 0] == pytest.approx(expected, abs=0.04 * state.cost[0] ** 0.5)


def brute_force_gain(problem, history, source, readings, *edges):
    points, mass = grid_posterior(problem, history, *edges)
    theta = points if problem.prior.is_vector else points[0]
    joint = np.exp(log_likelihood(problem.sources[source], readings[:, None], theta)) * mass
    offsets = points - moments(points, mass)[0][:, None]
    explained = ((joint @ offsets.T) ** 2).sum(axis=1) / (joint.sum(axis=1) + 1e-300)
    return explained @ np.gradient(readings)


@pytest.mark.parametrize(
    ("problem", "history", "tolerance"),
    [
        (ae.task("ExpErlang"), [(1, 9.0), (1, 7.0), (0, 3.0)], 0.002),
        (ae.task("GaussianVariance"), [], 0.02),
        (ae.task("GaussianVariance"), [(0, 0.1), (0, -0.3), (1, 1.0), (0, 0.2)], 0.02),
        (alone(ae.Source(stats.cauchy, loc=identity, scale=0.2)), [(0, 0.4)], 0.03),
        (alone(ae.Source(stats.gennorm, beta=3, loc=identity, scale=0.2)), [(0, 0.4)], 0.03),
        (alone(ae.Source(stats.expon, scale=identity)), [(0, 0.4)], 0.03),
    ],
)
def test_gain_of_continuous_readings(problem, history, tolerance):
    edges, readings = (
        np.linspace(*problem.central_box[0], 1500),
        np.sinh(np.linspace(-9, 9, 2000)) / 10,
    )
    expected = [brute_force_gain(problem, history, k, readings, edges) for k in range(problem.stop)]
    assert told(problem, history).state.gain[0] == pytest.approx(expected, rel=tolerance)


@pytest.mark.parametrize(
    ("name", "history", "readings", "tolerance"),
    [
        ("DoseResponse", [(6, 1), (4, 0), (7, 0)], np.array([0.0, 1.0]), 0.005),
        ("SourceLocation", [(24, 0.5), (25, 0.0)], np.linspace(-5, 8, 60), 0.05),
    ],
)
def test_gain_in_two_parts(name, history, readings, tolerance):
    problem = ae.task(name)
    edges, sources = [np.linspace(*bounds, 200) for bounds in problem.central_box], [3, 6, 10, -1]
    expected = [brute_force_gain(problem, history, k, readings, *edges) for k in sources]
    gain = told(problem, history).state.gain[0]
    assert gain[sources] == pytest.approx(expected, abs=tolerance * max(expected))


def test_gain_of_linear_sources_is_the_next_fall_in_cost():
    history = [(0, 0.2), (2, -1.0)]
    run = told("Calibration", history)
    falls = [run.cost - told("Calibration", [*history, (k, 5.0)]).cost for k in range(3)]
    assert run.state.gain[0] == pytest.approx(falls)


@pytest.mark.parametrize(
    ("name", "history", "peak"),
    [
        ("ExpErlang", [], 0.5),
        ("ExpErlang", [(0, 1.0), (1, 4.0)], 0.6),
        ("ExpErlang", [(0, 1e-3)], stats.expon.isf(5e-7, scale=0.5)),
        ("GaussianVariance", [(0, 0.3), (0, -0.5)], 0.17),
        ("GaussianVariance", [(0, 1.7)], 1),
        ("AdaptiveTest", [(60, 1), (110, 1)], stats.norm.isf(5e-7)),
        ("Ramsey", [(3, 1)], 0.5),  # of five equal peaks, the nearest to the mean
        ("Calibration", [(0, 2.0), (2, 0.5), (2, 0.7)], [1.4, 0.6]),
        ("Calibration", [(1, 9.0)], [stats.norm.isf(5e-7), 0]),
        ("DoseResponse", [(4, 1), *[(4, 0)] * 3, (8, 0), *[(8, 1)] * 3], [0, np.log(np.log(3))]),
    ],
)
def test_mle(name, history, peak):
    state = told(name, history).state
    assert state.mle[0] == pytest.approx(np.ravel(peak), abs=0.04 * state.cost[0] ** 0.5)


@pytest.mark.parametrize("counts", [[70], [3], [20, 31, 26], [4000]])
def test_on_a_ridge_the_mle_is_near_the_mean(counts):
    """Counts tell only the product of a rate and an efficiency."""
    source = ae.Source(stats.poisson, mu=lambda theta: theta[0] * theta[1])
    prior = [stats.gamma(2, scale=np.mean(counts)), stats.beta(8, 2)]
    state = told(alone(source, prior), [(0, count) for count in counts]).state
    noise = np.sqrt(np.mean(counts) / len(counts))
    assert state.mle[0].prod() == pytest.approx(np.mean(counts), abs=0.2 * noise)
    assert (abs(state.mle - state.mean) < 1.5 * state.sd).all()


@pytest.mark.parametrize("offset", [0, 1.7e9])
def test_gain_at_a_large_offset(offset):
    source = ae.Source(stats.norm, loc=identity, scale=0.02)
    assert told(alone(source, stats.norm(offset, 0.01)), []).state.gain[0] == pytest.approx(
        2e-5, rel=0.01
    )


def test_gain_under_a_heavy_tail_is_near_the_linear_estimates():
    prior = stats.lognorm(2)
    state = told(alone(ae.Source(stats.poisson, mu=identity), prior), []).state
    assert state.gain[0, 0] > 0.9 * prior.var() ** 2 / (prior.var() + prior.mean())


def test_state_is_read_only_and_has_no_theta():
    env = gym.make("ActiveEnv/Ramsey-v0")
    env.reset(seed=0)
    state = env.unwrapped.state
    with pytest.raises(ValueError, match="read-only"):
        state.mean[0] = 1
    with pytest.raises(AttributeError, match="read-only"):
        state.cost = 0
    assert not hasattr(state, "theta")


def test_a_kept_state_never_shows_a_later_step():
    env = gym.make("ActiveEnv/Ramsey-v0")
    env.reset(seed=0)
    before = env.unwrapped.state
    observation = env.step(1)[0]
    assert (before.n_samples[0], before.cost[0]) == (0, pytest.approx(1 / 12, rel=1e-4))
    with pytest.raises(RuntimeError, match="earlier step"):
        _ = before.gain
    state = env.unwrapped.state
    assert (state.last_source[0], state.spent[0], state.counts.tolist()) == (1, 1, [[0, 1, 0, 0]])
    assert state.history[0] in ([(1, 0)], [(1, 1)])
    np.testing.assert_array_equal(state.observation[0], observation)
