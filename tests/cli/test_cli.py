"""`list`, `evaluate` and `reproduce`, and how every command fails."""

import json

import matplotlib.image
import pytest

import active_env as ae
from active_env import cli

OWN_FILE = """
import numpy as np
from scipy import stats
import active_env as ae

problem = ae.Problem(stats.norm(), [ae.LinearSource([1], 1)], c=100)

def four_readings(state):
    return np.where(state.n_samples < 4, 0, state.stop)

def broken(state):
    return state.variance
"""


@pytest.fixture
def command(command_line, tmp_path):
    (tmp_path / "own.py").write_text(OWN_FILE)
    return command_line


def test_list(command):
    listed = [entry["task"] for entry in json.loads(command("list --json")[1])]
    assert listed[:11] == ae.task_ids() and sorted(listed) == sorted(ae.task_ids("all"))
    assert "Ramsey-v0" in command("list")[1]


def test_evaluate_own_problem_and_rule(command):
    status, output, _ = command("evaluate own.py:problem own.py:four_readings cae=0.1001 --json")
    means = {k: v["total_cost"]["mean"] for k, v in json.loads(output)["agents"].items()}
    assert (status, means) == (0, pytest.approx({"four_readings": 4 + 100 / 5, "CAE=0.1001": 19}))


def test_reproduce_figure_one(command, tmp_path):
    _, output, _ = command("reproduce readings --episodes 1000 --json")
    rows = json.loads(output)["readings-ExpErlang-v0"]
    assert [row["CAE"] for row in rows] == pytest.approx([12.81, 25.30, 62.82, 125.3], rel=0.05)
    for name in ("ExpErlang", "GaussianVariance"):
        assert matplotlib.image.imread(tmp_path / "figures" / f"readings-{name}-v0.png").std() > 0


@pytest.mark.parametrize("name", [entry.name for entry in cli.app.registered_commands])
def test_help_has_an_example(command, name):
    status, output, _ = command(f"{name} --help")
    assert status == 0
    assert f"active-env {name}" in output.partition("Example")[2]


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("evaluate Ramsay", "did you mean 'Ramsey-v0'"),
        ("evaluate Ramsey Myopia", "did you mean 'Myopic'"),
        ("evaluate Ramsey Myopic=3", "no setting"),
        ("evaluate Ramsey CAE=low", "beta must be a positive number"),
        ("evaluate Ramsey missing.py:rule", "no file"),
        ("evaluate Ramsey own.py", "own.py:name"),
        ("evaluate Ramsey own.py:four_reading", "did you mean 'four_readings'"),
        ("evaluate Calibration own.py:broken", "variance"),
        ("evaluate Ramsey --c -1", "c must be positive"),
        ("evaluate Ramsey --episodes many", "--episodes"),
        ("reproduce figure9", "unknown part"),
        ("evalute", "evalute"),
    ],
)
def test_bad_input_gets_one_line(command, line, cause):
    status, output, errors = command(line)
    assert (status, output, errors.count("\n")) == (2, "", 1)
    assert cause in errors
