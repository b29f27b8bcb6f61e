"""The training steps that a benchmark records and shows."""

import json
import re
from pathlib import Path

import pytest
from test_benchmark import RULES, Page, read_csv
from test_seeds import CHEAP, NORMAL, reads

import active_env as ae
from active_env.reporting import tables

RELEASED = Path(__file__).parents[1] / "formats" / "results_v1_entries.json"


def steps_of(agents, tasks, **options):
    return [
        r["steps"] for r in ae.benchmark(agents, tasks, episodes=5, **options).to_dict()["tasks"]
    ]


def test_steps_are_declared_by_label_and_by_task():
    agents = {"a": reads(1), "b": reads(2), "c": reads(3), "d": reads(4)}
    assert steps_of(agents, [NORMAL, CHEAP], steps={"a": 1e6, "b": {CHEAP: 500}, "c": 0}) == [
        {"a": 10**6, "b": None, "c": 0, "d": None},
        {"a": 10**6, "b": 500, "c": 0, "d": None},
    ]


def test_a_policy_counts_its_own_unless_its_label_is_declared():
    policy = ae.agents.pretrained("Calibration")
    agents = {"file": policy, "rule": reads(1), "mixed": [policy, reads(1)]}
    done = policy.training["steps_done"]
    ours = {"PPO": done, "file": done}
    assert steps_of(agents, "Calibration") == [ours | {"rule": None, "mixed": None}]
    assert steps_of(agents, "Calibration", steps=7) == [ours | {"rule": 7, "mixed": 7}]
    assert steps_of(agents, "Calibration", steps={"file": 10**7})[0]["file"] == 10**7


def test_every_table_shows_them(command_line, tmp_path):
    (tmp_path / "rules.py").write_text(RULES)
    entries = "--agent rules.py:five --agent rules.py:informed --steps five=1.5M"
    _, printed, _ = command_line(f"benchmark Calibration {entries} --episodes 5 --report out")
    for row in ("five +1.5M", "informed +not stated", "PPO +2.01M"):
        assert len(re.findall(f"^{row} ", printed, re.MULTILINE)) == 2  # the task's and the score's
    assert {"1.5M", "not stated", "2.01M"} <= set(Page(tmp_path / "out/index.html").texts)
    assert "Training steps & 1.5M & not stated &" in (tmp_path / "out/table.tex").read_text()
    rows = {(row["agent"], row["steps"]) for row in read_csv(tmp_path / "out/results.csv")}
    assert {row for row in rows if row[1]} == {
        ("five", "1500000"),
        ("informed", "not stated"),
        ("PPO", "2007040"),
    }


@pytest.mark.parametrize(
    ("counts", "shown"),
    [
        ([999_999, 10**6], "1M"),
        ([999_424], "999k"),
        ([2 * 10**9, 0, 12], "0 to 2B"),
        ([None, 1500], "1.5k or not stated"),
    ],
)
def test_steps_over_several_tasks(counts, shown):
    records = [{"seeds": {"a": []}, "steps": {"a": count}} for count in counts]
    assert tables.training_steps(records, "a") == shown


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("--steps fiev=1M", "did you mean 'five'"),
        ("--steps many", "takes 1M, 500k"),
        ("--steps five=-1", "whole number from 0"),
        ("--steps nan", "whole number from 0"),
        ("--steps 1 --steps 2", "twice"),
        ("--steps 1 --steps five=2", "one number for all"),
        ("--difference five fiev", "did you mean 'five'"),
        ("--resume", "--report DIR"),
    ],
)
def test_bad_options_are_refused_before_the_run(command_line, tmp_path, words, message):
    (tmp_path / "rules.py").write_text(RULES)
    status, printed, error = command_line(f"benchmark Calibration --agent rules.py:five {words}")
    assert (status, printed) == (2, "") and message in error


def test_the_releases_results_open_whole_with_no_steps_stated(tmp_path):
    results = ae.Benchmark.load(RELEASED)
    results.save(tmp_path)
    assert json.loads((tmp_path / "results.json").read_text()) == json.loads(RELEASED.read_text())
    assert re.search(r"^mine +2 +not stated ", str(results), re.MULTILINE)
    with pytest.raises(ValueError, match="no episodes to pair"):
        results.difference("mine", "Myopic")
    with pytest.raises(ValueError, match="stored too little"):
        ae.Benchmark.merge(results, results)
