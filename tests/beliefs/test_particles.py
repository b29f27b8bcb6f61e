"""Posteriors of three or more unknowns, against answers that are worked out without the library."""

import copy
import functools
import pickle
import runpy
from pathlib import Path
from types import SimpleNamespace

import gymnasium as gym
import numpy as np
import pytest
from reference import frozen, told
from scipy import special, stats

import active_env as ae
from active_env import checks
from active_env.beliefs.particles import sampler
from active_env.beliefs.particles.readings import Library

hard = SimpleNamespace(
    **runpy.run_path(str(Path(__file__).parents[2] / "benchmarks/hard_models.py"))
)
NORMALS = [stats.norm()] * 3


def assert_moments(run, mean, variance):
    np.testing.assert_array_less(abs(run.estimate - mean), 0.15 * np.sqrt(variance))
    np.testing.assert_allclose(run.sd**2, variance, rtol=0.12)


@pytest.mark.parametrize(
    ("name", "episodes", "fineness"),
    [
        ("mirror_peaks", 20, 0.4),
        ("line_on_baseline", 3, 0.5),
        ("clusters", 7, 1),
        ("two_decays", 5, 0.6),
        ("unknown_noise", 5, 1),
        ("banana", 4, 1),
        ("robust_regression", 4, 1),
        ("lost_signs", 4, 1),
        ("funnel", 3, 1),
    ],
)
def test_hard_models(name, episodes, fineness):
    model = hard.MODELS[name]()
    played = hard.play(model, episodes)
    exact = model.exact(played.readings, fineness)
    assert hard.is_accurate(*hard.errors((played.mean, played.variance), exact))


def test_the_truth_has_uniform_ranks_in_its_posterior():
    assert hard.rank_p_value(hard.play(hard.MODELS["power_laws"](), 60).ranks) > 0.01


def test_a_sinusoid_ends_on_the_right_one_of_hundreds_of_peaks():
    model, rng = hard.MODELS["sinusoid"](), np.random.default_rng(0)
    rng.uniform(0, 10, 20)
    for _ in range(7):
        theta = np.array([rng.uniform(0, 20), *rng.normal(size=2)])
        means = [source.arguments["loc"](theta) for source in model.sources]
        readings, order = means + 0.02 * rng.normal(size=20), rng.permutation(20).tolist()
    run = told(model.problem(), [(k, readings[k]) for k in order])
    assert run.estimate[0] == pytest.approx(16.1631, abs=1e-4)
    assert_moments(run, *np.squeeze(model.exact(readings[None], 0.5)))


def test_a_line_that_no_particle_has_met_is_found():
    def level(theta, x):
        return theta[1] * np.exp(-(((theta[0] - x) / 1e-5) ** 2) / 2) + theta[2]

    places = [10, 90, 37.3, 37.30001, 37.29999]
    linear, readings = [stats.norm(5, 1), stats.norm()], np.array([0.1, 0.0, 5.0, 3.4, 2.9])
    model, near = (
        hard.partly_linear([prior], linear, level, 0.1, places, 4000)
        for prior in (stats.uniform(0, 100), stats.uniform(37.2999, 2e-4))
    )
    run = told(model.problem(), list(enumerate(readings)))
    assert_moments(run, *np.squeeze(near.exact(readings[None], 1)))


def linked(prior, noise, function=lambda theta: np.arcsinh(np.sinh(sum(theta)))):
    """The sum of the parts, spelled so that no exact belief takes it."""
    sharp = ae.Source(stats.norm, loc=function, scale=noise)
    return ae.Problem(prior, [sharp, ae.Source(stats.cauchy, loc=sum, scale=1e6)], c=1)


def test_readings_that_no_theta_fits_give_their_exact_posterior_and_information():
    run = told(linked(NORMALS, 0.1), [(0, 1.0), (0, 3.0), (0, 2.0), (0, 14.0)])
    step = 1 / (3 + 0.01 / 4)
    assert_moments(run, np.full(3, 5 * step), np.full(3, 1 - step))
    left = 1 - 3 * step
    information = (left - 1 - np.log(left) + 3 * (5 * step) ** 2) / 2
    belief = run._episodes.belief
    assert belief.information(np.arange(1))[0] == pytest.approx(information, abs=0.15)


def test_a_lapse_under_a_probit_curve_does_not_cut_off_the_posterior():
    def tone(level):
        return ae.Source(stats.bernoulli, p=lambda t: special.ndtr((level - sum(t)) / 2))

    levels, trials = (
        [25, 30, 35, 80],
        [(0, 0), (1, 1), (2, 1), (0, 0), (1, 0), (2, 1)] * 5 + [(3, 0)],
    )
    priors = [stats.norm(50, 20), stats.norm(0, 1e-3), stats.norm(0, 1e-3)]
    run = told(ae.Problem(priors, map(tone, levels), c=1), trials)
    np.testing.assert_allclose([run.estimate[0], run.sd[0]], [35.09, 0.57], atol=0.04)


def test_a_prior_with_a_wide_gap():
    peaks = stats.Mixture([stats.Normal(mu=mu, sigma=0.01) for mu in (0, 30)], weights=[0.9, 0.1])
    run = told(linked([peaks, stats.norm(0, 0.01), stats.norm(0, 0.01)], 0.01), [(0, 30.04)])
    assert_moments(run, np.array([30.01, 0.01, 0.01]), np.full(3, 0.75e-4))


def test_a_prior_of_closely_tied_draws():
    covariance = 0.999 + 0.001 * np.eye(3)
    draws = np.random.default_rng(0).multivariate_normal(np.zeros(3), covariance, 4000)
    problem = linked(ae.Samples(draws), 1.0)
    apart = told(problem, []).state.expect(lambda theta: (theta[0] - theta[1]) ** 2)
    assert apart[0] == pytest.approx(0.002, rel=0.15)
    pull = covariance.sum(axis=0) / (covariance.sum() + 1)
    assert_moments(told(problem, [(0, 1.0)]), pull, 1 - pull * covariance.sum(axis=0))


def test_a_posterior_that_stays_imprecise_is_refused(monkeypatch):
    monkeypatch.setattr(sampler, "_MOST_PARTICLES", 4096)
    for limit in ("_TOLERATED", "_WANTED", "_REFUSED"):
        monkeypatch.setattr(sampler, limit, 0.001)
    with pytest.raises(ValueError, match=r"cannot be trusted.*narrow the prior"):
        told(linked(NORMALS, 1.0), [(0, 4.0)])


def test_a_batch_whose_particles_outgrow_the_memory_is_refused(monkeypatch):
    envs = gym.make_vec("ActiveEnv/Custom-v0", 2, problem=hard.MODELS["sinusoid"]().problem())
    envs.reset(seed=0)
    monkeypatch.setattr(checks, "MAX_GIGABYTES", 2 * 4096 * 80 / 2**30)
    with pytest.raises(ValueError, match="sets of particles"):
        envs.step(np.array([19, 19]))


def test_copies_and_smaller_batches_go_on_alike():
    problem = hard.MODELS["two_decays"]().problem()
    wide, narrow = (gym.make_vec("ActiveEnv/Custom-v0", n, problem=problem) for n in (3, 1))
    for envs in (wide, narrow):
        envs.reset(seed=4)
        envs.step(np.full(envs.num_envs, 3))
    rivals = [wide, narrow, copy.deepcopy(wide), pickle.loads(pickle.dumps(wide))]
    for source in (9, 0, 6):
        first, *others = (envs.step(np.full(envs.num_envs, source))[0][0] for envs in rivals)
        np.testing.assert_array_equal(others, [first] * 3)


def test_a_resumed_run_and_an_undone_reading_leave_the_same_particles(tmp_path):
    problem, readings = linked(NORMALS, 0.05), [(0, 1.0), (0, 1.1), (0, 0.9)]
    run = ae.Experiment(problem, log=tmp_path / "log.jsonl")
    for source, reading in [*readings, (0, 3.0)]:
        run.tell(source, reading)
    run.undo()
    run.close()
    np.testing.assert_array_equal(run.sd, told(problem, readings).sd)
    with ae.Experiment(problem, log=tmp_path / "log.jsonl") as resumed:
        np.testing.assert_array_equal(resumed.sd, run.sd)


def positive(theta):
    return np.exp(theta[0] / 2) + theta[1] ** 2


def chance(theta):
    return special.expit(theta[0] * theta[2])


def hidden(function, theta):
    return np.vectorize(float)(function(theta))


@pytest.mark.parametrize("is_traced", [True, False])
@pytest.mark.parametrize(
    ("family", "functions", "fixed", "readings"),
    [
        (stats.norm, {"loc": chance, "scale": positive}, {}, [0.3, -1, 2]),
        (stats.bernoulli, {"p": chance}, {}, [0, 1, 1]),
        (stats.binom, {"p": chance}, {"n": 7}, [0, 3, 7]),
        (stats.poisson, {"mu": positive}, {}, [0, 4, 4]),
        (stats.nbinom, {"n": positive, "p": chance}, {}, [0, 9]),
        (stats.t, {"df": positive, "loc": chance}, {}, [0.5, 40]),
        (stats.gamma, {"a": positive, "scale": chance}, {}, [0.5, 4]),
        (stats.beta, {"a": positive}, {"b": 2}, [0.1, 0.8]),
        (stats.lognorm, {"s": chance, "scale": positive}, {}, [0.5, 4]),
        (stats.expon, {"loc": chance}, {}, [0.5, 4]),
        (stats.vonmises, {"kappa": positive, "loc": chance}, {}, [-3, 1]),
    ],
)
def test_log_likelihoods_differ_from_scipys_by_a_constant(
    family, functions, fixed, readings, is_traced
):
    if not is_traced:
        functions = {name: functools.partial(hidden, one) for name, one in functions.items()}
    source = ae.Source(family, **functions, **fixed)
    theta = np.random.default_rng(0).normal(size=(3, 256))
    law = frozen(source, theta)
    log_density = law.logpmf if isinstance(family, stats.rv_discrete) else law.logpdf
    expected = sum(map(log_density, readings))
    library = Library(ae.Problem(NORMALS, [source], c=1))
    read = library.of(np.zeros(len(readings), int), readings := np.array(readings, float))
    found, possible = read(theta), np.isfinite(expected)
    assert np.ptp((found - expected)[possible]) < 1e-7
    assert (found[~possible] < -1e20).all()
    best = theta[:, expected.argmax()]
    law = frozen(source, best)
    tails = np.minimum(law.cdf(readings), law.sf(readings - 1e-9))
    misfits = -np.log(np.clip(2 * tails, 1e-300, 1))
    np.testing.assert_allclose(read.misfits(best[:, None]), misfits, atol=1e-6)
