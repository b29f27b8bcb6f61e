"""Optima under each aim and rule, against published values and a plain recursion."""

import functools

import numpy as np
import pytest
from reference import assert_same_mean
from scipy import stats

import active_env as ae
from active_env import agents


def exact_cost(problem):
    """The optimum by recursion over counts, on a Discrete prior."""
    prior, prices = problem.prior, problem.price_table[0] * (not problem.readings)
    yes = np.array([source.arguments["p"](prior.values) for source in problem.sources])
    chances, statistics = np.stack([1 - yes, yes], axis=1), problem.aim.statistics(prior.points)

    def risk(mass):
        return problem.aim.risk(statistics @ mass / mass.sum()) * mass.sum()

    @functools.cache
    def value(counts, last):
        table = np.reshape(counts, (-1, 2))
        mass = prior.chances * (chances ** table[..., None]).prod(axis=(0, 1))
        mass, stop = mass / mass.sum(), problem.c * risk(mass / mass.sum())
        is_open = ~(problem.once & table.any(axis=1)) & (table.sum() < problem.budget)
        is_open &= True if problem.allowed is None else problem.allowed[last + 1]
        if not len(sources := np.flatnonzero(is_open)):
            return stop

        def read(k):
            after = (table + (np.arange(table.size) == 2 * k + y).reshape(-1, 2) for y in (0, 1))
            rule = -1 if problem.allowed is None else k
            return prices[k] + chances[k] @ mass @ [value(tuple(a.ravel()), rule) for a in after]

        return min([*map(read, sources), *[stop] * (not problem.readings)])

    return value((0,) * 2 * problem.stop, -1)


def coin(chance, **goal):
    source = ae.Source(stats.bernoulli, p=lambda theta: theta)
    return ae.Problem(ae.Discrete([chance, 1 - chance]), [source], aim=ae.Decision(), **goal)


@pytest.mark.parametrize(
    ("problem", "optimum"),
    [
        ("Anomaly", 18.86178),
        ("Repair", 12.03569),
        (coin(0.4, c=200, budget=400), 41.29887),
        (coin(0.15, c=110), 4.84008),
    ],
)
def test_published_optima(problem, optimum):
    assert ae.solve(problem).value == pytest.approx(optimum, abs=1e-5)


@pytest.mark.parametrize(("name", "cost"), [("Anomaly", 61.27606), ("Repair", 15.73861)])
def test_myopics_published_cost(name, cost):
    """The recursion follows the engine's own Myopic, state by state, with its ties split evenly."""
    problem = ae.task(name)

    @functools.cache
    def value(history):
        run = ae.Experiment(problem)
        for source, reading in history:
            run.tell(source, reading)
        state = run.state
        worth = problem.c * state.gain[0] / state.prices[0]
        if worth.max() <= 1 or len(history) == problem.budget:
            return problem.c * run.cost
        costs = []
        for k in np.flatnonzero(worth >= worth.max() * (1 - 1e-5)).tolist():
            yes = state.probability[0] @ problem.sources[k].arguments["p"](problem.prior.values)
            after = [value(tuple(sorted([*history, (k, y)]))) for y in (0, 1)]
            costs.append(state.prices[0, k] + np.dot([1 - yes, yes], after))
        return np.mean(costs)

    assert value(()) == pytest.approx(cost, abs=1e-5)
    assert_same_mean(ae.evaluate(problem, agents.Myopic(), 20_000)["Myopic"].total_cost, cost)


@pytest.mark.parametrize("goal", [{"c": 80, "budget": 5}, {"readings": 4}])
@pytest.mark.parametrize("allowed", [None, lambda last, k: abs(k - last) <= 1, lambda a, b: b > a])
@pytest.mark.parametrize(
    "aim",
    [
        ae.Decision(),
        ae.Decision({"a": [0, 1, 2, 5], "b": lambda t: t < 2}),
        ae.Variance(of=np.sqrt),
        None,
    ],
)
def test_every_aim_and_rule_matches_the_recursion(aim, allowed, goal):
    yes = np.random.default_rng(0).uniform(0.05, 0.95, (3, 4))
    sources = [
        ae.Source(stats.bernoulli, p=yes[k].take, price=1 + k / 2, once=k == 1) for k in range(3)
    ]
    prior = ae.Discrete(np.arange(4), [0.1, 0.2, 0.3, 0.4])
    problem = ae.Problem(prior, sources, aim=aim, allowed=allowed, **goal)
    optimum = ae.solve(problem).value
    assert optimum == pytest.approx(exact_cost(problem), 1e-9)

    def careless(state):  # it ignores the mask
        return (state.uniform() * problem.n_actions).astype(int)

    for result in ae.evaluate(problem, [agents.Optimal(), careless], 3000).values():
        assert_same_mean(result.total_cost - result.regret, optimum, 1e-9)
        assert_same_mean(result.loss - result.posterior_cost, 0)


def test_a_decision_on_a_continuous_prior_matches_the_beta_recursion():
    @functools.cache
    def value(yes, no):
        below = stats.beta.cdf(0.37, 1 + yes, 1 + no)
        stop, chance = 60 * min(below, 2 * (1 - below)), (1 + yes) / (2 + yes + no)
        if yes + no == 12:
            return stop
        return min(stop, 1 + chance * value(yes + 1, no) + (1 - chance) * value(yes, no + 1))

    aim = ae.Decision({"high": lambda t: t < 0.37, "low": lambda t: 2 * (t >= 0.37)})
    source = ae.Source(stats.bernoulli, p=lambda theta: theta)
    problem = ae.Problem(stats.uniform(), [source], aim=aim, c=60, budget=12)
    assert ae.solve(problem).value == pytest.approx(value(0, 0), 1e-6)


@pytest.mark.parametrize(
    "changes", [{"aim": ae.Variance(of=np.log), "c": 9}, {"readings": 3}, {"allowed": max, "c": 9}]
)
def test_no_solver_gives_the_optimum_of_another_aim_or_rule(changes):
    for name in ("ExpErlang", "GaussianVariance"):
        with pytest.raises(ae.Unsolvable):
            ae.solve(ae.Problem(ae.task(name).prior, ae.task(name).sources, **changes))
