"""A Problem never changes once made, and caches tell all problems apart."""

import dataclasses
import functools
import pickle
import sys
import threading
import types

import gymnasium as gym
import numpy as np
import pytest
from reference import told
from scipy import special, stats

import active_env as ae

GAIN = 2.0


def amplified(theta):
    return GAIN * theta


def through_a_helper(theta):
    return sum(amplified(theta) for _ in range(1))


@functools.cache
def cached_gain():
    return GAIN


class Base:
    def __call__(self, theta):
        return GAIN * theta


class Meter(Base):
    factor = 1.0

    def __init__(self):
        self.lock, self.scale = threading.Lock(), [1.0]

    @property
    def total(self):
        return self.factor * self.scale[0]

    def __call__(self, theta):
        return super().__call__(theta) * self.total * isinstance(self, Meter)


@dataclasses.dataclass(frozen=True, slots=True)
class Settings:
    gains: np.ndarray

    def read(self, theta):
        return self.gains[0] * theta


def estimate(*sources):
    """After a reading of 1 with noise 1 and a gain of 2, the posterior mean is 2/5."""
    return told(ae.Problem(stats.norm(), sources, c=1), [(0, 1.0)]).estimate


def test_sources_made_in_a_loop_keep_their_own_values():
    sources = [ae.Source(stats.norm, loc=lambda t: gain * t) for gain in (2, 3, 4)]  # noqa: B023
    assert [estimate(source) for source in sources] == pytest.approx([2 / 5, 3 / 10, 4 / 17], 1e-3)


def test_nothing_that_a_function_reaches_can_change_it(monkeypatch):
    meter, small, large, table = Meter(), np.full(2, 2.0), np.full(9999, 2.0), {"gain": [2.0]}
    config = types.ModuleType("config")
    config.__file__, config.gain, config.other = "config.py", 2.0, 1.0

    def other(module):
        return module.other

    functions = [
        amplified,
        through_a_helper,
        meter,
        meter.__call__,
        Settings(small).read,
        np.vectorize(amplified),
        functools.partial(lambda theta, gains: gains[0] * theta, gains=small),
        lambda theta, gains=large: gains[-1] * theta,
        lambda theta: table["gain"][0] * theta,
        lambda theta: config.gain * theta * other(config),
        lambda theta: getattr(config, "ga" + "in"[:2]) * theta,
        lambda theta: cached_gain() * theta,
        lambda theta: eval("GAIN * theta"),
    ]
    sources = [ae.Source(stats.norm, loc=function) for function in functions]
    monkeypatch.setattr(sys.modules[__name__], "GAIN", 7.0)
    monkeypatch.setattr(Meter, "factor", 7.0)
    meter.scale[0] = small[0] = large[-1] = table["gain"][0] = config.gain = config.other = 7.0
    assert [estimate(source) for source in sources] == pytest.approx([0.4] * len(sources), 1e-3)


def test_names_that_are_unbound_at_first_resolve_when_the_problem_is_made():
    source = ae.Source(stats.norm, loc=lambda theta: later(theta))
    with pytest.raises(ValueError, match=r"NameError.*later"):
        ae.Problem(stats.norm(), [source], c=1)
    gain, later = 2, lambda theta: gain * theta
    problem = ae.Problem(stats.norm(), [source], c=1)
    gain = 3
    for kept in (problem, pickle.loads(pickle.dumps(problem))):
        assert told(kept, [(0, 1.0)]).estimate == pytest.approx(2 / 5, 1e-3)
    assert estimate(source) == pytest.approx(3 / 10, 1e-3)


def test_scipys_newer_normal_survives_copying():
    normal = stats.Normal(mu=1, sigma=2)
    problem = ae.Problem(stats.norm(), [ae.Source(stats.bernoulli, p=normal.cdf)], c=1)
    assert pickle.loads(pickle.dumps(problem)).sources[0].arguments["p"](1.0) == 0.5


@pytest.mark.parametrize("table", [np.ones((300, 500)), np.ones((300, 500)).tolist()])
def test_sources_share_one_copy_of_a_large_table(table):
    sources = [ae.Source(stats.norm, loc=lambda t, k=k: table[k][0] * t) for k in range(30)]
    assert len(pickle.dumps(ae.Problem(stats.norm(), sources, c=1))) < 2 * len(pickle.dumps(table))


def test_priors_and_candidate_models_are_copied_too():
    mean = np.zeros(2)
    problem = ae.Problem(stats.multivariate_normal(mean), [ae.LinearSource([1, 1], 1)], c=1)
    mean += 5
    assert ae.Experiment(problem).estimate == pytest.approx([0, 0])
    models = [ae.LinearModel(lambda x: [x**power], sd=1) for power in (1, 2)]  # noqa: B023
    state = ae.Experiment(ae.ModelSelection(models, [2.0], noise=1, c=1)).state
    assert state.model_variance[0, :, 0] == pytest.approx([4, 16])


@pytest.mark.parametrize("task", ["Threshold", "ModelSelection"])
def test_assignment_raises(task):
    made = ae.task(task, budget=6)
    for problem in (made, made.replace(c=5), pickle.loads(pickle.dumps(made))):
        for name in ("c", "budget", "name", "new"):
            with pytest.raises(AttributeError, match="replace"):
                setattr(problem, name, 500)
        for array in (problem.price_table, problem.once, problem.prior.mean):
            with pytest.raises(ValueError, match="read-only"):
                array[0] = 3
        with pytest.raises(AttributeError, match="never changes"):
            problem.sources[0].price = 2
        with pytest.raises(TypeError):
            problem.sources[0].arguments["scale"] = 2


@pytest.mark.parametrize("name", ["problem", "c", "beta", "budget"])
def test_an_env_refuses_another_problem(name):
    with pytest.raises(AttributeError, match="make a new one"):
        setattr(gym.make("ActiveEnv/Threshold-v0").unwrapped, name, 500)


def test_names_change_with_replace():
    assert ae.task("Ramsey", name="mine").name == ae.task("Ramsey").replace(name="mine").name
    assert ae.task("Ramsey", name="mine").fingerprint == ae.task("Ramsey").fingerprint


def test_problems_that_differ_between_the_probes_have_their_own_cache_keys():
    def line(place):
        source = ae.Source(stats.bernoulli, p=lambda t: 0.1 + 0.8 * (abs(t - place) < 1e-6))
        return ae.Problem(stats.uniform(), [source], c=1)

    problems = [line(place) for place in np.linspace(0.1, 0.9, 30)]
    assert len({problem.fingerprint for problem in problems}) == 1
    assert len({problem.cache_key for problem in problems}) == 30
    assert line(0.5).cache_key == line(0.5).cache_key != line(0.5).replace(c=1 + 1e-12).cache_key


def test_a_changed_global_leaves_the_solution_and_the_cache_alone(monkeypatch):
    def make():
        source = ae.Source(stats.bernoulli, p=lambda theta: special.expit(amplified(theta)))
        return ae.Problem(stats.norm(), [source], c=100, budget=9)

    problem = make()
    monkeypatch.setattr(sys.modules[__name__], "GAIN", 0.0)
    assert ae.solve(make()).value == pytest.approx(100)
    assert ae.solve(problem).value < 50


@pytest.mark.parametrize(
    ("changes", "message"),
    [({"c": 5}, "as it needs c=3000, budget=20"), ({"times": (1, 2, 4, 9)}, "sources, prices")],
)
def test_a_policy_says_what_differs(changes, message):
    with pytest.raises(ValueError, match=message):
        ae.agents.pretrained("Ramsey").prepare(ae.task("Ramsey", **changes))
