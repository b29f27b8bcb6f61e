"""The aim Information on every belief, its agents and its optimum."""

import functools

import numpy as np
import pytest
from reference import assert_same_mean, grid_posterior, told
from scipy import special, stats

import active_env as ae
from active_env import agents


def normal(loc, scale):
    return ae.Source(stats.norm, loc=loc, scale=scale)


def answers(*levels):
    return [ae.Source(stats.bernoulli, p=lambda t, x=x: special.expit(2 * (t - x))) for x in levels]


def of_task(name):
    return ae.task(name).prior, ae.task(name).sources


ARMS = [ae.Source(stats.bernoulli, p=lambda t, k=k: t[k]) for k in range(2)]
CASES = {
    "gaussian": lambda: of_task("Calibration"),
    "gamma": lambda: of_task("ExpErlang"),
    "beta": lambda: ([stats.beta(2, 3), stats.uniform()], ARMS),
    "groups": lambda: ([stats.triang(0.3), stats.beta(0.5, 0.5)], ARMS),
    "discrete": lambda: (ae.Discrete([-1, 0, 2], [0.2, 0.5, 0.3]), answers(-1, 1)),
    "fringes": lambda: of_task("Ramsey"),
    "cut off": lambda: (stats.lognorm(1), [ae.Source(stats.uniform, loc=lambda t: t, scale=1)]),
    "ridge": lambda: ([stats.norm(), stats.expon()], [normal(lambda t: t[0] * t[1], 0.3)]),
    "plane": lambda: of_task("SourceLocation"),
    "particles": lambda: (
        [stats.norm(), stats.uniform(-2, 4), stats.norm()],
        [normal(lambda t, k=k: t[k] * t[k - 1], 0.1) for k in range(3)],
    ),
}


@pytest.mark.parametrize("name", CASES)
def test_the_mean_loss_is_the_mean_cost(name):
    """Given the readings, θ is a posterior draw: so the loss has its mean under the belief."""
    problem = ae.Problem(*CASES[name](), readings=8, aim=ae.Information())
    episodes, tolerance = (40, 0.5) if name == "particles" else (1000, 0.05)
    result = ae.evaluate(problem, agents.Random(), episodes, regret=False)["Random"]
    gap = result.loss - result.posterior_cost
    assert result.posterior_cost.max() <= 0
    assert abs(gap.mean()) < tolerance + 3 * gap.std() / np.sqrt(episodes)
    assert gap.std() < 2


@pytest.mark.parametrize("name", [name for name in CASES if name not in ("cut off", "plane")])
def test_the_gain_is_the_expected_fall_in_cost(name):
    problem = ae.Problem(*CASES[name](), readings=1, aim=ae.Information())
    state = told(problem, []).state
    assert state.cost[0] == pytest.approx(0, abs=1e-12)
    assert state.decision.shape == (1, 0)
    result = ae.evaluate(
        problem, agents.Fixed(0), 40 if name == "particles" else 2000, regret=False
    )
    assert_same_mean(-next(iter(result.values())).posterior_cost, state.gain[0, 0], 1e-3)


def test_the_cost_is_the_divergence_from_the_prior():
    problem = ae.Problem(stats.t(3), answers(-1, 4), c=10, aim=ae.Information())
    history, edges = [(1, 1)] * 5 + [(1, 0), (0, 1)], np.sinh(np.linspace(-8, 8, 20_001))
    masses = (grid_posterior(problem, told, edges)[1] for told in (history, []))
    assert told(problem, history).cost == pytest.approx(-stats.entropy(*masses), abs=1e-3)


def test_a_target_is_refused():
    with pytest.raises(ValueError, match="beta"):
        ae.Problem(stats.norm(), answers(0), beta=0.1, aim=ae.Information())


@pytest.mark.parametrize("goal", [{"c": 12, "budget": 5}, {"readings": 5}])
def test_the_optimum_is_that_of_a_search_over_histories(goal):
    problem = ae.Problem(stats.norm(), answers(-1, 0.5), aim=ae.Information(), **goal)
    theta = np.linspace(-8, 8, 801)
    prior, yes = special.softmax(-(theta**2) / 2), special.expit(2 * (theta - [[-1], [0.5]]))

    @functools.cache
    def value(history):
        mass = prior * np.prod([yes[k] if y else 1 - yes[k] for k, y in history], axis=0)
        stop = -goal.get("c", 1) * stats.entropy(mass, prior)
        if len(history) == 5:
            return stop
        after = np.array(
            [[value(tuple(sorted((*history, (k, y))))) for y in (0, 1)] for k in (0, 1)]
        )
        chance = yes @ mass / mass.sum()
        go = (after[:, 0] * (1 - chance) + after[:, 1] * chance).min()
        return min(stop, 1 + go) if "c" in goal else go

    assert ae.solve(problem).value == pytest.approx(value(()), rel=1e-5)


def test_thresholds_are_on_the_gain_and_tuned_to_the_best_number_of_readings():
    problem = ae.Problem(
        stats.norm(), [ae.LinearSource([1], 1, price=2)], c=90, aim=ae.Information()
    )
    counts = np.arange(100)
    best = (2 * counts - 45 * np.log1p(counts)).argmin()
    lineup = [agents.MaxInformation(), agents.Random(), agents.Greedy(), agents.Myopic()]
    for result in ae.evaluate(problem, lineup, 2000).values():
        assert result.n_samples.mean() == pytest.approx(best, abs=2)
    given = ae.evaluate(problem, {"given": agents.MaxInformation(3)}, 2)["given"]
    assert given.n_samples[0] == np.argmax(45 * np.log1p(1 / (1 + counts)) / 2 <= 3)


def test_max_information_reads_the_most_telling_source_for_its_price():
    sources = [ae.LinearSource([1], sd, price=price) for sd, price in [(1, 1), (0.1, 3), (0.01, 9)]]
    assert agents.MaxInformation(0.1)(told(ae.Problem(stats.norm(), sources, c=9), []).state) == 1
