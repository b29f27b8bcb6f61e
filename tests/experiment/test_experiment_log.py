import datetime
import errno
import json
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest
from scipy import stats

import active_env as ae
from active_env import agents
from active_env.experiment import file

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
    log = shutil.copy(Path(__file__).parents[1] / "formats" / "log_v1.jsonl", tmp_path)
    run = resumed(log, "ExpErlang-v0")
    assert (run.readings, run.seed) == ([(1, 3.5), (0, 1.25), (1, 4.25)], 3)
    assert run.estimate == pytest.approx((1 + 5) / (2 + 9))  # a gamma posterior's shape over rate


def lines_of(log):
    return log.read_bytes().splitlines(keepends=True)


def delete_line(log, number):
    log.write_bytes(b"".join(line for at, line in enumerate(lines_of(log), 1) if at != number))


@pytest.fixture
def old_log(tmp_path):
    return Path(
        shutil.copy(Path(__file__).parents[1] / "formats" / "log_v1_changes.jsonl", tmp_path)
    )


@pytest.mark.parametrize("torn", [b"", b'{"source": 1, "name": "x=0", "read'])
def test_the_first_format_keeps_its_corrections_and_is_safe_to_continue(old_log, torn):
    answers = [("x=-1.5", 1), ("x=0", 0), ("x=0", 0), ("x=1.5", 1), ("x=-1.5", None)]
    times = [json.loads(line)["time"] for line in lines_of(old_log)]
    old_log.write_bytes(before := old_log.read_bytes() + torn)
    assert ae.Experiment(PROBLEM, start_from=old_log).answers == answers
    assert old_log.read_bytes() == before
    with ae.Experiment(PROBLEM, log=old_log) as run:
        assert run.answers == answers
        assert [run.undo(), run.undo()] == [(0, None), (2, 1)]
        run.correct(1, 1, number=2)
    assert [json.loads(line)["time"] for line in lines_of(old_log)[: len(times)]] == times
    delete_line(old_log, 3)  # the reading that was taken back
    assert resumed(old_log).answers == [("x=-1.5", 1), ("x=0", 1), ("x=0", 0), ("x=1.5", None)]
    assert list(old_log.parent.iterdir()) == [old_log]


def test_the_first_format_is_not_advised_to_lose_a_line_that_others_count_on(old_log):
    whole = old_log.read_bytes()
    old_log.write_bytes(whole.replace(b'"reading": 1.0', b'"reading": ', 1))
    assert_refused(old_log, "line 2.*Mend that line")
    old_log.write_bytes(whole)
    delete_line(old_log, 2)
    assert_refused(old_log, "line 7.*another source")


@pytest.mark.parametrize(
    ("deleted", "values"),
    [
        (2, [5, 3]),
        (4, [1, 5]),
        (5, [1, 2, 3]),  # the correction
        (6, [1, 5, 3]),  # lines that were taken back
        (7, [1, 5, 3]),
        (8, [1, 5, 3, 7]),  # their undos
        (9, [1, 5, 3, 6]),
        (3, None),  # what was corrected
    ],
)
def test_deleting_a_line_changes_no_other_answer(tmp_path, deleted, values):
    log, gauge = tmp_path / "log.jsonl", ae.Problem(stats.norm(), [ae.LinearSource(1, 1)], c=1)
    with ae.Experiment(gauge, log=log) as run:
        for value in (1, 2, 3):
            run.tell(0, value)
        run.correct(0, 5, number=2)
        for value in (6, 7):
            run.tell(0, value)
        run.undo()
        run.undo()
    delete_line(log, deleted)
    if values is None:
        assert_refused(log, "line 4.*is gone", gauge)
    else:
        assert resumed(log, gauge).readings == [(0, value) for value in values]
        assert ae.score(gauge, log).estimate[0] == pytest.approx(sum(values) / (len(values) + 1))


def test_lines_typed_by_hand_count_and_can_be_corrected(log):
    typed = b'{"undo": true}\n{"source": "x=1.5", "reading": 1}'
    log.write_bytes(log.read_bytes() + typed)
    with ae.Experiment(PROBLEM, log=log) as run:
        run.correct(2, 0)
    delete_line(log, 2)
    assert resumed(log).readings == [(0, 0), (2, 0)]
    log.write_bytes(log.read_bytes() + lines_of(log)[1])
    assert_refused(log, "line 7.*id of line 2")


@pytest.mark.parametrize(
    "mistype",
    [
        lambda text: text.rstrip().replace(b'"x=0", "reading": 0.0', b'"x=0", "reading": 0,0'),
        lambda text: text[:-2].replace(b'"x=0", "reading": 0.0', b'"x=0", "reading": 0,0'),
        lambda text: text + b'{"source": 1, "reading": 1',
        lambda text: text + b'{"source": 1, "name": "x=0", "reading": yes}',
        lambda text: text + b"x=0: 1",
        lambda text: text.replace(b"\n", b" "),
    ],
)
def test_a_mistyped_last_line_is_not_taken_for_a_torn_one(log, mistype):
    log.write_bytes(mistype(log.read_bytes()))
    assert_refused(log, "line [45]: it is not the JSON|not an experiment's log")


def save_as_new_file(log, content):
    log.with_name("saved").write_bytes(content)
    log.with_name("saved").replace(log)


not_on_windows = pytest.mark.skipif(os.name == "nt", reason="it keeps an open file in place")


@not_on_windows
@pytest.mark.parametrize(
    "disturb",
    [
        lambda log: save_as_new_file(log, log.read_bytes()),
        lambda log: log.write_bytes(log.read_bytes().replace(b"\n", b"\r\n").rstrip()),
        lambda log: log.rename(log.with_name("moved")),
        Path.unlink,
    ],
)
def test_a_log_saved_again_or_removed_while_open_loses_nothing(log, disturb, monkeypatch):
    monkeypatch.chdir(log.parent)
    with ae.Experiment(PROBLEM, log=log.name) as run:
        monkeypatch.chdir(log.parent.parent)
        disturb(log)
        run.tell(2, 1)
        assert_refused(log, "another experiment is writing")
    assert resumed(log).readings == [*READINGS, (2, 1)]


@pytest.mark.parametrize(
    "save", [Path.write_bytes, pytest.param(save_as_new_file, marks=not_on_windows)]
)
@pytest.mark.parametrize("call", [lambda run: run.tell(0, 1), ae.Experiment.close])
def test_an_older_copy_saved_over_an_open_log_is_refused_and_both_are_kept(log, save, call):
    with ae.Experiment(PROBLEM, log=log) as run:
        older = log.read_bytes()
        run.tell(2, 1)
        save(log, older)
        with pytest.raises(OSError, match="changed while"):
            call(run)
    (copy,) = log.parent.glob("*.accepted")
    assert log.read_bytes() == older
    assert resumed(copy).readings == run.readings == [*READINGS, (2, 1)]


def test_windows_locks_no_byte_that_a_reader_needs(log, monkeypatch):
    locked = []

    def locking(descriptor, mode, count):
        if (place := os.lseek(descriptor, 0, os.SEEK_CUR)) in locked:
            raise PermissionError
        locked.append(place)

    monkeypatch.setitem(sys.modules, "msvcrt", SimpleNamespace(locking=locking, LK_NBLCK=2))
    monkeypatch.setattr(file, "sys", SimpleNamespace(platform="win32"))
    with ae.Experiment(PROBLEM, log=log) as run:
        run.tell(2, 1)
        assert_refused(log, "another experiment is writing")
    assert 10**9 < locked[0] < 2**31 - 1
    assert ae.Experiment(PROBLEM, start_from=log).readings == [*READINGS, (2, 1)]


def test_macos_flushes_the_drive_where_it_can(log, monkeypatch):
    flushed, failures = [], []

    def fcntl(descriptor, command):
        if failures:
            raise OSError(failures.pop(), "failed")
        flushed.append((command, len(lines_of(log))))

    with ae.Experiment(PROBLEM, log=log) as run:
        monkeypatch.setitem(sys.modules, "fcntl", SimpleNamespace(fcntl=fcntl, F_FULLFSYNC=51))
        monkeypatch.setattr(file, "sys", SimpleNamespace(platform="darwin"))
        run.tell(2, 1)
        assert flushed == [(51, 5)]
        failures += [errno.EIO, errno.ENOTSUP]
        run.tell(2, 0)
        with pytest.raises(OSError, match="failed"):
            run.tell(0, 0)
    monkeypatch.undo()
    assert resumed(log).readings == [*READINGS, (2, 1), (2, 0)]


def test_a_reading_is_synced_before_tell_returns(log, monkeypatch):
    synced = []
    monkeypatch.setattr(os, "fsync", lambda _: synced.append(log.read_bytes()))
    with ae.Experiment(PROBLEM, log=log) as run:
        run.tell("x=1.5", 1)
        entry = json.loads(synced[-1].splitlines()[-1])
    assert (entry["source"], entry["name"], entry["reading"]) == (2, "x=1.5", 1)
    assert datetime.datetime.fromisoformat(entry["time"]).timestamp() == pytest.approx(
        log.stat().st_mtime, abs=60
    )
    with pytest.raises(RuntimeError, match="closed"):
        run.tell(0, 1)
    assert run.state.n_samples[0] == 4


def test_a_cut_at_any_byte_keeps_every_whole_line(log):
    whole = log.read_bytes()
    for size in sorted({*range(0, len(whole), 5), *range(len(whole) - 3, len(whole))}):
        log.write_bytes(whole[:size])
        kept = READINGS[: max(whole[: size + 1].count(b"}") - 1, 0)]
        with ae.Experiment(PROBLEM, log=log) as run:
            assert run.readings == kept
            run.tell(2, 1)
        assert all(json.loads(line) for line in log.read_bytes().splitlines())
        assert resumed(log).readings == [*kept, (2, 1)]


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
    log.write_bytes(log.read_bytes() + b'{"id": "3f')
    assert_refused(log, "another problem.*Threshold.*Ramsey", "Ramsey-v0")
    assert_refused(log, "c=50.*c=51", PROBLEM.replace(c=51))
    assert_refused(log, "other sources", ae.task("Threshold-v0", levels=[-1, 0, 1]))
    assert_refused(log, "has seed 5", seed=0)
    assert resumed(log).seed == 5


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (b'"format_version": 2', b'"format_version": 3', "version 3.*upgrade"),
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


def test_a_table_is_not_written_over_a_log(log):
    with pytest.raises(ValueError, match="is a log"):
        resumed(log).to_csv(log)
    assert resumed(log).readings == READINGS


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
    script = Path(__file__).parents[2] / "benchmarks" / "kills.py"
    printed = subprocess.run(
        [sys.executable, script, "10"], capture_output=True, text=True, check=True
    )
    assert "10 kills" in printed.stdout
    assert "lost a reading: 0\nstrayed from the unbroken run: 0" in printed.stdout
