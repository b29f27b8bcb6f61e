"""The model-selection posterior against the joint density of the readings."""

import itertools

import gymnasium as gym
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import special, stats
from selection_reference import DEFAULT, Normal, X, linear, posterior, sample, told

import active_env as ae
from active_env import agents

SEEDS = st.integers(0, 2**32)
TASK = ae.task("ModelSelection-v0")
LINE, EXPONENTIALS = TASK.candidates
DISGUISED = ae.NonlinearModel(
    lambda x, b: b[0] + b[1] * np.exp(x) + b[2] * np.exp(-x), [stats.norm(0, 3)] * 3
)


def assert_posterior(state, expected, tolerance):
    found = state.model_probability[0], state.mean[0], state.covariance[0]
    for one, other in zip(found, expected, strict=True):
        np.testing.assert_allclose(one, other, rtol=0, atol=tolerance)
    assert state.cost[0] == pytest.approx(1 - expected[0].max(), abs=tolerance)


@given(SEEDS, st.integers(1, 100))
def test_the_task_matches_scipy(seed, count):
    readings = sample(seed, count)
    assert_posterior(told(TASK, *readings), posterior(DEFAULT, *readings), 1e-9)


@given(SEEDS, st.integers(1, 40), st.sampled_from([0, 1e-6, 0.05, 1]))
def test_a_drifting_plane_with_a_gaussian_process_matches_scipy(seed, count, drift):
    rng = np.random.default_rng(seed)
    points, noise = rng.uniform(-1, 1, (19, 2)), rng.uniform(0.5, 2, 19)
    points[-1] = points[0]
    (east, north), mixing = points.T, np.array([[2, 0.5], [0.5, 1]])
    models = [
        ae.LinearModel(lambda x: [1, x[0], x[1]], mean=[1, 0, -1], sd=[3, 1, 0]),
        ae.LinearModel(lambda x: [x[0], x[0] * x[1]], covariance=mixing),
        ae.GaussianProcess(sd=2, length=0.7, mean=ae.LinearModel(lambda x: [1], mean=1, sd=2)),
    ]
    terms = np.array([east, east * north])
    kernel = np.exp(-((points[:, None] - points) ** 2).sum(axis=2) / (2 * 0.7**2))
    priors = [
        linear(1, east, north, mean=[1, 0, -1], sd=[3, 1, 0]),
        Normal(np.zeros(19), terms.T @ mixing @ terms),
        Normal(np.ones(19), 4 + 4 * kernel),
    ]
    options = {"noise": noise, "model_prior": rng.dirichlet([2, 2, 2]), "drift": drift}
    problem, readings = ae.ModelSelection(models, points, c=1, **options), sample(seed, count, 19)
    assert_posterior(told(problem, *readings), posterior(priors, *readings, **options), 1e-9)


@pytest.mark.parametrize(
    ("kernel", "nu"), [("exponential", 0.5), ("matern32", 1.5), ("matern52", 2.5)]
)
def test_kernels_are_materns(kernel, nu):
    root = ae.GaussianProcess(sd=2, length=0.4, kernel=kernel).place(X[:, None], "").root
    r = np.sqrt(2 * nu) * (X[1:] - X[0]) / 0.4
    expected = 4 * 2 ** (1 - nu) / special.gamma(nu) * r**nu * special.kv(nu, r)
    np.testing.assert_allclose((root.T @ root)[0, 1:], expected, atol=1e-10)


@given(SEEDS, st.integers(1, 4), st.sampled_from([0, 0.1]))
def test_outliers_are_exact_while_every_hypothesis_is_kept(seed, count, drift):
    options, readings = {"outliers": 0.05, "drift": drift}, sample(seed, count, size=3)
    state = told(ae.task("ModelSelection-v0", **options), *readings)
    assert_posterior(state, posterior(DEFAULT, *readings, **options), 1e-3)


@pytest.mark.parametrize("seed", range(4))
def test_a_wild_reading_is_discounted_as_by_all_512_hypotheses(seed):
    sources, readings = sample(seed, 9)
    readings[2 * seed] += 15
    expected, *_ = posterior(DEFAULT, sources, readings, outliers=0.05)
    for rival, tolerance in (EXPONENTIALS, 0.02), (DISGUISED, 0.05):
        problem = ae.ModelSelection([LINE, rival], X, noise=1, c=1, outliers=0.05)
        found = told(problem, sources, readings).model_probability[0]
        np.testing.assert_allclose(found, expected, atol=tolerance)


@pytest.mark.parametrize("seed", range(5))
def test_a_linear_model_declared_as_nonlinear_gives_the_same_posterior(seed):
    problem, readings = ae.ModelSelection([LINE, DISGUISED], X, noise=1, c=1), sample(seed, 30)
    state = told(problem, *readings, seed=seed)
    assert_posterior(state, posterior(DEFAULT, *readings), 0.05)
    np.testing.assert_allclose(state.model_fit, told(TASK, *readings).model_fit, atol=1e-4)


@pytest.mark.parametrize("prior", [stats.lognorm(1), stats.uniform(0, 3), stats.expon()])
def test_nonlinear_evidence_matches_quadrature(prior):
    decay = ae.NonlinearModel(lambda x, rate: np.exp(-rate * x), prior)
    problem = ae.ModelSelection([LINE, decay], X, noise=0.3, c=1)
    sources = np.array([0, 20, 10, 5, 15, 0])
    readings = np.array([2.2, 0.1, 1.2, 1.8, 0.7, 2.3])
    rates = prior.ppf((np.arange(100_000) + 0.5) / 100_000)[:, None]
    evidence = stats.norm.pdf(readings, np.exp(-rates * X[sources]), 0.3).prod(axis=1).mean()
    joint = DEFAULT[0].covariance[np.ix_(sources, sources)] + 0.09 * np.eye(6)
    line, curve = np.transpose(
        [told(problem, sources, readings, seed).model_probability[0] for seed in range(20)]
    )
    ratios = curve / line / (evidence / stats.multivariate_normal(cov=joint).pdf(readings))
    assert ratios.mean() == pytest.approx(1, abs=0.02)
    assert ratios.std() < 0.05


def test_quantiles_invert_the_mixture():
    state = told(TASK, *sample(0, 3))
    values = state.quantile([0.01, 0.5, 0.9])[0].T[:, None]
    each = stats.norm.cdf(values, state.model_mean[0], np.sqrt(state.model_variance[0]))
    np.testing.assert_allclose((state.model_probability[0] @ each).T, [[0.01, 0.5, 0.9]] * 21)


def test_the_gain_after_a_reading_that_may_be_wild_matches_all_hypotheses():
    sources, readings = np.array([3, 3, 15]), np.array([6.0, -2.0, 1.0])
    state = told(ae.task("ModelSelection-v0", outliers=0.2), sources, readings)
    y, joint = np.linspace(-80, 80, 8001)[:, None], np.zeros((2, 8001, 21))
    for model, wild in itertools.product((0, 1), itertools.product((0, 1), repeat=3)):
        covariance = DEFAULT[model].covariance
        seen = covariance[np.ix_(sources, sources)] + np.diag(np.where(wild, 100, 1))
        weight = stats.multivariate_normal(cov=seen).pdf(readings) * 0.25 ** sum(wild)
        slopes = np.linalg.solve(seen, covariance[sources])
        variance = np.diag(covariance) - (slopes * covariance[sources]).sum(axis=0)
        for share, noise in (0.8, 1), (0.2, 100):
            joint[model] += (
                weight * share * stats.norm.pdf(y, readings @ slopes, (variance + noise) ** 0.5)
            )
    joint /= joint.sum(axis=(0, 1))
    gain = joint.max(axis=0).sum(axis=0) - joint.sum(axis=1).max(axis=0)
    np.testing.assert_allclose(state.gain[0], gain, atol=2e-5, rtol=2e-3)


def test_a_nonlinear_model_with_two_peaks_has_their_quantiles_and_gain():
    wave = ae.NonlinearModel(lambda x, a: 6 * np.tanh(8 * a) + x, stats.norm())
    flat = ae.LinearModel(lambda x: [1], sd=1)
    state = ae.Experiment(ae.ModelSelection([flat, wave], X[:2], noise=0.5, c=1)).state
    even = stats.norm.ppf((np.arange(4000) + 0.5) / 4000)
    fields = np.array([even, 6 * np.tanh(8 * even) - 1])
    levels = [0.05, 0.15, 0.5, 0.85, 0.95]
    np.testing.assert_allclose(state.quantile(levels)[0, 0], np.quantile(fields, levels), atol=0.1)
    density = stats.norm.pdf(np.linspace(-10, 10, 401)[:, None, None], fields, 0.5).mean(axis=2)
    assert state.gain[0, 0] == pytest.approx(0.05 * density.max(axis=1).sum() / 2 - 0.5, rel=0.02)


@pytest.mark.parametrize(("models", "outliers"), [(2, 0), (3, 0), (2, 0.05)])
@pytest.mark.parametrize("count", [0, 3, 12])
def test_gain_and_divergence_match_integrals_over_the_reading(models, outliers, count):
    candidates = [LINE, EXPONENTIALS, ae.GaussianProcess(sd=1, length=0.5)][:models]
    problem = ae.ModelSelection(candidates, X, noise=0.8, c=1, outliers=outliers)
    state, y = told(problem, *sample(count, count)), np.linspace(-70, 70, 14_001)[:, None, None]
    chance, mean, variance = (
        state.model_probability[0],
        state.model_mean[0],
        state.model_variance[0],
    )
    sound, wild = (stats.norm.logpdf(y, mean, np.sqrt(variance + sd**2)) for sd in (0.8, 8))
    joint = chance[:, None] * ((1 - outliers) * np.exp(sound) + outliers * np.exp(wild))
    gain = 0.01 * joint.max(axis=1).sum(axis=0) - chance.max()
    if not (outliers and count):  # else a model predicts more than one normal
        np.testing.assert_allclose(state.gain[0], gain, atol=5e-5 if outliers else 2e-6)
    apart = 0.01 * (np.exp(sound)[:, :, None] * (sound[:, :, None] - sound[:, None])).sum(axis=0)
    expected = np.einsum("i,j,ijk->k", chance, chance, apart)
    np.testing.assert_allclose(state.divergence[0], expected, atol=1e-6)


def test_the_observation_shows_what_its_names_say():
    env = gym.make("ActiveEnv/ModelSelection-v0").unwrapped
    short = gym.make("ActiveEnv/ModelSelection-v0", observation="moments")
    env.reset(seed=3), short.reset(seed=3)
    for action in (0, 10, 20, 10, 4):
        observation, moments = env.step(action)[0], short.step(action)[0]
    np.testing.assert_array_equal(observation[: len(moments)], moments)
    state, blocks = env.state, observation[5:].reshape(21, 6).T
    order = np.argsort(-state.model_probability[0])
    mean, variance = state.model_mean[0, order], state.model_variance[0, order]
    per_price = state.divergence[0] / state.model_probability.prod() / state.prices[0]
    expected = [
        1 + np.log(per_price + 1e-4) / 2,
        2 * (mean[0] - mean[1]) / np.sqrt(2 + variance.sum(axis=0)),
        *np.log(variance + 1e-3) / 2,
        np.log(1 + 0.5 * (X - X[4]) ** 2),
        np.log1p(state.counts[0]) / 2,
    ]
    np.testing.assert_allclose(blocks, expected, atol=1e-5)
    np.testing.assert_allclose(observation[:2], state.model_probability[0], atol=1e-6)


def test_identical_candidates_keep_their_prior():
    twins = [ae.LinearModel(lambda x: [1, x], sd=3)] * 2
    problem = ae.ModelSelection(twins, X, noise=1, c=100, model_prior=[0.7, 0.3])
    state = told(problem, *sample(0, 50))
    np.testing.assert_allclose(state.model_probability, [[0.7, 0.3]], atol=1e-12)
    assert state.gain.max() == state.divergence.max() == 0
    result = ae.evaluate(problem, agents.Myopic(), 4000)["Myopic"]
    assert result.n_samples.max() == 0
    assert result.loss.mean() == pytest.approx(0.3, abs=0.025)


def test_collinear_terms_are_the_same_as_their_sum():
    collinear = ae.LinearModel(lambda x: [1, x, 2 * x, 0 * x], sd=[3, 5**0.5, 1, 9])
    problem, readings = ae.ModelSelection([collinear, EXPONENTIALS], X, noise=1, c=1), sample(1, 20)
    state = told(problem, *readings)
    assert_posterior(state, posterior(DEFAULT, *readings), 1e-9)
    np.testing.assert_allclose(state.model_fit, told(TASK, *readings).model_fit, atol=1e-9)


def test_a_precise_sensor_at_one_location_keeps_its_variance():
    wide = ae.LinearModel(lambda x: [1, x], sd=[239, 0.00055])
    problem = ae.ModelSelection([wide, EXPONENTIALS], X, noise=1e-7, c=1, budget=1000)
    state = told(problem, [3] * 1000, [2.5] * 1000)
    np.testing.assert_allclose(state.model_variance[0, :, 3], 1e-17, rtol=1e-4)
    assert (state.model_variance > 0).all()
    densities = stats.norm.pdf(2.5, scale=[239, np.sqrt(DEFAULT[1].covariance[3, 3])])
    np.testing.assert_allclose(state.model_probability[0], densities / densities.sum(), rtol=1e-4)


@pytest.mark.parametrize("outliers", [0, 0.05])
def test_a_reading_far_outside_every_prior_leaves_finite_values(outliers):
    state = told(ae.task("ModelSelection-v0", outliers=outliers), [0, 5, 9], [1e30, 0, -1e99])
    assert state.model_probability.sum() == pytest.approx(1)
    assert np.abs(state.observation).max() <= 10
    assert np.isfinite(state.gain).all()
    assert state.none_fits()[0]


def test_the_field_drifts_while_a_used_up_location_is_chosen_again():
    problem = ae.ModelSelection([LINE, EXPONENTIALS], X, noise=1, c=1, once=True, drift=0.19)
    env = gym.make("ActiveEnv/Custom-v0", problem=problem).unwrapped
    env.reset(seed=0), env.step(4)
    before = env.state
    env.step(4)
    np.testing.assert_allclose(env.state.mean, 0.9 * before.mean)
    np.testing.assert_allclose(env.state.model_probability, before.model_probability)
