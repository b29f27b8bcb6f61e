"""`state.expect` and `state.sample` on every belief, against closed forms and fine grids."""

import gymnasium as gym
import numpy as np
import pytest
import selection_reference
from reference import grid_posterior, simulate, told
from scipy import special, stats

import active_env as ae


def hidden(function):
    """The same function, in a form that no belief takes for linear."""
    return lambda theta: np.where(np.max(np.atleast_2d(theta), axis=0) > 200, 0, function(theta))


def normal_case(size, exact):
    """A run, and its exact normal posterior."""
    rng = np.random.default_rng(size)
    design = rng.normal(size=(size, size))
    wrap = (lambda function: function) if exact else hidden
    sources = [ae.Source(stats.norm, loc=wrap(lambda t, x=x: x @ t), scale=2) for x in design]
    readings = rng.normal(size=size)
    run = told(ae.Problem([stats.norm(0, 1.5)] * size, sources, c=1), enumerate(readings))
    covariance = np.linalg.inv(np.eye(size) / 1.5**2 + design.T @ design / 4)
    return run, covariance @ design.T @ readings / 4, covariance


@pytest.mark.parametrize(
    ("size", "exact", "jump", "smooth"),
    [
        (1, True, 0.002, 1e-9),
        (2, True, 0.002, 1e-3),
        (4, True, 0.002, 1e-2),
        (8, True, 0.002, 1e-2),
        (1, False, 0.002, 1e-4),
        (2, False, 0.002, 1e-2),
        (3, False, 0.03, 0.15),
    ],
)
def test_normal_posteriors(size, exact, jump, smooth):
    run, mean, covariance = normal_case(size, exact)
    state, draws = run.state, run.state.sample(20_000)[0]
    assert draws.shape == (20_000, size)
    assert len(np.unique(draws[:, 0])) > 19_900
    for direction in (*np.eye(size)[[0, -1]], np.ones(size) / np.sqrt(size)):
        law = stats.norm(direction @ mean, np.sqrt(direction @ covariance @ direction))

        def expect(function, direction=direction):
            return state.expect(lambda theta: function(direction @ theta))[0]

        for level in np.linspace(0.05, 0.95, 7):
            assert expect(law.ppf(level).__lt__) == pytest.approx(1 - level, abs=jump)
        assert expect(np.square) == pytest.approx(law.moment(2), rel=smooth)
        assert expect(np.exp) == pytest.approx(np.exp(law.mean() + law.var() / 2), rel=smooth)
        assert stats.kstest(draws @ direction, law.cdf).statistic < jump + 0.012


def test_a_gamma_posterior_and_a_function_that_lives_in_its_tail():
    state, law = told("ExpErlang", [(1, 0.5)]).state, stats.gamma(3, scale=1 / 2.5)
    assert state.expect(lambda theta: np.exp(2 * theta)) == pytest.approx(5**3, rel=1e-6)
    assert state.expect(np.log) == pytest.approx(special.digamma(3) - np.log(2.5), rel=1e-6)
    assert state.expect(lambda theta: theta > 1) == pytest.approx(law.sf(1), abs=0.002)
    assert stats.kstest(state.sample(20_000).ravel(), law.cdf).pvalue > 1e-3


CUT_OFF = ae.Problem(
    stats.beta(0.5, 0.5), [ae.Source(stats.uniform, loc=lambda theta: theta - 0.4, scale=0.8)], c=1
)


@pytest.mark.parametrize(
    ("problem", "theta", "sources"),
    [(ae.task("Ramsey"), 0.4, [-1, -1, -2, -1, -1, -2]), (CUT_OFF, 0.1, [0, 0])],
)
def test_fringes_and_jumps_in_the_posterior(problem, theta, sources):
    history = simulate(problem, theta, np.mod(sources, problem.stop), np.random.default_rng(0))
    edges = np.linspace(*problem.prior.central_box(1e-9)[0], 200_001)
    (points,), mass = grid_posterior(problem, history, edges)
    state = told(problem, history).state
    for cut in points[mass.cumsum().searchsorted(np.linspace(0.05, 0.95, 19))]:
        assert state.expect(cut.__lt__) == pytest.approx(mass[points > cut].sum(), abs=0.002)

        def is_near(theta, cut=cut):  # narrower than the gaps between the belief's nodes
            return np.abs(theta - cut) < 0.02 * state.sd[0, 0]

        assert state.expect(is_near) == pytest.approx(mass @ is_near(points), abs=0.002)
    below = np.interp(state.sample(20_000).ravel(), edges[1:], mass.cumsum())
    assert stats.kstest(below, "uniform").statistic < 0.014


@pytest.mark.parametrize("options", [{}, {"drift": 0.1}, {"outliers": 0.1}])
def test_in_model_selection_theta_is_the_field(options):
    models = [
        ae.LinearModel(lambda x: [1, x], sd=1),
        ae.GaussianProcess(sd=1, length=1),
        *[ae.NonlinearModel(lambda x, t: t * np.sin(x), stats.expon())] * ("drift" not in options),
    ]
    problem = ae.ModelSelection(models, np.linspace(0, 3, 7), noise=0.5, c=1, **options)
    state = selection_reference.told(problem, np.array([1, 5, 3]), np.array([0.4, 0.7, 1.0]))
    draws, covariance = state.sample(40_000)[0], state.covariance[0]
    np.testing.assert_allclose(draws.mean(axis=0), state.mean[0], atol=0.03 * state.sd.max())
    np.testing.assert_allclose(np.cov(draws.T), covariance, atol=0.08 * covariance.max())
    product = state.expect(lambda field: field[0] * field[6]) - state.mean[0, [0, 6]].prod()
    assert product == pytest.approx(covariance[0, 6], abs=1e-6)
    rises = state.expect(lambda field: field[6] > field[0])
    assert rises == pytest.approx(np.mean(draws[:, 6] > draws[:, 0]), abs=0.01)


@pytest.mark.parametrize("task", ["ExpErlang", "Calibration", "Ramsey", "ModelSelection"])
def test_draws_depend_on_the_episode_and_the_call_alone(task):
    def drawn(batch_size):
        seen = {}

        def agent(state):
            pairs = np.stack([state.sample(3), state.sample(3)], axis=1)
            seen.update(zip(zip(state.episode, state.n_samples, strict=True), pairs, strict=True))
            return np.where(state.n_samples < 2, 0, state.stop)

        ae.evaluate(task, agent, 5, batch_size=batch_size, regret=False)
        return np.array([seen[key] for key in sorted(seen)])

    together = drawn(5)
    np.testing.assert_allclose(together, drawn(2), rtol=1e-9)
    assert len(np.unique(together[..., 0])) == together[..., 0].size


def test_bad_requests_are_refused():
    env = gym.make("ActiveEnv/Calibration-v0").unwrapped
    env.reset(seed=0)
    state = env.state
    with pytest.raises(ValueError, match="number of draws"):
        state.sample(0)
    with pytest.raises(ValueError, match="one number for each θ"):
        state.expect(lambda theta: theta[:, 0])
    env.step(0)
    with pytest.raises(RuntimeError, match="earlier step"):
        state.expect(np.sum)
