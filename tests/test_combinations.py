"""Every kind of posterior with every aim, through each interface. The forms take turns."""

import itertools

import gymnasium as gym
import numpy as np
import pytest
from scipy import special, stats

import active_env as ae
from active_env import agents


def yes_no(chance, design):
    return ae.Source(stats.bernoulli, p=chance, design=design)


def logistic(t, x):
    return special.expit(np.exp(t[1]) * (x - t[0]))


MODELS = {
    "gamma": (stats.gamma(3), [ae.Source(stats.gamma, a=a, scale=lambda t: 1 / t) for a in (1, 2)]),
    "gaussian": (
        [stats.norm()] * 2,
        [ae.Source(stats.norm, loc=lambda t, x: t[0] + x * t[1], design=[-1, 2])],
    ),
    "beta": ([stats.beta(2, 3)] * 2, [yes_no(lambda t, k: t[k], [0, 1])]),
    "discrete": (
        ae.Discrete([[0, 1], [1, 0], [2, 1]], [0.5, 0.3, 0.2]),
        [ae.Source(stats.poisson, mu=lambda t, k: 0.5 + 2 * t[k], design=[0, 1])],
    ),
    "samples": (
        ae.Samples(np.random.default_rng(0).gamma(3, size=300)),
        [ae.Source(stats.norm, loc=lambda t, x: x * t, censored=(0, 4), design=[0.5, 1])],
    ),
    "two parts": ([stats.norm(), stats.norm(0, 0.5)], [yes_no(logistic, [-1, 1])]),
    "groups": ([stats.norm()] * 2, [yes_no(lambda t, k: special.expit(2 * t[k]), [0, 1])]),
    "particles": (
        [stats.norm(), stats.norm(0, 0.5), stats.uniform(0, 0.2)],
        [yes_no(lambda t, x: t[2] + (1 - t[2]) * logistic(t, x), [-1, 1])],
    ),
}


def first(theta):
    return np.atleast_2d(theta)[0]


AIMS = {
    "variance": ae.Variance(),
    "function": ae.Variance(of=lambda t: np.tanh(first(t))),
    "decision": ae.Decision({"low": lambda t: first(t) > 0.4, "high": lambda t: first(t) <= 0.4}),
    "best": ae.Best(),
    "information": ae.Information(),
}
FORMS = [
    {"c": 100, "budget": 3},
    {"readings": 3},
    {"c": 100, "budget": 3, "allowed": lambda last, source: source != last},
]
CASES = [
    pytest.param(model, aim, FORMS[number % 3], id=f"{model}-{aim}")
    for number, (model, aim) in enumerate(itertools.product(MODELS, AIMS))
    if aim != "best" or model not in ("gamma", "samples")  # it needs two parts
]


@pytest.mark.parametrize(("model", "aim", "form"), CASES)
def test_a_combination_works_through_each_interface(model, aim, form):
    problem = ae.Problem(*MODELS[model], aim=AIMS[aim], **form)
    rule = agents.Random(1e-9)
    result = ae.evaluate(problem, {"": rule}, 40 if model == "particles" else 150, regret=False)[""]
    gap, slack = result.loss - result.posterior_cost, 0.1 * (aim == "information")
    assert abs(gap.mean()) < 4 * stats.sem(gap) + slack

    env = gym.make("ActiveEnv/Custom-v0", problem=problem, reward="dense", render_mode="ansi")
    run, total, over = ae.Experiment(problem, agents.Myopic()), 0.0, False
    env.reset(seed=0)
    assert run.ask() in (0, 1, None)
    while not over:
        observation, reward, over, _, info = env.step(rule(env.unwrapped.state))
        assert observation in env.observation_space
        total += reward
    assert total == pytest.approx(-info["total_cost"])
    assert ("variance" in env.render()) <= (aim in ("variance", "function"))
    for source, reading in env.unwrapped.state.history[0]:
        run.tell(source, reading)
    assert run.cost == pytest.approx(info["posterior_cost"], rel=0.2, abs=0.05)

    if model in ("beta", "two parts", "groups"):
        scored = ae.evaluate(problem, {"": rule}, 150, regret=True)
        left = scored[""].total_cost - scored[""].regret
        assert abs(left.mean() - scored.solution.value) < 4 * stats.sem(left) + 1e-3 * problem.c
