"""What model selection refuses, and what identifies one of its problems."""

import gymnasium as gym
import numpy as np
import pytest
from scipy import stats
from selection_reference import X

import active_env as ae
from active_env import agents

LINE, EXPONENTIALS = ae.task("ModelSelection-v0").candidates
DECAY = ae.NonlinearModel(lambda x, rate: np.exp(-rate * x), stats.uniform())


def posed(rival=EXPONENTIALS, **options):
    defaults = {"models": [LINE, rival], "locations": X, "noise": 1, "c": 200, "travel": 0.5}
    return ae.ModelSelection(**defaults | options)


def against(terms, **prior):
    return posed(ae.LinearModel(terms, **prior))


def state(problem="ModelSelection-v0"):
    return ae.Experiment(problem).state


REFUSALS = {
    "from 2 to 16 models, not 1": lambda: posed(models=[LINE]),
    "model 1 must be a LinearModel": lambda: posed(np.exp),
    "two models are named 'line'": lambda: posed(LINE),
    "from 1 to 1,000 locations, not 0": lambda: posed(locations=[]),
    "from 1 to 1,000 locations, not 1,001": lambda: posed(locations=range(1001)),
    "or of pairs": lambda: posed(locations=np.ones((4, 3))),
    "locations must be finite": lambda: posed(locations=[0, np.nan]),
    "locations must be numbers": lambda: posed(locations=["0", "1"]),
    "noise is a positive SD": lambda: posed(noise=0),
    "one for each of the 21 locations": lambda: posed(noise=[1, 2]),
    "add up to 1": lambda: posed(model_prior=[0.5, 0.6]),
    "model_prior must be positive": lambda: posed(model_prior=[0, 1]),
    "travel must be a number, 0 or more": lambda: posed(travel=-1),
    "outliers must be a share": lambda: posed(outliers=5),
    "outlier_sd must be above noise": lambda: posed(outliers=0.1, outlier_sd=0.5),
    "drift must be a share": lambda: posed(drift=1.5),
    "price of x=-1 must be positive": lambda: posed(price=0),
    "1 location_names for 21": lambda: posed(location_names=["a"]),
    "cannot drift": lambda: posed(DECAY, drift=0.1),
    "either as sd= or as covariance=": lambda: against(lambda x: [1]),
    "sd cannot be negative": lambda: against(lambda x: [1], sd=-1),
    "must give a list of terms": lambda: against(lambda x: x, sd=1),
    "term 1 must be finite": lambda: against(lambda x: [1, np.log(x)], sd=1),
    "terms failed": lambda: against(lambda x: [x[0, 1]], sd=1),
    "one for each of the 2 terms": lambda: against(lambda x: [1, x], sd=[1, 2, 3]),
    "is no covariance": lambda: against(lambda x: [1, x], covariance=[[1, 2], [2, 1]]),
    "covariance must be 2×2": lambda: against(lambda x: [1, x], covariance=np.eye(3)),
    "rounding would swamp": lambda: against(lambda x: [1], sd=1e13),
    "did you mean 'matern32'": lambda: ae.GaussianProcess(sd=1, length=1, kernel="matern3"),
    "curve stays finite": lambda: posed(ae.NonlinearModel(lambda x, b: b**0.5 * x, stats.norm())),
    "must broadcast": lambda: posed(
        ae.NonlinearModel(lambda x, b: x if b > 0 else 0, stats.norm())
    ),
    "element by element": lambda: posed(ae.NonlinearModel(lambda x, b: x * b.mean(), stats.norm())),
    "run fewer": lambda: gym.make_vec(
        "ActiveEnv/Custom-v0",
        4096,
        problem=posed(ae.GaussianProcess(sd=1, length=0.1), locations=range(200), outliers=0.1),
    ),
    "theta must have shape": lambda: ae.evaluate(posed(), agents.Myopic(), 5, theta=[1, 2]),
    "cannot give the reading nan": lambda: ae.Experiment(posed()).tell("x=0.5", np.nan),
    "Fisher information has no meaning": lambda: state().fisher,
    "mle has no meaning": lambda: state().mle,
    "false_alarm must be below 1": lambda: state().none_fits(5),
    "has no candidate models": lambda: ae.Experiment("Calibration").model_probability,
    "is for model selection": lambda: agents.BoxHill(0.1)(state("Calibration")),
    "no design tells them apart": lambda: ae.optimal_design(2 + 5 * X, LINE, X),
    "fits any curve": lambda: ae.optimal_design(X, ae.GaussianProcess(sd=1, length=1), X),
}


@pytest.mark.parametrize("message", REFUSALS)
def test_bad_input_is_refused_with_its_cause(message):
    with pytest.raises((ValueError, TypeError), match=message):
        REFUSALS[message]()


def test_the_fingerprint_follows_behaviour():
    rewritten = against(lambda x: [np.cosh(x), 3, np.sinh(x)], sd=[18**0.5, 1, 18**0.5])
    assert rewritten.fingerprint == ae.task("ModelSelection-v0").fingerprint
    changes = [
        {},
        {"noise": 1.01},
        {"travel": 0.51},
        {"start": 0},
        {"model_prior": [0.49, 0.51]},
        {"outliers": 0.05},
        {"outliers": 0.05, "outlier_sd": 11},
        {"drift": 0.01},
        {"once": True},
        {"rival": DECAY},
        {"rival": ae.LinearModel(EXPONENTIALS.terms, sd=3, mean=0.01)},
        {"rival": ae.LinearModel(EXPONENTIALS.terms, sd=3.01)},
    ]
    assert len({posed(**change).fingerprint for change in changes}) == len(changes)


def test_models_without_parameters_give_the_likelihood_ratio():
    known = [ae.LinearModel(lambda x: [1], mean=level, sd=0) for level in (0, 1)]
    run = ae.Experiment(posed(models=known, locations=[0]), agents.TOptimal(0.01))
    run.tell(run.ask(), 2.0)
    assert run.cost == pytest.approx(1 / (1 + np.exp(1.5)))
