"""`ae.benchmark` from Python: entries, training seeds, own tasks, and what a paper needs."""

import csv
import json

import numpy as np
import pytest
from scipy import stats

import active_env as ae
from active_env.evaluation import scoring
from active_env.reporting.estimate import Estimate

# n readings cost n + 100/(n + 1), which is least at nine: J* = 19.
NORMAL = ae.Problem(stats.norm(), [ae.LinearSource([1], 1)], c=100, budget=30, name="Normal")
CHEAP = NORMAL.replace(c=36)  # J* = 11


def reads(count):
    return lambda state: np.where(state.n_samples < count, 0, state.stop)


def cost(count, c=100):
    return count + c / (count + 1)


def tasks_of(agents, tasks):
    return ae.benchmark(agents, tasks, episodes=20).to_dict()["tasks"]


@pytest.fixture(scope="module")
def results():
    entry = {NORMAL: [reads(n) for n in (3, 4, 7)], CHEAP: [reads(n) for n in (1, 2, 3)]}
    return ae.benchmark({"mine": entry, "half": {CHEAP: reads(5)}}, [NORMAL, CHEAP], episodes=20)


def test_seeds_give_one_row_with_the_interval_of_their_means(results):
    record, costs = results.to_dict()["tasks"][0], [cost(n) for n in (3, 4, 7)]
    expected = np.array(Estimate.of(np.array(costs)))
    row = {name: Estimate.from_dict(value) for name, value in record["agents"]["mine"].items()}
    assert row["total_cost"] == pytest.approx(expected)
    assert row["difference_from_best"] == pytest.approx(expected - [19, 0])
    assert row["excess"] == pytest.approx((expected - [19, 0]) / 19)
    assert [seed["total_cost"]["mean"] for seed in record["seeds"]["mine"]] == pytest.approx(costs)
    lines = [line.split() for line in str(results).splitlines()]
    assert [line[1] for line in lines if line[:1] == ["mine"]] == ["3"] * 3
    assert record["left_out"] == {"half": "it has no agent for this task"}


def test_the_score_is_the_geometric_mean_over_tasks_and_seeds(results):
    shares = [19 / cost(n) for n in (3, 4, 7)] + [11 / cost(n, 36) for n in (1, 2, 3)]
    assert results.scores["mine"].mean == pytest.approx(100 * stats.gmean(shares))
    assert results.scores["half"] == pytest.approx((100, 0))


@pytest.mark.parametrize(("seeds", "spread"), [(2, 0.1), (5, 0.1), (5, 0.02), (5, 0.0), (10, 0.05)])
def test_intervals_cover_seeds_and_episodes(seeds, spread):
    """One network a seed plays four tasks, so its luck is the same on all."""
    random, covered = np.random.default_rng(0), np.zeros(2)
    for _ in range(500):
        luck = random.normal(0, spread, (seeds, 1))
        shared, own = random.gamma(4, 1 / 4, (4, 1, 200)), random.gamma(9, 1 / 9, (4, seeds, 200))
        tasks = [list(map(Estimate.of, task)) for task in 2 * np.exp(luck) * shared * own - 1]
        row, score = Estimate.over_seeds(tasks[0]), scoring.score(tasks)
        covered[0] += abs(row.mean - (2 * np.exp(spread**2 / 2) - 1)) < row.margin
        covered[1] += abs(score.mean - 50) < score.margin
    assert 0.93 <= covered.min() / 500 <= covered.max() / 500 < 1


def test_the_best_rows_seeds_widen_the_differences_from_it():
    sources = [ae.Source(stats.poisson, mu=lambda theta: theta**2)]
    problem = ae.Problem(stats.uniform(1, 2), sources, c=1e-3, budget=3)  # unsolved; never read
    known = ae.evaluate(problem, {"three": reads(3)}, 20, regret=False)
    seeds = ae.evaluate(problem, {n: reads(n) for n in range(3)}, 20, regret=False)
    rows = scoring.compared(known, {"mine": list(seeds.values())})["agents"]
    assert list(rows) == ["mine", "three"]
    difference = Estimate.from_dict(rows["three"]["difference_from_best"])
    assert difference == pytest.approx((2, stats.t.ppf(0.975, 2) / np.sqrt(3)), abs=1e-3)


@pytest.mark.parametrize("label", ["PPO", "Optimal", "CAE", "BoxHill"])
def test_a_users_label_is_theirs(label):
    def played(label):
        return ae.benchmark({label: reads(2)}, ["Threshold", "Calibration"], episodes=20)

    clashing, plain = played(label), played("mine")
    renamed = {"mine": label, label: f"{label} (built-in)"}
    assert clashing.scores == {renamed.get(name, name): s for name, s in plain.scores.items()}
    assert clashing.to_latex([label]) == plain.to_latex(["mine"]).replace("mine", label)
    ours, theirs = (r.plot(list(r.scores)).axes[0].lines for r in (plain, clashing))
    if label != "BoxHill":  # which plays neither task, so its mark is free
        assert [line.get_color() for line in ours] == [line.get_color() for line in theirs]


def test_a_curves_baseline_gives_way_to_a_users_label():
    curves = [ae.LearningCurve(NORMAL, 5) for _ in range(2)]
    curves[0].record(reads(2), 1, label="Myopic")
    curves[1].record(reads(2), 1)
    lines = {line.get_label(): line for line in curves[0].plot().axes[0].lines}
    assert lines["Myopic"].get_ydata() == pytest.approx([100 * (cost(2) / 19 - 1)])
    assert lines["Myopic (built-in)"].get_ydata()[0] == pytest.approx(0, abs=1e-3)
    (legend,) = ae.LearningCurve.plot_all(curves).legends
    assert [text.get_text() for text in legend.texts].count("Myopic") == 2


def test_one_failing_seed_leaves_out_the_whole_row():
    entry = {NORMAL: [reads(1), lambda state: 1 / 0], CHEAP: reads(1)}
    first, second = tasks_of({"mine": entry}, [NORMAL, CHEAP])
    assert first["left_out"] == {"mine": "ZeroDivisionError: division by zero (seed 1)"}
    assert "mine" not in first["agents"] and "mine" in second["agents"]


def test_a_policy_is_a_seed_only_of_its_own_task():
    policies = [ae.agents.pretrained(name) for name in ("Calibration", "ExpErlang", "ExpErlang")]
    variant = ae.task("Calibration", budget=5)
    *standard, changed = tasks_of({"mine": policies}, ["Calibration", "ExpErlang", variant])
    assert [len(record["seeds"]["mine"]) for record in standard] == [1, 2]
    assert changed["task"] == "Calibration-v0 (c=1000, budget=5)"
    assert "does not fit" in changed["left_out"]["mine"] and "PPO" not in changed["agents"]


def test_built_in_agents_that_do_not_fit_an_own_problem_are_left_out():
    steps = ae.Source(stats.bernoulli, p=lambda theta: np.where(theta > 0.5, 0.9, 0.1))
    suite = ae.benchmark(tasks=ae.Problem(stats.uniform(), [steps], c=100, budget=4)).to_dict()
    assert (suite["protocol"], set(suite["scores"])) == ("custom", {"Myopic", "Greedy", "Random"})
    assert "no Fisher information" in suite["tasks"][0]["left_out"]["CAE"]


@pytest.mark.parametrize(
    ("agents", "tasks", "message"),
    [
        ({"mine": {"Ramsy": reads(1)}}, "Ramsey", "did you mean 'Ramsey-v0'"),
        ({"mine": {0: reads(1)}}, "Ramsey", "takes task ids or Problems"),
        ({"mine": {"Threshold": reads(1)}}, "Ramsey", "no agent for any"),
        ({"mine": []}, "Ramsey", "no agent for any"),
        ({"mine": [reads(1), "seed1.pt"]}, "Ramsey", "an agent must be"),
        ({"Ramsey-v0": reads(1)}, "Ramsey", "is a task, not a label"),
        (None, [], "there is no task"),
        (None, NORMAL.replace(beta=2), "needs no reading"),
        (None, [ae.Problem(stats.norm(0, s), NORMAL.sources, c=9) for s in (1, 2)], "name="),
    ],
)
def test_bad_input_names_its_remedy(agents, tasks, message):
    with pytest.raises((ValueError, TypeError), match=message):
        ae.benchmark(agents, tasks, episodes=5)


def test_the_latex_table(results):
    lines = results.to_latex(["half", "mine"]).splitlines()
    cells = [[cell.strip(" \\") for cell in line.split("&")] for line in lines if "&" in line]
    assert cells[0][1:] == ["half", "mine"]
    assert cells[1][:2] == ["Normal (c=100, budget=30)", "--"]
    assert cells[1][2].startswith(f"${100 * (28 + 24 + 19.5) / 57 - 100:.1f}{{")
    assert cells[-3:] == [
        ["Tasks scored", "1", "2"],
        ["Training steps", "not stated", "not stated"],
        ["Training seeds", "1", "3"],
    ]
    with pytest.raises(ValueError, match="did you mean 'mine'"):
        results.to_latex(["mien"])


def test_names_stay_text_in_latex(results):
    name = json.dumps("[a_b] & 5% \\input{x}\n\n$#~^<λ")
    renamed = ae.Benchmark(json.loads(json.dumps(results.to_dict()).replace('"mine"', name)))
    escaped = r"{[}a\_b] \& 5\% \textbackslash{}input\{x\} \$\#"
    assert escaped + r"\textasciitilde{}\textasciicircum{}$<$$\lambda$ &" in renamed.to_latex()


def test_the_figure_shows_the_score_and_each_seed(results):
    scores, excesses = results.plot(["mine"]).axes
    assert scores.lines[0].get_xdata() == [results.scores["mine"].mean]
    assert scores.get_yticklabels()[0].get_text() == "mine\n3 seeds"
    ticks = next(line for line in excesses.lines if line.get_marker() == "|")
    assert ticks.get_xdata() == pytest.approx([100 * (cost(n) / 19 - 1) for n in (3, 4, 7)])


def test_it_saves_and_loads(results, tmp_path):
    results.save(tmp_path / "paper")
    assert str(ae.Benchmark.load(tmp_path / "paper")) == str(results)
    assert (tmp_path / "paper/table.tex").read_text(encoding="utf-8") == results.to_latex()
    figure = (tmp_path / "paper/figure.pdf").read_bytes()
    assert figure.startswith(b"%PDF") and b"/Type3" not in figure
    with (tmp_path / "paper/results.csv").open(encoding="utf-8", newline="") as file:
        scores = {r["agent"]: r for r in csv.DictReader(file) if r["figure"] == "score"}
    assert [(scores[n]["seeds"], scores[n]["tasks"]) for n in ("mine", "half", "Myopic")] == [
        ("3", "2"),
        ("1", "1"),
        ("", "2"),
    ]


def narrow_line(place, name="Custom"):
    def chance(theta):
        return 0.2 + 0.5 * theta + 0.2 * (abs(theta - place) < 1e-5)

    return ae.Problem(
        stats.uniform(), [ae.Source(stats.bernoulli, p=chance)], c=9, budget=3, name=name
    )


def test_tasks_that_share_a_fingerprint_are_neither_dropped_nor_mixed_up():
    left, right = narrow_line(0.31, "left"), narrow_line(0.62, "right")
    assert left.fingerprint == right.fingerprint
    reads = lambda count: lambda state: np.where(state.n_samples < count, 0, 1)  # noqa: E731
    network = lambda values: np.tile([1.0, 0.0], (len(values), 1))  # noqa: E731
    entries = {
        "both": {left: reads(1), right: reads(2)},
        "one": {left: reads(1)},
        "trained": [ae.from_network(network, trained_on=right)],
    }
    first, second = ae.benchmark(entries, [left, right], episodes=20).to_dict()["tasks"]
    assert [one["agents"]["both"]["n_samples"]["mean"] for one in (first, second)] == [1, 2]
    assert (first["left_out"].keys() & entries, second["left_out"].keys() & entries) == (
        {"trained"},
        {"one"},
    )
    with pytest.raises(ValueError, match="two different tasks"):
        ae.benchmark(tasks=[narrow_line(0.31), narrow_line(0.62)], episodes=20)
    with pytest.raises(ValueError, match="no agent for any"):
        ae.benchmark({"mine": {narrow_line(0.31): reads(1)}}, narrow_line(0.62), episodes=20)
