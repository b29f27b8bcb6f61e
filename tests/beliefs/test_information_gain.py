"""`state.information_gain` on every belief and family, against sums on fine grids."""

import numpy as np
import pytest
import selection_reference
from reference import frozen, grid_posterior, simulate, told
from scipy import special, stats

import active_env as ae


def by_grid(source, theta, mass, readings):
    """The information in the reading, rounded to the cells between these readings."""
    below = frozen(source, theta).cdf(readings[:, None])
    chances = np.diff(below, axis=0, prepend=0, append=1).clip(0)
    return special.entr(chances @ mass).sum() - special.entr(chances).sum(axis=0) @ mass


def gain(prior, source):
    return told(ae.Problem(prior, [source], c=1), []).state.information_gain[0, 0]


def bent(theta):
    return np.where(np.max(np.atleast_2d(theta), axis=0) > 200, 0, np.atleast_2d(theta).sum(axis=0))


LINE, POSITIVE, COUNTS = np.linspace(-12, 12, 1201), np.geomspace(1e-6, 1e4, 1201), np.arange(900)
FAMILIES = {
    "weak": (ae.Source(stats.norm, loc=lambda t: np.tanh(t) / 30, scale=1), LINE),
    "folded": (ae.Source(stats.norm, loc=np.square, scale=0.3), LINE + 10),
    "spread": (ae.Source(stats.norm, loc=0, scale=lambda t: np.exp(t / 3)), LINE),
    "both": (ae.Source(stats.norm, loc=np.sin, scale=lambda t: np.exp(t / 3 - 1)), LINE),
    "student": (ae.Source(stats.t, df=3, loc=lambda t: t, scale=0.5), np.sinh(LINE / 2)),
    "laplace": (ae.Source(stats.laplace, loc=lambda t: t, scale=1), LINE),
    "weibull": (ae.Source(stats.weibull_min, c=2, scale=np.exp), POSITIVE),
    "gamma": (ae.Source(stats.gamma, a=3, scale=np.exp), POSITIVE),
    "gumbel": (ae.Source(stats.gumbel_r, loc=lambda t: t, scale=1), LINE),
    "uniform": (ae.Source(stats.uniform, loc=lambda t: t, scale=2), np.linspace(-6, 8, 2801)),
    "poisson": (ae.Source(stats.poisson, mu=lambda t: np.exp(t + 1)), COUNTS),
    "rare": (ae.Source(stats.poisson, mu=lambda t: np.exp(t - 5)), COUNTS),
    "binomial": (ae.Source(stats.binom, n=800, p=special.expit), COUNTS),
}


@pytest.mark.parametrize("name", FAMILIES)
def test_families(name):
    source, readings = FAMILIES[name]
    theta = np.linspace(-6, 6, 1999)
    expected = by_grid(source, theta, special.softmax(-(theta**2) / 2), readings)
    assert gain(stats.norm(), source) == pytest.approx(expected, rel=0.02)


@pytest.mark.parametrize("size", [1, 2, 3])
@pytest.mark.parametrize("noise", [30, 1, 0.1, 1e-6])
def test_precision_is_not_capped_by_the_points(size, noise):
    expected = 0.5 * np.log1p(size / noise**2)
    sources = ae.Source(stats.norm, loc=bent, scale=noise), ae.LinearSource([1] * size, noise)
    found = [gain([stats.norm()] * size, source) for source in sources]
    assert found[0] == pytest.approx(expected, rel=0.02)
    assert found[1] == pytest.approx(expected, rel=1e-12)


@pytest.mark.parametrize("noise", [3, 0.1, 0.003])
def test_a_posterior_of_forty_peaks(noise):
    fringes = ae.Source(stats.norm, loc=lambda t: np.sin(20 * t), scale=0.2)
    direct = ae.Source(stats.norm, loc=lambda t: t, scale=noise)
    problem = ae.Problem(stats.uniform(0, 2 * np.pi), [fringes, direct], c=1)
    _, mass = grid_posterior(problem, [(0, 0.1)], np.arange(0, 6.28319, step := 1e-3))
    blur = stats.norm.pdf(np.arange(-6 * noise, 6 * noise, step), scale=noise) * step
    expected = special.entr(np.convolve(mass, blur)).sum() - special.entr(blur).sum()
    assert told(problem, [(0, 0.1)]).state.information_gain[0, 1] == pytest.approx(expected, 0.02)


@pytest.mark.parametrize("task", ["Ramsey", "DoseResponse", "ExpErlang"])
def test_tasks_in_mid_episode(task):
    problem, rng = ae.task(task), np.random.default_rng(0)
    truth = problem.prior.shown(problem.prior.median[:, None])[..., 0]
    history = simulate(problem, truth, rng.integers(problem.stop, size=6), rng)
    count = 2000 if problem.prior.size == 1 else 200
    edges = [np.linspace(*box, count) for box in problem.prior.central_box(1e-8)]
    theta, mass = grid_posterior(problem, history, *edges)
    readings = POSITIVE if task == "ExpErlang" else np.arange(2)
    expected = [by_grid(s, problem.prior.shown(theta), mass, readings) for s in problem.sources]
    np.testing.assert_allclose(told(problem, history).state.information_gain[0], expected, 2e-3)


def test_a_step_inside_a_tile():
    steps = [
        ae.Source(stats.bernoulli, p=lambda t, x=x: 1.0 * (t > x)) for x in np.arange(-9, 9) / 7
    ]
    state = told(ae.Problem(stats.norm(), steps, c=1), []).state
    expected = stats.bernoulli(special.ndtr(np.arange(-9, 9) / 7)).entropy()
    np.testing.assert_allclose(state.information_gain[0], expected, atol=2e-3)


@pytest.mark.parametrize("count", [2, 30, 1000])
@pytest.mark.parametrize("noise", [1, 0.02, 1e-7])
def test_a_discrete_prior_holds_no_more_than_its_entropy(count, noise):
    theta, mass = np.linspace(0, 1, count), special.softmax(np.linspace(0, 3, count))
    source = ae.Source(stats.norm, loc=lambda t: t, scale=noise)
    readings = np.append(np.linspace(-5 * noise, 1 + 5 * noise, 1000), theta + 1e-4)
    expected = by_grid(source, theta, mass, np.sort(readings))
    assert gain(ae.Discrete(theta, mass), source) == pytest.approx(expected, rel=0.02)


def test_arms_apart_from_each_other_and_a_used_up_source():
    arms = [ae.Source(stats.bernoulli, p=lambda t, k=k: t[k], once=k == 2) for k in range(3)]
    priors, history = [stats.beta(2, 3)] * 3, [(0, 1), (0, 1), (2, 0)]
    theta = np.linspace(0, 1, 20_001)
    masses = (stats.beta(a, 3).pdf(theta) / 20_000 for a in (4, 2))
    expected = [by_grid(arms[0], theta[None], mass, np.arange(2)) for mass in masses]
    for third in (priors[2], stats.triang(0.5)):  # in closed form, and by groups
        state = told(ae.Problem([*priors[:2], third], arms, c=1), history).state
        np.testing.assert_allclose(state.information_gain[0], [*expected, 0], rtol=1e-4)


@pytest.mark.parametrize("outliers", [0, 0.1])
def test_in_model_selection_it_is_about_the_field(outliers):
    models = [
        ae.LinearModel(lambda x: [1, x], sd=1),
        ae.NonlinearModel(np.power, stats.uniform(0, 3)),
    ]
    problem = ae.ModelSelection(models, [0.5, 1, 2], noise=0.2, c=1, outliers=outliers)
    state = selection_reference.told(problem, [0, 1], [0.4, 1.1])
    readings = np.linspace(-15, 20, 7001)
    noise = stats.norm.pdf(readings[:6001], scale=[[0.2], [2]]).T @ [1 - outliers, outliers]
    for field, found in zip(state.sample(100_000)[0].T, state.information_gain[0], strict=True):
        mass = np.histogram(field, readings)[0] / len(field)
        expected = stats.entropy(np.convolve(mass, noise)) - stats.entropy(noise)
        assert found == pytest.approx(expected, rel=0.03, abs=1e-3)


@pytest.mark.parametrize("limits", [(-np.inf, 0.5), (-0.5, np.inf), (-1, 0.5)])
def test_a_sharp_reading_that_is_often_censored(limits):
    source = ae.Source(stats.norm, loc=lambda theta: theta, scale=0.01, censored=limits)
    state = ae.Experiment(ae.Problem(stats.norm(), [source], c=1)).state
    # With so little noise, θ decides whether a reading is censored.
    ends = stats.norm.cdf([limits[0], -limits[1]])
    inside = stats.norm.expect(stats.norm.logpdf, lb=limits[0], ub=limits[1])
    exact = special.entr(ends).sum() - inside - (1 - ends.sum()) * stats.norm(0, 0.01).entropy()
    assert state.information_gain[0, 0] == pytest.approx(exact, rel=0.02)
