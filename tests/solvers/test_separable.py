"""Optima of problems whose parts fall into independent groups."""

import functools

import numpy as np
import pytest
from scipy import special, stats

import active_env as ae


@pytest.mark.parametrize(("goal", "value"), [({}, 36.46821), ({"c": 300, "budget": 20}, 19.56476)])
def test_the_optima_of_best_arm(goal, value):
    assert ae.solve(ae.task("BestArm", **goal)).value == pytest.approx(value, abs=6e-6)


PRIORS = [stats.beta(0.5, 0.5), stats.t(4, 0.4, 0.3), stats.norm(0.3, 0.4)]
# The arm, the chance and whether it is read once. No source reads the last arm.
CHECKS = [
    (1, special.expit, False),
    (0, lambda x: x, False),
    (1, lambda x: special.ndtr(9 * x), True),
]


def by_recursion(aim, c, budget, allowed):
    """On equally likely values of each arm."""
    levels = (np.arange(40_000) + 0.5) / 40_000
    values = np.array([prior.ppf(levels) for prior in PRIORS])
    order = values.ravel().argsort()
    chances = [chance(values[arm]) for arm, chance, _ in CHECKS]

    @functools.cache
    def posterior(readings):
        mass = np.ones_like(values)
        for k, yes in readings:
            mass[CHECKS[k][0]] *= chances[k] if yes else 1 - chances[k]
        mass /= mass.sum(axis=1, keepdims=True)
        mean = (mass * values).sum(axis=1)
        if aim is None:
            return mass, (mass * values**2).sum(axis=1)[0] - mean[0] ** 2
        below = np.prod(
            [(mass * own[:, None]).ravel()[order].cumsum() for own in np.eye(3)], axis=0
        )
        return mass, np.diff(below, prepend=0) @ values.ravel()[order] - mean.max()

    @functools.cache
    def value(readings, last):
        mass, cost = posterior(readings)
        options = [c * cost]
        for k, (arm, _, once) in enumerate(CHECKS if len(readings) < budget else ()):
            if allowed(last, k) and not (once and k in dict(readings)):
                no, yes = (value(tuple(sorted([*readings, (k, y)])), k) for y in (0, 1))
                options.append(1 + no + (yes - no) * (mass[arm] @ chances[k]))
        return min(options)

    return value((), -1)


@pytest.mark.parametrize("aim", [ae.Best(), None])
def test_unlike_arms_under_a_rule_agree_with_plain_recursion(aim):
    sources = [
        ae.Source(stats.bernoulli, p=lambda theta, k=arm, f=chance: f(theta[k]), once=once)
        for arm, chance, once in CHECKS
    ]
    options = {"aim": aim, "c": 300, "budget": 4, "allowed": lambda last, source: last != source}
    problem = ae.Problem(PRIORS, sources, weights=None if aim else [1, 0, 0], **options)
    solution = ae.solve(problem)
    assert "group by group" in solution.method
    assert solution.value == pytest.approx(by_recursion(**options), rel=1e-4)


def test_the_optimal_agent_pays_the_optimum():
    problem = ae.task("BestArm", c=300, budget=20)
    costs = ae.evaluate(problem, {"a": ae.agents.Optimal()}, episodes=20_000)["a"].total_cost
    assert abs(costs.mean() - 19.56476) < 4 * stats.sem(costs)
