"""Resuming and merging benchmarks gives the results of one unbroken run, or a refusal."""

import copy
import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from test_pairing import below
from test_seeds import CHEAP, NORMAL, reads

import active_env as ae
from active_env.evaluation import resuming, suite

TASKS = [NORMAL.replace(name="first"), CHEAP.replace(name="second")]


class Killed(BaseException):
    pass


def kill(record):
    raise Killed


@pytest.fixture
def played(monkeypatch):
    """The labels of the tasks that are played in full. Nothing is drawn."""
    labels, run = [], suite._run_task
    monkeypatch.setattr(suite, "_run_task", lambda job, n: labels.append(job.label) or run(job, n))
    monkeypatch.setattr(ae.Benchmark, "save", lambda r, out: resuming.write_results(out, r._suite))
    return labels


@pytest.fixture
def resume(tmp_path, played):
    """Kills a benchmark of these agents after its first task, and gives the call that goes on."""

    def start(agents):
        options = {"agents": agents, "tasks": TASKS, "episodes": 200, "out": tmp_path / "out"}
        with pytest.raises(Killed):
            ae.benchmark(**options, on_task=kill)
        played.clear()
        return lambda **changes: ae.benchmark(**options | changes, resume=True)

    return start


def test_finished_tasks_are_not_played_again(resume, played, tmp_path):
    go_on = resume({"mine": [reads(2), reads(3)]})
    results = go_on(agents={"mine": [reads(2), reads(3)]}, steps=5)
    assert played == ["second"] and not (tmp_path / "out/interrupted").exists()
    assert go_on(steps=5).to_dict() == results.to_dict() and played == ["second"]
    unbroken = ae.benchmark({"mine": [reads(2), reads(3)]}, TASKS, episodes=200, steps=5)
    assert results.to_dict() == unbroken.to_dict()


def rarely(episode):
    return lambda state: np.where((state.n_samples < 2) & (state.episode != episode), 0, 1)


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"episodes": 300}, "200 episodes a task against 300"),
        ({"episodes": None, "full": True}, "against the full protocol"),
        ({"tasks": TASKS[1]}, "first is not asked for"),
        ({"tasks": CHEAP.replace(name="first")}, "the c of first: 100.0 against 36.0"),
        (
            {
                "tasks": ae.Problem(
                    NORMAL.prior, [ae.LinearSource([1], 2)], c=100, budget=30, name="first"
                )
            },
            "another problem under that name",
        ),
        ({"agents": {"other": rarely(-1)}}, "their entries"),
        ({"agents": {"mine": [rarely(-1)] * 2}}, "seeds of mine on first: 1 against 2"),
        ({"agents": {"mine": rarely(199)}}, "the entry mine, which plays first differently"),
        ({"agents": {"mine": lambda state: 1 / 0}}, "mine no longer plays first"),
    ],
)
def test_what_differs_is_refused_and_nothing_is_lost(resume, played, changes, cause):
    go_on = resume({"mine": rarely(-1)})
    with pytest.raises(ValueError, match=f"cannot resume .*{cause}"):
        go_on(**changes)
    played.clear()
    go_on()
    assert played == ["second"]


def test_an_agent_whose_file_has_changed_is_refused(resume, tmp_path):
    (file := tmp_path / "weights").write_text("2")
    go_on = resume({"mine": lambda state: reads(int(file.read_text()))(state)})
    file.write_text("3")
    with pytest.raises(ValueError, match="the entry mine"):
        go_on()


def test_other_code_that_plays_alike_is_checked_in_full(resume, played):
    resume({"mine": reads(2)})(agents={"mine": rarely(-1)})
    assert played == ["first", "second"]


def test_a_random_agent_is_known_by_its_code(resume, played):
    resume({"mine": lambda state: np.random.default_rng().integers(2, size=len(state))})()
    assert played == ["second"]


def test_an_entry_that_failed_gets_another_try(resume, tmp_path):
    file = tmp_path / "weights"
    go_on = resume({"mine": lambda state: reads(int(file.read_text()))(state)})
    file.write_text("3")
    assert go_on().to_dict()["scores"]["mine"]["tasks"] == 2


def test_a_network_is_known_by_its_weights():
    import torch

    def digest(network):
        return resuming.digest(NORMAL, {"mine": [ae.from_network(network, trained_on=NORMAL)]})

    twin = copy.deepcopy(network := torch.nn.Linear(3, 2))
    assert digest(twin) == digest(network) is not None
    twin.bias.data[0] += 1e-6
    assert digest(twin) != digest(network)


def test_an_sb3_file_tells_its_steps_and_is_known_again(played, command_line, tmp_path):
    from stable_baselines3 import A2C

    from active_env.train import make_vec_env

    A2C("MlpPolicy", make_vec_env("Calibration", 4)).learn(40).save(tmp_path / "model.zip")
    line = "benchmark Calibration --agent mine=model.zip --episodes 5 --report out --resume --json"
    first, second = (json.loads(command_line(line)[1]) for _ in range(2))
    assert first == second and first["tasks"][0]["steps"]["mine"] == 40
    assert played == ["Calibration-v0"]


def test_a_killed_process_loses_no_finished_task(played, command_line, monkeypatch):
    monkeypatch.setattr("active_env.cli.naming._FILES", {})  # as in a new process
    rule = "import os\ndef rule(state):\n    if state.stop == 2 and os.path.exists('fatal'):\n"
    Path("rules.py").write_text(f"{rule}        os._exit(9)\n    return 0 * state.episode")
    Path("fatal").touch()
    line = (
        "benchmark Calibration ExpErlang --episodes 5 --agent rules.py:rule --report out --resume"
    )
    assert subprocess.run([sys.executable, "-m", "active_env.cli", *line.split()]).returncode == 9
    Path("fatal").unlink()
    assert command_line(line)[0] == 0 and played == ["ExpErlang-v0"]


def test_merged_parts_equal_one_run(command_line, tmp_path):
    agents, tasks = {"a": [below(0.1), below(0.14)], "PPO": below(0.2)}, ["Threshold", TASKS[0]]
    whole = ae.benchmark(agents, tasks, episodes=500)
    parts = [
        ae.benchmark({name: agents[name]}, task, episodes=500) for name in agents for task in tasks
    ]
    resuming.write_results(tmp_path / "last", parts[-1]._suite)
    merged = ae.Benchmark.merge(*parts[:-1], tmp_path / "last", parts[0])
    assert merged.to_dict() == whole.to_dict()
    assert merged.difference("a", "PPO") == whole.difference("a", "PPO")
    assert merged._suite["tasks"][0]["pictures"] == whole._suite["tasks"][0]["pictures"]
    resuming.write_results(tmp_path / "rest", ae.Benchmark.merge(*parts[:-1])._suite)
    assert command_line("benchmark --from rest --from last")[1].strip() == str(whole)


def test_merged_tracks_keep_their_own_scores():
    core, decision = (
        ae.benchmark(tasks="Calibration", episodes=5),
        ae.benchmark(tasks="Anomaly", episodes=5),
    )
    decision._suite["track"] = "decision"
    tracks = ae.Benchmark.merge(core, decision).tracks
    assert (tracks["core"].scores, tracks["decision"].scores) == (core.scores, decision.scores)


@pytest.mark.parametrize(
    ("changes", "stored", "cause"),
    [
        ({"episodes": 6, "tasks": TASKS[1]}, {}, "5 episodes a task against 6"),
        ({"tasks": CHEAP.replace(name="first")}, {}, "the c of first"),
        ({}, {"seed": 1}, "the seed of first"),
        ({"agents": {"mine": reads(3)}}, {}, "the entry mine"),
        ({"steps": 1000}, {}, "the steps of mine on first: not stated against 1,000"),
    ],
)
def test_parts_that_differ_are_not_merged(changes, stored, cause):
    options = {"agents": {"mine": reads(2)}, "tasks": TASKS[0], "episodes": 5}
    other = ae.benchmark(**options | changes)
    other._suite["tasks"][0] |= stored
    with pytest.raises(ValueError, match=f"cannot merge .*{cause}"):
        ae.Benchmark.merge(ae.benchmark(**options), other)
