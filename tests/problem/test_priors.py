import copy
import pickle

import numpy as np
import pytest
from scipy import integrate, special, stats

import active_env as ae
from active_env.problem.priors import as_prior

HISTOGRAM = stats.rv_histogram(([3, 0, 1], [0, 1, 2, 3]), density=False)
PEAKS = stats.Mixture([stats.Normal(mu=-1, sigma=0.2), stats.Normal(mu=2)], weights=[0.3, 0.7])
# Each with its density from the older families.
NEWER = {
    "normal": (stats.Normal(mu=1, sigma=2), stats.norm(1, 2).pdf),
    "uniform": (stats.Uniform(a=-1, b=3), stats.uniform(-1, 4).pdf),
    "mixture": (PEAKS, lambda t: 0.3 * stats.norm.pdf(t, -1, 0.2) + 0.7 * stats.norm.pdf(t, 2)),
    "truncated": (
        stats.truncate(stats.Normal(mu=1, sigma=2), 0),
        stats.truncnorm(-0.5, 99, 1, 2).pdf,
    ),
    "made": (stats.make_distribution(stats.gamma)(a=3), stats.gamma(3).pdf),
    "transformed": (
        stats.exp(0.5 * stats.Normal(mu=1, sigma=1)),
        stats.lognorm(0.5, 0, np.exp(0.5)).pdf,
    ),
    "histogram": (HISTOGRAM, lambda t: 0.75 * (abs(t - 0.5) < 0.5) + 0.25 * (abs(t - 2.5) < 0.5)),
}
NOISY = ae.Source(stats.norm, loc=lambda theta: theta, scale=0.8)
SUM = ae.Source(stats.norm, loc=lambda theta: theta.sum(axis=0), scale=0.8)


def told(problem, *readings):
    run = ae.Experiment(pickle.loads(pickle.dumps(problem)))
    for reading in readings:
        run.tell(0, reading)
    return run


def assert_cost_is_loss(problem, episodes):
    (result,) = ae.evaluate(problem, ae.agents.Myopic(), episodes=episodes, regret=False).values()
    difference = result.posterior_cost - result.loss
    assert abs(difference.mean()) < 4 * stats.sem(difference)


@pytest.mark.parametrize("name", NEWER)
def test_newer_distributions_and_histograms_match_a_grid(name):
    prior, density = NEWER[name]
    run, theta = told(ae.Problem(prior, NOISY, c=1), 1.4), np.arange(-8, 12, 1e-3) + 5e-4
    mass = density(theta) * stats.norm.pdf(1.4, theta, 0.8)
    assert run.estimate == pytest.approx(np.average(theta, weights=mass), abs=3e-3)
    assert run.sd**2 == pytest.approx(np.cov(theta, aweights=mass, ddof=0), rel=5e-3)
    draws = copy.deepcopy(run.problem).prior.sample(np.array([[0.3]]))
    assert density(theta[theta < draws[0, 0]]).sum() * 1e-3 == pytest.approx(0.3, abs=1e-3)


def test_a_list_of_all_kinds_matches_importance_sampling():
    rng = np.random.default_rng(0)
    parts = [PEAKS, HISTOGRAM, ae.Samples(rng.gamma(3, size=100_000))]
    run = told(ae.Problem(parts, SUM, c=1), 3.0)
    draws = [PEAKS.sample(200_000, rng=rng), HISTOGRAM.rvs(size=200_000, random_state=rng)]
    theta = np.array([*draws, rng.gamma(3, size=200_000)])
    weights = stats.norm.pdf(3, theta.sum(axis=0), 0.8)
    assert run.estimate == pytest.approx(np.average(theta, 1, weights), abs=0.1)
    assert run.sd**2 == pytest.approx(np.diag(np.cov(theta, aweights=weights)), rel=0.1)


def test_digests_tell_priors_apart_and_repeat():
    def digests():
        made = [stats.make_distribution(family)(c=3) for family in (stats.fisk, stats.weibull_min)]
        others = [stats.Normal(mu=1), stats.Normal(mu=2), [stats.Normal(mu=2)], PEAKS, HISTOGRAM]
        draws = ae.Samples(np.arange(20.0)), ae.Samples(np.arange(21.0))
        return [as_prior(p).digest for p in (*made, *others, *draws, [draws[0]], [draws[1]])]

    assert len(set(digests())) == 11
    assert digests()[2:] == digests()[2:]


def test_groups_marginals_and_a_normalised_density():
    covariance = np.array([[2, 0, 1.0], [0, 3, 0], [1, 0, 4]])
    joint = stats.multivariate_normal([1, 2, 3], covariance)
    prior = as_prior(joint)
    theta = prior.probes[:, :9]
    assert prior.groups == ((0, 2), (1,))
    by_group = [prior.marginal(group).log_density(theta[list(group)]) for group in prior.groups]
    assert sum(by_group) == pytest.approx(joint.logpdf(theta.T))
    assert prior.log_density(theta) == pytest.approx(joint.logpdf(theta.T))
    many = as_prior([stats.uniform()] * 64)
    assert many.probes.min(axis=1).max() < 1e-10 and len(many.groups) == 64


def banana(rng, count):
    first = rng.normal(size=count)
    return np.column_stack([first, first**2 + 0.1 * rng.normal(size=count)])


DRAWS = {
    "few": lambda rng: rng.normal(size=200),
    "u-shaped": lambda rng: rng.beta(0.3, 0.3, 5000),
    "heavy": lambda rng: rng.lognormal(0, 2, 100_000),
    "twelve peaks": lambda rng: rng.integers(12, size=50_000) + 0.05 * rng.normal(size=50_000),
    "far off": lambda rng: 1e6 + 1e-3 * rng.normal(size=3000),
    "banana": lambda rng: banana(rng, 30_000),
}


@pytest.mark.parametrize("name", DRAWS)
def test_samples_keep_the_draws_moments_shape_and_range(name):
    rng = np.random.default_rng(0)
    prior = ae.Samples(draws := DRAWS[name](rng))
    draws = np.atleast_2d(draws.T)
    sd, covariance = draws.std(axis=1), np.cov(draws, ddof=0)
    assert abs((prior.mean - draws.mean(axis=1)) / sd).max() < 1e-4
    assert abs((prior.covariance - covariance) / np.outer(sd, sd)).max() < 1e-3
    levels = stats.qmc.Sobol(prior.size, seed=0).random(2**18).T
    new = prior.sample(levels)
    assert abs((np.cov(new) - covariance) / np.outer(sd, sd)).max() < 0.03
    for own, given, probes in zip(new, draws, prior.probes, strict=True):
        assert stats.ks_2samp(own, given).statistic < 0.02 + 1 / np.sqrt(len(given))
        assert given.min() < probes.min() and probes.max() < given.max()


def test_the_density_of_samples_is_normalised_and_follows_a_curved_ridge():
    rng = np.random.default_rng(0)
    prior = ae.Samples(banana(rng, 30_000))
    grid = np.array(np.meshgrid(np.arange(-5, 5, 0.02), np.arange(-1, 26, 0.02))).reshape(2, -1)
    mass = np.exp(prior.log_density(grid)) * 0.02**2
    assert mass.sum() == pytest.approx(1, abs=1e-3)
    assert np.cov(grid, aweights=mass, ddof=0) == pytest.approx(prior.covariance, abs=0.04)
    x, y = fresh = banana(rng, 2000).T
    exact = stats.norm.logpdf(x) + stats.norm.logpdf(y, x**2, 0.1)
    assert np.median(exact - prior.log_density(fresh)) < 0.1


def test_rounded_draws_give_no_spikes():
    prior = ae.Samples(np.round(np.random.default_rng(0).normal(40, 4, 20_000)))
    theta = np.linspace(33, 47, 200)
    assert np.exp(prior.log_density(theta[None])) == pytest.approx(
        stats.norm.pdf(theta, 40, 4), rel=0.1
    )


def test_samples_of_a_chance_give_the_conjugate_posterior_and_optimum():
    exact = stats.beta(2, 5, scale=30)
    coin = ae.Source(stats.bernoulli, p=lambda theta: theta / 30)
    draws = exact.rvs(200_000, random_state=0)
    problem, twin = (ae.Problem(p, coin, c=5, budget=20) for p in (ae.Samples(draws), exact))
    run, posterior = told(problem, 1, 1, 0, 1), stats.beta(5, 6, scale=30)
    assert (run.estimate, run.sd) == pytest.approx((posterior.mean(), posterior.std()), rel=0.01)
    assert ae.solve(problem).value == pytest.approx(ae.solve(twin).value, rel=0.01)
    assert_cost_is_loss(problem, 1000)


def test_strong_evidence_leads_beyond_the_draws():
    prior = ae.Samples(np.random.default_rng(0).normal(size=1000))
    run = told(ae.Problem(prior, NOISY, c=1), *[7.0] * 16)
    assert (run.estimate, run.sd) == pytest.approx((7, 0.2), rel=0.01)


@pytest.mark.parametrize("size", [2, 3])
def test_correlated_samples_give_the_normal_posterior(size):
    covariance = 0.2 * np.eye(size) + 0.8 * np.outer(*[[1, -1, 1][:size]] * 2)
    draws = np.random.default_rng(0).multivariate_normal(np.zeros(size), covariance, 50_000)
    run = told(ae.Problem(ae.Samples(draws), SUM, c=1), 1.0, 0.4)
    posterior = np.linalg.inv(np.linalg.inv(covariance) + 2 / 0.64)
    assert run.estimate == pytest.approx(posterior.sum(axis=1) * 1.4 / 0.64, abs=0.06)
    assert run.state.covariance[0] == pytest.approx(posterior, abs=0.07)


@pytest.mark.parametrize(
    ("draws", "cause"),
    [
        ([], "0 different values"),
        ([0, 1, 2] * 50, "use Discrete"),
        ([*range(20), np.nan], "row 20 is nan"),
        (np.ones((2, 100)), "one row for each"),
        (np.outer(range(30), [1, 2]), "singular"),
        (["a"], "array of numbers"),
    ],
)
def test_wrong_draws_are_refused_with_the_cause(draws, cause):
    with pytest.raises((TypeError, ValueError), match=cause):
        ae.Samples(draws)


def test_a_nuisance_part_needs_no_variance():
    source = ae.Source(stats.norm, loc=lambda t: t[0], scale=lambda t: t[1])
    problem = ae.Problem([stats.norm(), stats.halfcauchy()], source, c=30, budget=8, weights=[1, 0])
    readings = np.array([0.9, 1.7])

    def moment(power):
        def given_sd(sd):
            variance = 1 / (1 + 2 / sd**2)
            mean = variance * readings.sum() / sd**2
            evidence = (
                np.exp(-((readings**2).sum() / sd**2 - mean**2 / variance) / 2) * variance**0.5
            )
            return [1, mean, mean**2 + variance][power] * evidence / sd**2 / (1 + sd**2)

        return integrate.quad(given_sd, 0, np.inf)[0]

    run, mean = told(problem, *readings), moment(1) / moment(0)
    assert run.estimate[0] == pytest.approx(mean, rel=2e-3)
    assert run.cost == pytest.approx(moment(2) / moment(0) - mean**2, rel=5e-3)
    assert_cost_is_loss(problem, 200)


@pytest.mark.parametrize("others", [0, 1])
def test_a_heavy_tail_that_readings_never_tame_leaves_all_finite(others):
    source = ae.Source(stats.bernoulli, p=lambda t: special.expit(t[:-1].sum(0) + np.tanh(t[-1])))
    parts, weights = [*[stats.norm()] * (1 + others), stats.cauchy()], [1] * (1 + others) + [0]
    run = told(ae.Problem(parts, source, c=30, weights=weights), 1, 1, 1)
    theta = np.array([part.rvs(400_000, random_state=k) for k, part in enumerate(parts)])
    mass = source.arguments["p"](theta) ** 3
    exact = np.trace(np.atleast_2d(np.cov(theta[:-1], aweights=mass)))
    assert run.cost == pytest.approx(exact, rel=0.05 if others else 0.01)
    assert all(np.isfinite(x).all() for x in (run.state.observation, run.state.gain))


def test_a_heavy_tail_is_refused_where_the_aim_needs_its_variance():
    newer = stats.make_distribution(stats.t)(df=2)
    for prior in (stats.cauchy(), stats.t(2), stats.pareto(1.5), newer, stats.abs(newer)):
        with pytest.raises(ValueError, match="no finite variance"):
            ae.Problem(prior, NOISY, c=1)
    with pytest.raises(ValueError, match="no finite variance"):
        ae.Problem(stats.cauchy(), NOISY, c=1, aim=ae.Variance(of=np.abs))
    run = told(ae.Problem(stats.cauchy(), NOISY, c=1, aim=ae.Variance(of=np.arctan)))
    assert run.cost == pytest.approx(np.pi**2 / 12, rel=1e-3)
