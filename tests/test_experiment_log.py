import json
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from scipy import stats

import active_env as ae
from active_env import agents

PROBLEM = ae.task("Threshold-v0")
READINGS = [(1, 1.0), (0, 0.0), (1, 0.0)]


@pytest.fixture
def log(tmp_path):
    path = tmp_path / "log.jsonl"
    with ae.Experiment(PROBLEM, log=path, seed=5) as run:
        for reading in READINGS:
            run.tell(*reading)
    return path


def resumed(log, problem=PROBLEM, **options):
    with ae.Experiment(problem, log=log, **options) as run:
        return run


def assert_refused(log, message, problem=PROBLEM, **options):
    before = log.read_bytes()
    with pytest.raises((ValueError, OSError), match=message):
        resumed(log, problem, **options)
    assert log.read_bytes() == before


def test_the_first_format_still_opens(tmp_path):
    log = shutil.copy(Path(__file__).parent / "formats" / "log_v1.jsonl", tmp_path)
    run = resumed(log, "ExpErlang-v0")
    assert (run.readings, run.seed) == ([(1, 3.5), (0, 1.25), (1, 4.25)], 3)
    assert run.estimate == pytest.approx((1 + 5) / (2 + 9))  # a gamma posterior's shape over rate


def test_a_reading_is_synced_before_tell_returns(log, monkeypatch):
    synced = []
    monkeypatch.setattr(os, "fsync", lambda _: synced.append(log.read_bytes()))
    with ae.Experiment(PROBLEM, log=log) as run:
        run.tell("x=1.5", 1)
        entry = json.loads(synced[-1].splitlines()[-1])
    assert (entry["source"], entry["name"], entry["reading"]) == (2, "x=1.5", 1)
    with pytest.raises(RuntimeError, match="closed"):
        run.tell(0, 1)
    assert run.state.n_samples[0] == 4


def test_a_cut_at_any_byte_keeps_every_whole_line(log):
    whole = log.read_bytes()
    for size in sorted({*range(0, len(whole), 5), *range(len(whole) - 3, len(whole))}):
        log.write_bytes(whole[:size])
        kept = READINGS[: max(whole[:size].count(b"}") - 1, 0)]
        with ae.Experiment(PROBLEM, log=log) as run:
            assert run.readings == kept
            run.tell(2, 1)
        assert len([json.loads(line) for line in log.read_bytes().splitlines()]) == len(kept) + 2


def test_a_full_disk_leaves_the_log_and_the_posterior_as_they_were(log, monkeypatch):
    def fail(descriptor):
        raise OSError("No space left on device")

    with ae.Experiment(PROBLEM, log=log) as run:
        before = log.read_bytes(), run.estimate
        monkeypatch.setattr(os, "fsync", fail)
        for change in (lambda: run.tell(0, 1), run.undo):
            with pytest.raises(OSError, match="No space"):
                change()
            assert (log.read_bytes(), run.estimate) == before


@pytest.mark.parametrize("line_end", [b"\r\n\r\n", b"\r"])
def test_a_log_saved_by_an_editor_opens(log, line_end):
    log.write_bytes(b"\xef\xbb\xbf" + log.read_bytes().replace(b"\n", line_end).rstrip())
    with ae.Experiment(PROBLEM, log=log) as run:
        run.tell(2, 1)
    assert resumed(log).readings == [*READINGS, (2, 1)]


def test_the_log_of_another_problem_or_seed_is_refused_even_with_a_torn_line(log):
    log.write_bytes(log.read_bytes() + b'{"sour')
    assert_refused(log, "another problem.*Threshold.*Ramsey", "Ramsey-v0")
    assert_refused(log, "c=50.*c=51", PROBLEM.replace(c=51))
    assert_refused(log, "other sources", ae.task("Threshold-v0", levels=[-1, 0, 1]))
    assert_refused(log, "has seed 5", seed=0)
    assert resumed(log).seed == 5


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (b'"format_version": 1', b'"format_version": 2', "version 2.*upgrade"),
        (b'"reading": 1.0', b'"reading": 7', "line 2.*cannot give"),
        (b'"reading": 1.0', b'"reading": ', "line 2.*not the JSON"),
        (b'"source": 0', b'"source": 2', "line 3.*is not source 2"),
    ],
)
def test_a_damaged_log_is_refused_with_the_line(log, old, new, message):
    log.write_bytes(log.read_bytes().replace(old, new))
    assert_refused(log, message)


@pytest.mark.parametrize("content", [b"my notes", b"a,b\n1,2\n", b'{"a": 1}', b"\xff" * 10**5])
def test_another_file_is_not_overwritten(log, content):
    log.write_bytes(content)
    assert_refused(log, "not an experiment's log")


def test_readings_that_no_theta_explains_are_refused(log):
    sign = ae.Source(stats.bernoulli, p=lambda theta: 1.0 * (theta > 0))
    problem = ae.Problem(stats.norm(0, 1), [sign], c=1)
    log.unlink()
    with ae.Experiment(problem, log=log) as run:
        run.tell(0, 1)
        with pytest.raises(ValueError, match="no θ explains"):
            run.tell(0, 0)
    assert resumed(log, problem).readings == [(0, 1)]
    log.write_bytes(log.read_bytes() + b'{"source": 0, "reading": 0}\n')
    assert_refused(log, "no θ explains", problem)


def test_a_live_writer_holds_the_log_and_a_killed_one_is_continued(tmp_path):
    log, agent = tmp_path / "log.jsonl", agents.Random(1e-9)
    command = [sys.executable, "-m", "active_env.cli", "run", "Threshold", "--json", "--log", log]
    unbroken = ae.Experiment(PROBLEM, agent)
    with subprocess.Popen(
        [*command, "--agent", "Random=1e-9"],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        bufsize=0,
    ) as process:
        for reading in (1, 0, 0, 1, 0, 1):
            assert json.loads(process.stdout.readline())["source"] == unbroken.ask()
            process.stdin.write(b'{"reading": %d}\n' % reading)
            unbroken.tell(unbroken.ask(), reading)
        process.stdout.readline()
        assert_refused(log, "another experiment is writing")
        process.kill()
    with ae.Experiment(PROBLEM, agent, log=log) as run:
        assert (run.readings, run.ask()) == (unbroken.readings, unbroken.ask())


@pytest.mark.skipif(not hasattr(signal, "SIGKILL"), reason="it forks")
def test_kills_at_random_moments_lose_nothing():
    script = Path(__file__).parents[1] / "benchmarks" / "kills.py"
    printed = subprocess.run(
        [sys.executable, script, "10"], capture_output=True, text=True, check=True
    )
    assert "10 kills" in printed.stdout
    assert "lost a reading: 0\nstrayed from the unbroken run: 0" in printed.stdout
