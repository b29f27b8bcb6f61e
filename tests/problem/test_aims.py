"""Decisions and functions of θ on every belief, against sums on a grid."""

import gymnasium as gym
import numpy as np
import pytest
from reference import assert_same_mean, frozen, log_likelihood, told
from scipy import special, stats

import active_env as ae
from active_env import agents

GRID = np.linspace(0.0005, 11.9995, 12_000)
PRIORS = {
    "gamma": stats.gamma(4, scale=0.3),
    "lognormal": stats.lognorm(0.4),
    "discrete": ae.Discrete(GRID[500:2500:400]),
}
SOURCES = {
    "coin": ae.Source(stats.binom, n=5, p=lambda t: special.expit(3 * t - 3)),
    "normal": ae.Source(stats.norm, loc=lambda t: t, scale=0.3),
    "precise": ae.Source(stats.norm, loc=lambda t: t, scale=0.02),
    "waiting": ae.Source(stats.gamma, a=4, scale=lambda t: 1 / t),
    "count": ae.Source(stats.poisson, mu=lambda t: 9 * t),
    "scipy": ae.Source(stats.gumbel_r, loc=lambda t: t, scale=0.3),
}
LOSSES = {
    "jump": {"low": lambda t: t > 1.1, "high": lambda t: 2 * (t <= 1.1)},
    "kink": {
        "low": lambda t: np.maximum(t - 1, 0),
        "high": lambda t: np.maximum(1 - t, 0),
        "pass": 0.12,
    },
}


def risk(aim, theta, masses):
    """Each row's mass × C."""
    if aim in LOSSES:
        losses = [one(theta) if callable(one) else one + 0 * theta for one in LOSSES[aim].values()]
        return (masses @ np.transpose(losses)).min(axis=1)
    return masses @ np.log(theta) ** 2 - (masses @ np.log(theta)) ** 2 / (masses.sum(1) + 1e-300)


@pytest.mark.parametrize("aim", ["jump", "kink", "log"])
@pytest.mark.parametrize("source", SOURCES)
@pytest.mark.parametrize("prior", PRIORS)
def test_cost_and_gain_match_a_grid(prior, source, aim):
    made = ae.Decision(LOSSES[aim]) if aim in LOSSES else ae.Variance(of=np.log)
    theta = GRID[500:2500:400] if prior == "discrete" else GRID
    mass = np.ones(5) if prior == "discrete" else PRIORS[prior].pdf(theta)
    prior, first, source = PRIORS[prior], SOURCES["waiting"], SOURCES[source]
    state = told(ae.Problem(prior, [first, source], aim=made, c=1), [(0, 3.6)]).state
    mass = mass * np.exp(log_likelihood(first, 3.6, theta))
    theta, mass = theta[mass > 1e-9 * mass.max()], mass[mass > 1e-9 * mass.max()] / mass.sum()
    edges = np.arange(-1, 99) if "mu" in source.arguments or "p" in source.arguments else None
    edges = (
        np.append(np.linspace(-1, 3, 400), np.linspace(3.05, 30, 200)) if edges is None else edges
    )
    chances = np.diff(frozen(source, theta).cdf(edges[:, None]), axis=0, prepend=0, append=1)
    cost = risk(aim, theta, mass[None])[0]
    assert state.cost[0] == pytest.approx(cost, rel=0.01)
    gain = cost - risk(aim, theta, chances * mass).sum()
    assert state.gain[0, 1] == pytest.approx(gain, rel=0.05, abs=0.005 * cost)


def line(x):
    return ae.Source(stats.norm, loc=lambda theta: theta[0] + x * theta[-1])


def dose(x):
    return ae.Source(stats.bernoulli, p=lambda t: special.expit(t[0] + x * t[-1] + 0.1 * t[1]))


@pytest.mark.parametrize(
    "aim",
    [
        ae.Decision({"up": lambda t: t[0] < t[1], "down": lambda t: t[0] >= t[1]}),
        ae.Variance(of=lambda t: [t[0] * t[1], np.tanh(t[-1])]),
    ],
)
@pytest.mark.parametrize(("parts", "source"), [(2, line), (2, dose), (3, dose)])
def test_the_stated_cost_is_the_real_loss(aim, parts, source):
    problem = ae.Problem([stats.norm()] * parts, map(source, (-2, 2)), aim=aim, readings=2)
    result = ae.evaluate(problem, agents.Random(), 80, regret=False)["Random"]
    assert_same_mean(result.loss - result.posterior_cost, 0)
    envs = gym.make_vec("ActiveEnv/Custom-v0", 2, problem=problem)
    envs.reset(seed=0)
    assert (envs.state.gain > 0).all()
    assert envs.step([0, 1])[0] in envs.observation_space


@pytest.mark.parametrize("family", ["coin", "normal", "scipy"])
def test_naming_one_of_many_values(family):
    theta, source = np.linspace(0.01, 2, 200), SOURCES[family]
    run = told(ae.Problem(ae.Discrete(theta), [source], aim=ae.Decision(), c=1), [(0, 1)])
    mass = special.softmax(log_likelihood(source, 1, theta))
    assert (run.cost, run.state.decision[0]) == (pytest.approx(1 - mass.max()), mass.argmax())
    edges = np.arange(6) if family == "coin" else np.linspace(-2, 5, 3000)
    chances = np.diff(frozen(source, theta).cdf(edges[:, None]), axis=0, prepend=0)
    assert run.state.gain[0, 0] == pytest.approx((chances * mass).max(1).sum() - mass.max(), 0.05)


def test_a_discrete_posterior_is_exact_and_survives_underflow():
    values, slope = np.array([[0, 1], [1, 0], [2, 2], [3, 1]]), np.array([0.2, 0.4, 0.6, 0.8])
    sources = [
        ae.Source(stats.bernoulli, p=lambda theta: slope[theta[0]]),
        ae.Source(stats.geom, p=lambda theta: 1 / (2 + theta[1])),
    ]
    problem = ae.Problem(ae.Discrete(values, [0.4, 0.3, 0.3, 0]), sources, c=1, budget=5000)
    state = told(problem, [(0, 1)] * 1500 + [(0, 0)] * 1500 + [(1, 3)]).state
    logs = 1500 * np.log(slope * (1 - slope)) + stats.geom.logpmf(3, 1 / (2 + values[:, 1]))
    mass = np.append(special.softmax(logs[:3] + np.log([0.4, 0.3, 0.3])), 0)
    np.testing.assert_allclose(state.probability[0], mass, atol=1e-9)
    np.testing.assert_allclose(state.covariance[0], np.cov(values.T, aweights=mass, bias=True))
    assert state.mle[0].tolist() == [2, 2] and state.quantile([0, 0.9])[0, 0, 1] == 2
    assert state.expect(lambda theta: slope[theta[0]]) == pytest.approx(mass @ slope)
    assert set(state.sample(50)[0, :, 0]) == {1, 2}
    with pytest.raises(ValueError, match="no meaning under a Discrete"):
        _ = state.fisher
    with pytest.raises(ValueError, match="gap"):
        ae.evaluate(problem, agents.Random(1), theta=[1, 1])


def test_chernoffs_rule_mixes_sources_as_his_game_says():
    """Each rival of 0 shows in one source only, so the shares go inversely to the divergences."""
    sources = [ae.Source(stats.norm, loc=lambda t, k=k: k * (t == k), name=str(k)) for k in (1, 2)]
    problem = ae.Problem(
        ae.Discrete([0, 1, 2], [0.8, 0.1, 0.1]), sources, aim=ae.Decision(), readings=1
    )
    reads = ae.evaluate(problem, agents.Chernoff(), 4000)["Chernoff"].reads[0]
    assert reads[0] / 4000 == pytest.approx(0.8, abs=0.025)


COIN = ae.Source(stats.bernoulli, p=special.expit)
REFUSALS = {
    "needs losses=": lambda: ae.Problem(stats.norm(), [COIN], aim=ae.Decision(), c=1),
    "not negative": lambda: ae.Problem(
        stats.norm(), [COIN], aim=ae.Decision({"a": 1, "b": np.sin}), c=1
    ),
    "number for each value": lambda: ae.Problem(
        ae.Discrete([0, 1]), [COIN], aim=ae.Decision({"a": 1, "b": [1] * 3}), c=1
    ),
    "weights belong": lambda: ae.Problem(
        ae.Discrete([0, 1]), [COIN], aim=ae.Decision(), weights=[1], c=1
    ),
    "is nan at": lambda: ae.Problem(stats.norm(), [COIN], aim=ae.Variance(of=np.log), c=1),
    "failed on an array": lambda: ae.Problem(stats.norm(), [COIN], aim=ae.Variance(of=float), c=1),
    "listed twice": lambda: ae.Discrete([1, 2, 1]),
    "add up to 1": lambda: ae.Discrete([1, 2], [1, 2]),
    "100,000": lambda: ae.Discrete(np.arange(100_001)),
    "no meaning for the aim": lambda: ae.evaluate("Anomaly", agents.CAE(0.1)),
}


@pytest.mark.parametrize("message", REFUSALS)
def test_what_has_no_meaning_is_refused(message):
    with pytest.raises(ValueError, match=message):
        REFUSALS[message]()
