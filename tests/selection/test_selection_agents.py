"""The agents of model selection, the T-optimal design, and the poster's figures."""

import numpy as np
import pytest
from scipy import optimize, stats
from selection_reference import X, sample, told

import active_env as ae
from active_env import agents
from active_env.cli.figures.poster import future_work, simulations
from active_env.selection import routes

TASK = ae.task("ModelSelection-v0")
LINE, EXPONENTIALS = TASK.candidates
QUADRATIC = ae.LinearModel(lambda x: [1, x, x**2], sd=1)


def atkinson_and_fedorov(x):
    return 4.5 - 1.5 * np.exp(x) - 2 * np.exp(-x)


@pytest.mark.parametrize(
    ("rule", "cost"), [("BoxHill", 40.9), ("TOptimal", 41.5), ("Random", 60.5)]
)
def test_total_costs_match_those_computed_apart(rule, cost):
    costs = ae.evaluate(TASK, getattr(agents, rule)(0.2), 30_000)[rule].total_cost
    assert abs(costs.mean() - cost) < 2.5 * np.hypot(0.3, stats.sem(costs))


@pytest.mark.parametrize("seed", range(5))
def test_toptimal_is_the_posters_algorithm_step_for_step(seed):
    rng, run = np.random.default_rng(seed), ae.Experiment(TASK, agents.TOptimal(1e-300))
    designs = np.c_[X**0, X], np.c_[X**0, np.exp(X), np.exp(-X)]
    sources, readings, weights = [], [], np.zeros(21)
    for n in range(40):
        if n < 3:
            source = 10 * n
        else:
            one, other = (d @ np.linalg.lstsq(d[sources], readings)[0] for d in designs)
            source = np.argmax((one - other) ** 2 - 0.02 * (X - X[sources[-1]]) ** 2)
        assert run.ask() == source
        sources.append(source)
        readings.append(4.5 - 0.6 * np.exp(X[source]) - 1.3 * np.exp(-X[source]) + rng.normal())
        run.tell(source, readings[-1])
        weights = (1 - 1 / (n + 1)) * weights + np.eye(21)[source] / (n + 1)
        np.testing.assert_allclose(agents.TOptimal.weights(run.state)[0], weights)


def picks(problem, agent):
    run = ae.Experiment(problem, agent)
    while (source := run.ask()) is not None:
        run.tell(source, 0.0)
    return [source for source, _ in run.readings]


def test_evenly_spaced_sweeps_to_and_fro_in_any_listed_order():
    problem = ae.ModelSelection([LINE, QUADRATIC], [0, 2, 3, 1], noise=1, c=1, budget=10)
    assert picks(problem, agents.EvenlySpaced(1e-9)) == [0, 3, 1, 2, 2, 1, 3, 0, 0, 3]


def test_the_sweep_of_a_grid_is_nearly_the_shortest():
    grid = np.random.default_rng(0).permutation([(i, j) for i in range(6) for j in range(6)])
    models = [ae.GaussianProcess(sd=1, length=length) for length in (1, 2)]
    path = routes.sweep(ae.ModelSelection(models, grid, noise=1, c=1, start=(0, 0)))
    assert sorted(path) == list(range(36))
    assert np.linalg.norm(np.diff(grid[path], axis=0), axis=1).sum() < 1.1 * 35


@pytest.mark.parametrize("rule", ["BoxHill", "TOptimal", "EvenlySpaced", "Greedy"])
def test_agents_use_each_listing_of_a_repeated_location_once(rule):
    problem = ae.ModelSelection([LINE, QUADRATIC], [0, 0, 1, 1, 2, 0], noise=1, c=1, once=True)
    assert problem.source_names[:2] == ("x=0", "x=0 #2")
    assert sorted(picks(problem, getattr(agents, rule)(1e-9))) == list(range(6))


def test_with_two_models_the_prior_moves_box_hills_stop_but_not_its_pick():
    readings = sample(0, 6)
    even, sure = (
        told(ae.task("ModelSelection", model_prior=[p, 1 - p]), *readings) for p in (0.5, 0.99)
    )
    assert agents.BoxHill(1e-9)(even) == agents.BoxHill(1e-9)(sure)
    assert agents.BoxHill(0.1)(sure) == TASK.stop != agents.BoxHill(0.1)(even)


def test_atkinson_and_fedorovs_design():
    design = ae.optimal_design(atkinson_and_fedorov, QUADRATIC, np.linspace(-1, 1, 2001))
    assert design.misfit == pytest.approx(1.086725e-3, rel=1e-5)
    np.testing.assert_allclose(design.support, [-1, -0.6693, 0.1438, 0.9570], atol=1e-3)
    weights = design.weights[design.weights > 0]
    np.testing.assert_allclose(weights, [0.2527, 0.4277, 0.2473, 0.0723], atol=1e-3)


def test_the_designs_error_probability_is_the_rate_of_nearer_rivals():
    design = ae.optimal_design(X**2, LINE, X, noise=2)  # a quarter at each end, half at 0
    sources = np.repeat([0, 10, 20], [10, 20, 10])
    readings = X[sources] ** 2 + np.random.default_rng(0).normal(0, 2, (50_000, 40))
    right, wrong = (((readings - c[sources]) ** 2).sum(axis=1) for c in (X**2, design.rival_fit))
    assert design.error_probability(40) == pytest.approx((wrong < right).mean(), abs=0.005)
    assert design.dpnr(40) == pytest.approx(40**0.5 * 0.5 / (2 * 2))
    assert design.dpnr_of(np.bincount(sources)) == pytest.approx(design.dpnr(40))
    assert design.dpnr_of(np.random.default_rng(0).dirichlet(X**0, 500)).max() < design.dpnr(1)


def test_a_design_against_a_nonlinear_rival_meets_the_equivalence_theorem():
    x = np.linspace(0.1, 5, 200)
    curve, truth = lambda x, b: b[0] * (1 - np.exp(-b[1] * x)), x / (1 + x)
    design = ae.optimal_design(truth, ae.NonlinearModel(curve, [stats.expon()] * 2), x)
    best = optimize.least_squares(lambda b: design.weights**0.5 * (curve(x, b) - truth), [1, 1]).x
    assert ((curve(x, best) - truth) ** 2).max() == pytest.approx(design.misfit, rel=1e-3)


@pytest.mark.parametrize("number", [1, 2])
def test_toptimal_beats_even_and_random_sampling_on_the_posters_truths(number):
    adaptive, *others = simulations.fixed_truth(number, 1000, seed=0).rows[-3:]
    for other in others:
        assert adaptive["DPNR"] > other["DPNR"]
        assert adaptive["error rate"] < other["error rate"]


def test_a_higher_travel_weight_shortens_the_path():
    distances = [row["distance"] for row in simulations.path_planning(50, seed=0).rows]
    assert (np.diff(distances) < 0).all()


def test_toptimal_converges_to_the_optimal_design():
    rows = future_work.convergence(200, seed=0).rows
    assert rows[0]["efficiency"] < 0.999 < rows[-1]["efficiency"] <= 1 + 1e-9
    assert rows[-1]["distance"] < 0.003


def test_the_model_prior_moves_the_design_to_where_the_likely_models_differ():
    low_degrees, _, high_degrees = future_work.priors(200, seed=0).rows
    assert low_degrees["middle"] > low_degrees["near ±½"]
    assert high_degrees["near ±½"] > 5 * high_degrees["middle"]


def test_chwiruts_readings_choose_the_certified_model(data):
    x, y = np.loadtxt(data / "nist_chwirut1.csv", delimiter=",", skiprows=1).T
    priors = [stats.lognorm(1, scale=scale) for scale in (0.1, 0.01, 0.01, 100, 1)]
    models = [
        ae.NonlinearModel(lambda x, b: np.exp(-b[0] * x) / (b[1] + b[2] * x), priors[:3]),
        ae.NonlinearModel(lambda x, b: b[0] * np.exp(-b[1] * x), priors[3:]),
        ae.LinearModel(lambda x: [1, x], sd=100),
    ]
    state = told(ae.ModelSelection(models, x, noise=3.36, c=1, budget=214), range(214), y)
    assert state.model_probability[0, 0] > 1 - 1e-12
    certified = np.exp(-0.19027818370 * x) / (6.1314004477e-3 + 1.0530908399e-2 * x)
    np.testing.assert_allclose(state.model_fit[0, 0], certified, rtol=1e-4)
    np.testing.assert_allclose(state.model_mean[0, 0], certified, atol=0.3)
    assert told(
        ae.ModelSelection(models[1:], x, noise=3.36, c=1, budget=214), range(214), y
    ).none_fits()


def test_fendts_sensors_choose_a_spatial_field_over_a_constant(data):
    sensors = np.loadtxt(data / "fendt_sensors.csv", delimiter=",", skiprows=1, usecols=(1, 2))
    hour = np.loadtxt(data / "fendt_soil_temperature.csv", delimiter=",", skiprows=1)[200, 1:]
    level = ae.LinearModel(lambda x: [1], mean=20, sd=3)
    spatial = ae.GaussianProcess(sd=0.5, length=150, mean=level, kernel="exponential")
    problem = ae.ModelSelection([spatial, level], sensors, noise=0.35, c=1, once=True)
    kernel = 0.25 * np.exp(-np.linalg.norm(sensors[:, None] - sensors, axis=2) / 150)
    one, other = (
        stats.multivariate_normal(cov=9 + part + 0.35**2 * np.eye(50)).logpdf(hour - 20)
        for part in (kernel, 0)
    )
    state = told(problem, range(50), hour)
    assert state.model_probability[0, 0] > 0.99
    assert np.log(state.cost[0]) == pytest.approx(other - np.logaddexp(one, other), abs=1e-8)
