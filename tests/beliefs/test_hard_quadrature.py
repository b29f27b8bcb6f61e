"""Quadrature on models that are made to fool it, against grids and closed forms."""

import runpy
import tracemalloc
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from reference import assert_matches_grid, assert_posterior, simulate, told
from scipy import special, stats

import active_env as ae
from active_env.beliefs.quadrature import tiles

HARD = runpy.run_path(str(Path(__file__).parents[2] / "benchmarks" / "hard_models.py"))
UNIT_GRID = (np.arange(4000) + 0.5) / 4000


def line(place, width, floor=2, height=50, traceable=True):
    def rate(theta):
        parts = np.atleast_2d(np.asarray(theta)) if not traceable else theta
        squares = sum((parts[k] - x) ** 2 for k, x in enumerate(place))
        return floor + height * np.exp(-squares / (2 * width**2))

    return rate


def counted(parts, *rates):
    sources = [ae.Source(stats.poisson, mu=rate) for rate in rates]
    return ae.Problem([stats.uniform(0, 100)] * parts, sources, c=1)


def around(place, width, points):
    """Edges over all of [0, 100] that are fine near a place."""
    near = np.clip(place + width * np.linspace(-7, 7, points), 0, 100)
    return np.union1d(np.linspace(0, 100, 51), near)


@pytest.mark.parametrize("name", ["narrow_line", "fringes", "outliers", "bright_spot", "hyperbola"])
def test_hard_models(name):
    model = HARD["MODELS"][name]()
    played = HARD["play"](model, 8, seed=1)
    exact = model.exact(played.readings, 0.3)
    assert HARD["is_accurate"](*HARD["errors"]((played.mean, played.variance), exact))


def test_ranks_of_the_truth_are_uniform_among_many_peaks():
    assert HARD["rank_p_value"](HARD["play"](HARD["fringes"](), 150).ranks) > 0.01


@given(st.floats(0, 100), st.floats(-3, 0), st.booleans(), st.sampled_from([(45, 51, 48), (9,)]))
@example(37.31, -1, True, (45, 51, 48))
@example(61.803, -7, True, (45, 51, 48))
def test_a_narrow_line_anywhere(place, log_width, traceable, counts):
    problem = counted(1, line([place], 10**log_width, traceable=traceable))
    assert_matches_grid(problem, [(0, n) for n in counts], around(place, 10**log_width, 2000))


@given(st.tuples(st.floats(0, 100), st.floats(0, 100)), st.floats(-1, 0.3), st.booleans())
@example((30, 70), 0, True)
@example((12.345, 81.7), -3, True)
@settings(max_examples=4)
def test_a_bright_spot_anywhere(place, log_width, traceable):
    problem = counted(2, line(place, 10**log_width, traceable=traceable))
    edges = [around(x, 10**log_width, 300) for x in place]
    assert_matches_grid(problem, [(0, 45), (0, 51), (0, 48)], *edges)


@pytest.mark.parametrize("traceable", [True, False])
def test_a_faint_line_on_a_steep_background(traceable):
    faint = line([40.123], 0.001, floor=0, height=0.05, traceable=traceable)
    sensor = ae.Source(stats.norm, loc=lambda theta: theta[0] + faint(theta), scale=0.002)
    problem = ae.Problem([stats.uniform(0, 100)], [sensor], c=1)
    assert_matches_grid(problem, [(0, 40.172), (0, 40.174)], around(40.15, 0.01, 20_000))


def test_a_narrow_line_in_gains_and_in_the_optimum():
    """The prior lies mostly off the line, and a few clicks say that θ is on it."""
    click = line([87.31], 0.05, floor=0.001, height=0.9)
    problem = ae.Problem([stats.uniform(0, 100)], [ae.Source(stats.bernoulli, p=click)], c=1)
    theta = (np.arange(200_000) + 0.5) / 2000
    chance = click([theta])

    def explained(*likelihoods):
        return sum(np.mean(one * (theta - 50)) ** 2 / one.mean() for one in likelihoods)

    state, gain = told(problem, []).state, explained(chance, 1 - chance)
    assert state.gain[0, 0] == pytest.approx(gain, rel=0.01)
    entropies = [stats.bernoulli.entropy(p) for p in (chance.mean(), chance)]
    assert state.information_gain[0, 0] == pytest.approx(entropies[0] - entropies[1].mean(), 0.01)
    optimum = ae.solve(problem.replace(c=100, budget=1)).value
    assert 100 * (100**2 / 12) - optimum == pytest.approx(100 * gain - 1, rel=0.001)


@pytest.mark.parametrize(("shots", "turns"), [(20, 7), (100, 7), (1000, 7), (300, 45), (1, 400)])
def test_gain_of_a_precise_source_that_several_values_explain(shots, turns):
    def fringe(theta):
        return 0.5 + 0.49 * np.cos(turns * theta)

    coarse = ae.Source(stats.norm, loc=lambda theta: theta, scale=0.4)
    sources = [coarse, ae.Source(stats.binom, n=shots, p=fringe)]
    run = ae.Experiment(ae.Problem(stats.uniform(0, 1), sources, c=100), ae.agents.Myopic())
    table = stats.binom.pmf(np.arange(shots + 1)[:, None], shots, fringe(UNIT_GRID))
    exact = ((table @ (UNIT_GRID - 0.5)) ** 2 / table.sum(axis=1)).sum() / len(UNIT_GRID)
    assert run.state.gain[0, 1] == pytest.approx(exact, rel=0.05, abs=1e-3 * run.cost)
    assert run.ask() == 0
    envs = gym.make_vec("ActiveEnv/Custom-v0", 3, problem=run.problem)
    envs.reset(seed=0)
    np.testing.assert_allclose(envs.unwrapped.state.gain, run.state.gain.repeat(3, axis=0))


def test_gain_of_a_circular_reading():
    compass = ae.Source(stats.vonmises, loc=lambda angle: angle, kappa=4)
    run = told(ae.Problem(stats.uniform(-np.pi, 2 * np.pi), [compass], c=1), [])
    angles = (UNIT_GRID[2::5] - 0.5) * 2 * np.pi
    table = stats.vonmises.pdf(angles[:, None], 4, angles)
    exact = np.mean((table @ angles / table.sum(axis=1)) ** 2)
    assert run.state.gain[0, 0] == pytest.approx(exact, rel=0.02)


def test_many_fringes_keep_to_the_room_for_tables_and_to_their_results(monkeypatch):
    waits = np.geomspace(0.5, 3000, 100)

    def play():
        sources = [
            ae.Source(stats.bernoulli, p=lambda t, wait=wait: np.sin(t * wait / 2) ** 2)
            for wait in waits
        ]
        problem = ae.Problem(stats.uniform(0, 1), sources, c=1e12, budget=12)
        envs = gym.make_vec("ActiveEnv/Custom-v0", 4, problem=problem, observation="moments")
        envs.reset(seed=0)
        tracemalloc.start()
        for actions in np.random.default_rng(0).integers(60, 100, (12, 4)):
            envs.step(actions)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return envs.unwrapped.state, peak

    roomy, usual_peak = play()
    monkeypatch.setattr(tiles, "_TABLE_BYTES", 2**18)
    tight, peak = play()
    np.testing.assert_array_equal([tight.mean, tight.sd], [roomy.mean, roomy.sd])
    assert peak < usual_peak / 2
    problem, history = tight.problem, tight.history[0]
    assert_matches_grid(problem, history, np.linspace(0, 1, 100_001))


def test_a_dormant_region_wakes():
    sources = [ae.Source(stats.norm, loc=lambda t, k=k: np.sinh(t[k]), scale=0.3) for k in (0, 1)]
    problem = ae.Problem([stats.norm()] * 2, sources, c=1, budget=200)
    edges = [np.linspace(-4, 4, 500)] * 2
    history = [(0, 3.0), (1, 3.0)] * 10
    assert told(problem, history)._engine.belief.mesh.n_dormant[0] > 0
    for later in ([(0, -40.0)], [(0, -2.0), (1, -1.0)] * 30):
        assert_matches_grid(problem, history + later, *edges)


def test_dormant_tiles_change_no_posterior():
    problem, rng = ae.task("SourceLocation"), np.random.default_rng(3)
    run, awake = ae.Experiment(problem), ae.Experiment(problem)
    for source, reading in simulate(problem, [1.1, -0.4], rng.integers(49, size=40).tolist(), rng):
        awake._engine.belief.mesh.slots.ceiling[:] = np.inf
        run.tell(source, reading)
        awake.tell(source, reading)
        assert_posterior(run, awake.estimate, awake.sd**2, 1e-3)
    assert run._engine.belief.mesh.n_dormant[0] > 0 == awake._engine.belief.mesh.n_dormant[0]


def test_episodes_of_one_problem_leave_its_shared_tiles_alone():
    problem = ae.task("DoseResponse").replace(c=123)
    history = simulate(problem, problem.prior.mean, [3, 8] * 15, np.random.default_rng(0))
    first, second = told(problem, history), told(problem, history)
    np.testing.assert_array_equal(first.state.covariance, second.state.covariance)
    assert_posterior(told(problem, []), problem.prior.mean, problem.prior.sd**2)


def test_a_source_that_is_invalid_in_a_small_region_is_named_among_its_like():
    def mean(hole):
        return lambda theta: np.where(abs(theta - 0.3) < hole, np.nan, theta + theta**3)

    sources = [ae.Source(stats.norm, loc=mean(h), scale=1e-6, name=f"h{h}") for h in (0, 1e-5)]
    with pytest.raises(ValueError, match=r"h1e-05.* is no valid norm"):
        told(ae.Problem(stats.norm(), sources, c=1), [(0, 0.327)])


def test_readings_that_no_theta_explains_are_refused_with_a_remedy():
    window = ae.Source(stats.uniform, loc=lambda theta: theta, scale=1)
    run = told(ae.Problem(stats.norm(), [window], c=1), [(0, 0.2)])
    with pytest.raises(ValueError, match=r"no θ explains.*widen the noise"):
        run.tell(0, 1.7)
    assert_posterior(run, *stats.truncnorm.stats(-0.8, 0.2))


def test_a_posterior_finer_than_floating_point_is_refused_with_a_remedy():
    sensor = ae.Source(stats.norm, loc=special.expit, scale=1e-18)
    with pytest.raises(ValueError, match=r"narrower than floating point.*real noise"):
        told(ae.Problem(stats.norm(), [sensor], c=1), [(0, 0.7)])
