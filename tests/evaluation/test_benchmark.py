"""The benchmark and solve commands, the report, and the pictures."""

import csv
import html.parser
import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from test_seeds import CHEAP, NORMAL, cost, reads

import active_env as ae
from active_env import agents
from active_env.cli.figures import optimality
from active_env.evaluation import scoring, suite
from active_env.evaluation.results import AgentResult, Results
from active_env.reporting.estimate import Estimate
from active_env.reporting.pictures.task import draw

SAMPLE = (Path(__file__).parents[1] / "formats") / "results_v1.json"
RULES = """
import numpy as np

def five(state):
    return np.where(state.n_samples < 5, 0, state.stop)

def informed(state):
    return np.where(state.n_samples < 5, state.fisher.argmax(axis=1), state.stop)

def broken(state):
    raise KeyError("oops")

Myopic = five
seeds = {"Calibration": [five, informed]}

import active_env as ae
from scipy import stats

problem = ae.Problem(stats.norm(), [ae.LinearSource([1], 1)], c=100, name="Own")
"""


@pytest.fixture
def run(command_line, tmp_path):
    """Runs a command line, checks its exit status, and returns what it printed."""
    (tmp_path / "rules.py").write_text(RULES)

    def run(line, status=0):
        ended_with, output, errors = command_line(line)
        assert ended_with == status, errors
        return errors if status else output

    return run


class Page(html.parser.HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.links, self.texts = [], [], []
        self.feed(path.read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.links += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, text):
        self.texts.append(text)


def read_csv(path):
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def test_the_benchmark_follows_its_protocol(run):
    (record,) = json.loads(run("benchmark threshold --json"))["tasks"]
    expected = {"Optimal", "Myopic", "Greedy", "CAE", "Chernoff", "AtiaAeron", "Random"}
    assert set(record["agents"]) - {"PPO"} == expected
    assert (record["seed"], record["episodes"]) == (5350, 20_000)
    again = ae.evaluate("Threshold", agents.Myopic(), 20_000, 5350)["Myopic"]
    myopic = record["agents"]["Myopic"]
    assert myopic["total_cost"]["mean"] == pytest.approx(again.total_cost.mean())
    mean, margin = Estimate.from_dict(myopic["excess"])
    assert abs(mean - (14.1562 / 14.1462 - 1)) < 2 * margin < mean / 3


def test_it_plays_the_shipped_policy_without_pytorch():
    code = "import sys; from active_env.cli import app; app(standalone_mode=False); "
    code += "assert 'torch' not in sys.modules"
    line = [sys.executable, "-c", code, "benchmark", "ExpErlang", "--episodes", "500", "--json"]
    (record,) = json.loads(subprocess.check_output(line))["tasks"]
    assert record["agents"]["PPO"]["excess"]["mean"] < 0.02


def test_users_agents_join_the_tables_and_the_report(run, tmp_path):
    guests = " ".join(f"--agent rules.py:{name}" for name in ("five", "informed", "Myopic"))
    printed = run(f"benchmark Calibration ModelSelection {guests} --episodes 300 --report out")
    stored = json.loads((tmp_path / "out/results.json").read_text())
    solved, unsolved = (record["agents"] for record in stored["tasks"])
    # Five readings of quantity + bias leave a variance of 1 − 1/10.05.
    paid = 5 + 1000 * (1 - 1 / 10.05)
    assert solved["five"]["excess"]["mean"] == pytest.approx(paid / 62.2292 - 1, rel=1e-5)
    assert solved["Myopic"] == solved["five"] != solved["Myopic (built-in)"]
    best = min(figures["total_cost"]["mean"] for figures in unsolved.values())
    share = best / unsolved["five"]["total_cost"]["mean"]
    assert unsolved["five"]["excess"]["mean"] == pytest.approx(1 / share - 1)
    score = stored["scores"]["five"]
    assert score["mean"] == pytest.approx(100 * np.sqrt(share * 62.2292 / paid), rel=1e-5)
    assert (score["tasks"], stored["scores"]["informed"]["tasks"]) == (2, 1)
    assert "informed is left out: ValueError: Fisher information" in printed

    rows = {(r["task"], r["agent"], r["figure"]): r for r in read_csv(tmp_path / "out/results.csv")}
    assert float(rows["Calibration-v0", "five", "total_cost"]["mean"]) == pytest.approx(paid)
    assert float(rows["suite", "five", "score"]["margin"]) == score["margin"]
    page = Page(tmp_path / "out/index.html")
    assert (page.tags.count("table"), page.tags.count("img")) == (3, 3)
    assert all(link.startswith(("#", "data:image/png")) for link in page.links)
    assert run("benchmark --from out") == printed


def test_a_label_gathers_seeds_and_a_task_may_be_a_users(run):
    guests = "--agent mine=rules.py:seeds --agent mine=rules.py:five --agent Greedy=rules.py:five"
    guests += " --agent CAE=0.5 --agent loose=CAE=0.5"
    stored = json.loads(run(f"benchmark Calibration rules.py:problem {guests} --json"))
    assert stored["own_agents"] == ["mine", "Greedy", "CAE=0.5", "loose"]
    assert [len(record["seeds"]["mine"]) for record in stored["tasks"]] == [3, 1]
    assert (stored["protocol"], stored["tasks"][1]["task"]) == ("custom", "Own")


@pytest.mark.parametrize("names", ["Myopic rules.py:Myopic", "rules.py:Myopic Myopic"])
def test_evaluate_leaves_a_user_their_label(run, names):
    rows = json.loads(run(f"evaluate Calibration {names} --episodes 5 --json"))["agents"]
    readings = {name: row["n_samples"]["mean"] for name, row in rows.items()}
    assert readings == {"Myopic": 5, "Myopic (built-in)": 6}


def test_an_unlabelled_entry_is_no_seed_of_another(run):
    guests = "--agent rules.py:five --agent five=rules.py:informed"
    stored = json.loads(run(f"benchmark Calibration {guests} --episodes 5 --json"))
    assert stored["own_agents"] == ["rules.py:five", "five"]


def test_stored_results_of_version_1_still_open(run, tmp_path):
    printed = run(f"benchmark --from {SAMPLE} --report out")
    assert "J* = 62.2292" in printed
    assert "76 ± 0" in Page(tmp_path / "out/index.html").texts


@pytest.mark.parametrize("name", ["=1+1", "@SUM(A1)", "<script>alert(1)</script>", "[red]$\\x{$"])
def test_a_name_stays_text(run, tmp_path, name):
    stored = json.loads(SAMPLE.read_text())
    del stored["tasks"][1:]
    text = json.dumps(stored).replace('"Myopic"', json.dumps(name))
    (tmp_path / "named.json").write_text(text.replace('"blank"', json.dumps(name)))
    assert name in run("benchmark --from named.json --report out")
    page = Page(tmp_path / "out/index.html")
    assert name in page.texts
    assert "script" not in page.tags
    names = {row["agent"] for row in read_csv(tmp_path / "out/results.csv")}
    assert (f"'{name}" if name[0] in "=@" else name) in names


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("benchmark Ramsy", "did you mean 'Ramsey-v0'"),
        ("benchmark --agent rules.py:fiv", "did you mean 'five'"),
        ("benchmark Calibration --episodes 5 --agent rules.py:broken", "failed on every task"),
        ("benchmark Calibration --episodes 0", "episodes must be"),
        ("benchmark --full --episodes 5", "either full or episodes"),
        ("benchmark --report rules.py", "rules.py"),
        ("benchmark --report rules.py/out", "choose another folder"),
        ("benchmark --agent mine=PPO", "leave it out"),
        ("benchmark --from rules.py", "holds no benchmark"),
        ("benchmark --from newer.json", "upgrade active-env"),
        ("benchmark Ramsey --from newer.json", "leave out tasks"),
        ("solve RamseyLong", "use a budget of at most 8"),
    ],
)
def test_bad_input_gets_one_line(run, tmp_path, line, message):
    (tmp_path / "newer.json").write_text('{"format_version": 2}')
    (error,) = run(line.replace("benchmark", "benchmark --report out"), status=2).splitlines()
    assert message in error
    assert not (tmp_path / "out").exists()


def test_solve_prints_the_optimum_and_each_first_action(run):
    solved = json.loads(run("solve ExpErlang --budget 1 --json"))
    # A reading of shape s leaves 2/(2 + s) of the prior's variance, 1/4.
    expected = {"exponential": 1 + 250 * 2 / 3, "erlang": 1 + 250 / 2}
    assert solved["first_readings"] == pytest.approx(expected, rel=1e-5)
    assert (solved["value"], solved["stop_at_once"]) == pytest.approx((126, 250), rel=1e-5)
    assert "J* = 62.2292" in run("solve Calibration")


def test_the_scores_interval_covers_the_truth():
    random, problem, covered = np.random.default_rng(0), ae.task("RamseyLong"), 0
    for _ in range(1000):
        excesses = []
        for ratio, episodes in [(1.1, 300), (3.0, 100)]:
            best = random.gamma(4, size=episodes)
            costs = {"best": best, "own": ratio * best * random.gamma(5, 1 / 5, episodes)}
            by_agent = {name: AgentResult(paid, *[None] * 5) for name, paid in costs.items()}
            excesses.append([scoring.excess(Results(problem, 0, by_agent), "own", "best")])
        mean, margin = scoring.score(excesses)
        covered += abs(mean - 100 / np.sqrt(3.3)) < margin
    assert 930 <= covered <= 980


def test_every_task_with_its_own_episodes_is_in_the_suite():
    assert set(suite._FEWER_EPISODES) <= set(ae.task_ids("all"))
    assert len(set(map(suite.seed_of, ae.task_ids("all")))) == len(ae.task_ids("all"))


def test_the_plot_shows_the_split_and_the_optimums_stops():
    picture = ae.evaluate("Calibration", agents.Myopic(), 20).plot()
    losses, split, _, _, stops = picture.axes
    assert picture.get_suptitle() == "Calibration-v0 (c=1000, budget=100), 20 episodes"
    assert losses.patches[0].get_width() == pytest.approx(7600 / 62.2292 - 100, 1e-4)
    assert sum(bar.get_width() for bar in split.patches) == pytest.approx(1)
    assert [set(line.get_xdata()) for line in stops.lines] == [{30}, {6}]
    assert picture._repr_png_().startswith(b"\x89PNG")


def test_every_bar_shows_its_value_and_a_hidden_agent_is_named():
    rules = {f"reads {n}": reads(n) for n in (*range(4, 15), 0, 1)}
    picture = ae.evaluate(NORMAL, rules, 5).plot()
    expected = sorted(100 * (cost(n) / 19 - 1) for n in (*range(4, 15), 1))
    assert [bar.get_width() for bar in picture.axes[0].patches] == pytest.approx(expected, abs=1e-3)
    assert picture.axes[0].get_xlim()[1] > expected[-1]
    assert "The 12 best of 13 agents; not shown: reads 0" in picture.get_suptitle()


def test_an_agent_keeps_its_mark_whatever_its_rank():
    def marks(problem):
        results = ae.evaluate(problem, {"a": reads(5), "b": reads(9), "Myopic": reads(0)}, 5)
        looks = [(line.get_color(), line.get_marker()) for line in results.plot().axes[2].lines]
        return dict(zip(results.ranking, looks, strict=True))

    first, second = marks(NORMAL), marks(CHEAP)
    assert first == second and list(first) != list(second) and len(set(first.values())) == 3


@pytest.mark.parametrize(
    "problem", ["AdaptiveTest", ae.task("Threshold", beta=5, budget=3)], ids=str
)
def test_one_episode_without_a_reading_can_be_drawn(problem):
    results = ae.evaluate(problem, lambda state: np.full(len(state), state.stop), 1)
    record = json.loads(json.dumps(results.to_dict(pictures=True), allow_nan=False))
    assert draw(record).png() == results.plot().png()


def test_a_fixed_beta_falls_further_behind_the_optimum_as_c_grows():
    for c, known in {1e3: 1.18, 1e4: 1.26}.items():
        problem = optimality.without_budget("ExpErlang-v0", "c", c)
        ratios = optimality.cost_ratios(problem, 5000, seed=0)
        assert ratios["CAE"].mean == pytest.approx(known, abs=0.005 + 2 * ratios["CAE"].margin)
        assert ratios["AtiaAeron"].mean < 1.005
        assert ratios["Myopic"] == pytest.approx(Estimate(1, 0), abs=1e-4)


def test_ctrl_c_keeps_the_finished_tasks(command_line, tmp_path):
    rule = "def rule(state):\n    if state.stop == 4:\n        raise KeyboardInterrupt\n"
    (tmp_path / "rules.py").write_text(f"{rule}    return 0 * state.episode")
    line = "benchmark Threshold Ramsey --episodes 50 --agent rules.py:rule --report out"
    assert command_line(line)[0] == 130
    assert ae.Benchmark.load(tmp_path / "out/interrupted").to_dict()["scores"]["rule"]["tasks"] == 1
