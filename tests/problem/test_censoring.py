import pickle

import numpy as np
import pytest
from scipy import integrate, special, stats

import active_env as ae
from active_env.problem.likelihoods.tails import log_tail

# A prior, a family, its arguments as a function of θ, the limits, and some readings.
CASES = {
    "normal": (stats.norm(), stats.norm, {"loc": lambda t: t, "scale": 0.5}, (0, 1), [0, 1, 0.3]),
    "rare": (stats.norm(), stats.norm, {"loc": lambda t: t, "scale": 0.3}, (-np.inf, -1.5), [-1.5]),
    "lifetime": (stats.gamma(3), stats.expon, {"scale": lambda t: 1 / t}, (0, 0.3), [0.3, 0.1]),
    "student": (stats.norm(), stats.t, {"df": 3, "loc": lambda t: t}, (0.5, np.inf), [0.5, 2]),
    "laplace": (stats.norm(), stats.laplace, {"loc": lambda t: t}, (-1, 0.5), [-1, 0.5, 0]),
    "logistic": (stats.norm(), stats.logistic, {"scale": np.exp}, (-1, 3), [-1, 3, 0.4]),
    "counts": (stats.gamma(4), stats.poisson, {"mu": lambda t: t}, (2, 5), [2, 5, 5, 3]),
    "many": (stats.gamma(9), stats.poisson, {"mu": lambda t: 99 * t}, (0, 800), [800, 790]),
}


def make(name, **options):
    prior, family, arguments, limits, _ = CASES[name]
    source = ae.Source(family, censored=limits, **arguments)
    return ae.Problem(prior, source, **{"c": 100, "budget": 6, **options})


def frozen(name, theta):
    _, family, arguments, _, _ = CASES[name]
    return family(**{k: v(theta) if callable(v) else v for k, v in arguments.items()})


def chances(name, theta):
    """Outcome × θ: the chances of the limits, and of each count or of narrow bins between them."""
    law, (low, high) = frozen(name, theta), CASES[name][3]
    if hasattr(law, "pmf"):
        edges = np.arange(low, high)
    else:
        edges = np.tan(np.linspace(np.arctan(low), np.arctan(high), 600))
    return np.diff(law.cdf(edges[:, None]), axis=0, prepend=0, append=1)


@pytest.mark.parametrize("name", CASES)
def test_posterior_gain_and_fisher_information_match_a_grid(name):
    prior, _, _, (low, high), readings = CASES[name]
    theta = np.linspace(prior.ppf(1e-9), prior.isf(1e-9), 1500)
    law, mass, run = frozen(name, theta), prior.pdf(theta), ae.Experiment(make(name))
    is_count, table = hasattr(law, "pmf"), chances(name, theta)
    for reading in readings:
        offsets = theta - theta @ mass / mass.sum()
        gain = ((table @ (mass * offsets)) ** 2 / np.fmax(table @ mass, 1e-12)).sum() / mass.sum()
        assert run.state.gain[0, 0] == pytest.approx(gain, rel=0.03)
        run.tell(0, reading)
        within = law.pmf(reading) if is_count else law.pdf(reading)
        mass *= {low: law.cdf(low), high: law.sf(high - is_count)}.get(reading, within)
        mean = theta @ mass / mass.sum()
        assert run.estimate == pytest.approx(mean, abs=2e-3 * run.sd)
        assert run.sd**2 == pytest.approx((theta - mean) ** 2 @ mass / mass.sum(), rel=2e-3)
    points = prior.ppf([0.05, 0.3, 0.42])
    slopes = (chances(name, points + 1e-5) - chances(name, points - 1e-5)) / 2e-5
    fisher = (slopes**2 / np.fmax(chances(name, points), 1e-10)).sum(axis=0)
    found = run.problem.fisher.at(points[None], np.ones((3, 1, 1)))[:, 0]
    assert found == pytest.approx(fisher, rel=5e-3)


@pytest.mark.parametrize("name", ["normal", "lifetime", "counts"])
def test_the_cost_is_the_mean_loss(name):
    problem = pickle.loads(pickle.dumps(make(name, c=1e4)))
    assert not problem.likelihoods[0].linear and not problem.likelihoods[0].gamma_of_rate
    (result,) = ae.evaluate(problem, ae.agents.Myopic(), episodes=600).values()
    difference = result.posterior_cost - result.loss
    assert abs(difference.mean()) < 4 * stats.sem(difference)


def test_three_linked_unknowns_match_importance_sampling():
    def mean(theta, x):
        return theta[0] + theta[1] * x + theta[2] * x**2

    source = ae.Source(stats.norm, loc=mean, scale=0.5, censored=(0, 1), design=[-1, 0.5, 1])
    run = ae.Experiment(ae.Problem([stats.norm()] * 3, source, c=10))
    for index, reading in enumerate([0, 0.4, 1]):
        run.tell(index, reading)
    theta = np.random.default_rng(0).normal(size=(3, 400_000))
    first, second, third = (stats.norm(mean(theta, x), 0.5) for x in (-1, 0.5, 1))
    weights = first.cdf(0) * second.pdf(0.4) * third.sf(1)
    assert run.estimate == pytest.approx(np.average(theta, 1, weights), abs=0.05)
    assert run.sd**2 == pytest.approx(np.diag(np.cov(theta, aweights=weights)), rel=0.1)


def test_readings_at_a_limit_that_the_prior_all_but_rules_out():
    source = ae.Source(stats.poisson, mu=lambda t: t, censored=(0, 600))
    run = ae.Experiment(ae.Problem(stats.gamma(40, scale=0.025), source, c=1))
    run.tell(0, 600)
    theta = np.linspace(5, 30, 2000)
    logs = special.logsumexp(stats.poisson.logpmf(np.arange(600, 700)[:, None], theta), axis=0)
    mass = special.softmax(logs + stats.gamma.logpdf(theta, 40, scale=0.025))
    assert run.estimate == pytest.approx(theta @ mass, rel=1e-4)


@pytest.mark.parametrize(
    ("family", "limit", "side", "parameters", "exact"),
    [
        (stats.gamma, 2000, 1, (2, 0, 1), np.log(2001) - 2000),
        (stats.gamma, 1e-9, -1, (50, 0, 1), 50 * np.log(1e-9) - special.gammaln(51)),
        (stats.beta, 0.999, 1, (1, 200, 0, 1), 200 * np.log(1e-3)),
        (stats.lomax, 1e20, 1, (40, 0, 1), -800 * np.log(10)),
        (stats.norm, 1e4, 1, (0, 1), special.log_ndtr(-1e4)),
        (stats.poisson, 1, -1, (5000, 0), np.log(5001) - 5000),
        (stats.nbinom, 100_000, 1, (1, 0.01, 0), 100_000 * np.log(0.99)),
        (stats.binom, 1000, 1, (1000, 0.1, 0), 1000 * np.log(0.1)),
        (stats.uniform, 2, 1, (0, 1), -np.inf),
    ],
)
def test_log_chances_far_in_the_tails(family, limit, side, parameters, exact):
    found = log_tail(family, limit, side, np.array(parameters, float)[:, None])
    assert found == pytest.approx([exact], abs=1e-5)


def test_a_users_family_whose_upper_tail_is_one_minus_its_cdf():
    class Gompertz(stats.rv_continuous):
        def _pdf(self, x):
            return np.exp(x + 1 - np.exp(x))

        def _cdf(self, x):
            return 1 - np.exp(1 - np.exp(x))

    exact = integrate.quad(Gompertz(a=0).pdf, 4, 6, epsabs=0)[0]
    assert log_tail(Gompertz(a=0), 4, 1, np.array([[0.0], [1]])) == pytest.approx(np.log(exact))


def test_limits_enter_the_fingerprint_unless_no_reading_passes_them():
    def fingerprint(limits):
        source = ae.Source(stats.expon, scale=lambda t: 1 / t, censored=limits)
        return ae.Problem(stats.gamma(3), source, c=1).fingerprint

    assert fingerprint(None) == fingerprint((0, np.inf))
    assert len(set(map(fingerprint, [None, (0, 90), (0, 91), (1e-9, 90)]))) == 4


def test_wrong_limits_and_readings_are_refused_with_the_cause():
    for limits in (3, (1, 1), (2, 1), (0, np.nan), (None, 1), (0, 1, 2)):
        with pytest.raises(ValueError, match="lowest and the highest"):
            ae.Source(stats.norm, censored=limits)
    with pytest.raises(ValueError, match="limits must be counts"):
        ae.Problem(stats.expon(), ae.Source(stats.poisson, mu=lambda t: t, censored=(0, 2.5)), c=1)
    for name, reading in [("normal", 1.2), ("counts", 1), ("counts", 2.5)]:
        with pytest.raises(ValueError, match=rf"censored to \[.*cannot give the reading {reading}"):
            ae.Experiment(make(name)).tell(0, reading)
