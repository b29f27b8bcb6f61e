"""Ctrl-C at one line after another of each call."""

import contextlib
import itertools
import os
from pathlib import Path

import pytest
from scipy import stats
from test_interrupts import interrupted

import active_env as ae

GAUGES = ae.Problem(stats.norm(0, 1), [ae.LinearSource(1, 1) for _ in range(3)], c=1e6, budget=9)
BEFORE = [(0, 1), (1, 2)]


class Remembering:
    """Raises unless it is shown each step once and in order."""

    def __call__(self, state):
        count = int(state.n_samples[0])
        self.seen = [*self.seen, count] if count else [0]
        assert self.seen == list(range(count + 1))
        return [count % 2]


def tell_on_a_full_disk(run):
    def fail(descriptor):
        raise OSError("No space left on device")

    with pytest.MonkeyPatch.context() as patch, contextlib.suppress(OSError):
        patch.setattr(os, "fsync", fail)
        run.tell(2, 4)


def assert_holds(run, answers):
    values = [value for _, value in answers if value is not None]
    assert run.answers == [(f"source {source}", value) for source, value in answers]
    assert run.n_samples == len(values)
    assert run.estimate == pytest.approx(sum(values) / (len(values) + 1))
    assert run.state.mask[0, :3].tolist() == [(k, None) not in answers for k in range(3)]
    assert run.ask() == len(values) % 2


@pytest.mark.parametrize(
    ("call", "after"),
    [
        (lambda run: run.tell(2, 4), [*BEFORE, (2, 4)]),
        (lambda run: run.skip(2), [*BEFORE, (2, None)]),
        (lambda run: run.correct(0, 7), [(0, 7), (1, 2)]),
        (ae.Experiment.undo, [(0, 1)]),
        (ae.Experiment.ask, BEFORE),
        (tell_on_a_full_disk, BEFORE),
    ],
    ids=["tell", "skip", "correct", "undo", "ask", "full disk"],
)
def test_an_interrupted_call_is_done_wholly_or_not_at_all(tmp_path, monkeypatch, call, after):
    monkeypatch.setattr(os, "fsync", lambda descriptor: None)  # for speed
    for at in itertools.count(1):
        log = tmp_path / f"{at}.jsonl"
        with ae.Experiment(GAUGES, Remembering(), log=log) as run:
            for answer in [*BEFORE, (0, 9)]:
                run.tell(*answer)
            run.undo()  # so that the agent has to be shown the run again
            if not interrupted(lambda run=run: call(run), at):
                assert_holds(run, after)
                break
            answers = BEFORE if run.readings == BEFORE and len(run.answers) == 2 else after
            if call is not tell_on_a_full_disk:  # there the rollback itself may be interrupted
                assert ae.Experiment(GAUGES, start_from=log).answers == run.answers
            if at % 2:  # looking first must not be what mends it
                assert_holds(run, answers)
            run.tell(1, 5)
            assert_holds(run, [*answers, (1, 5)])
        assert ae.Experiment(GAUGES, start_from=log).answers == run.answers
    assert at > 50


@pytest.mark.parametrize("is_carried", [False, True])
def test_an_interrupted_opening_leaves_a_whole_log(tmp_path, is_carried):
    old = (Path(__file__).parents[1] / "formats" / "log_v1_changes.jsonl").read_bytes()
    (origin := tmp_path / "old.jsonl").write_bytes(old)
    problem, options = ae.task("Threshold-v0"), {"start_from": origin} if is_carried else {}
    answers = ae.Experiment(problem, start_from=origin).answers
    for at in itertools.count(1, 29):
        log = tmp_path / f"{at}.jsonl"
        log.write_bytes(b"" if is_carried else old)
        was = interrupted(lambda log=log: ae.Experiment(problem, log=log, **options), at)
        with ae.Experiment(problem, log=log, **options) as run:
            assert run.answers == answers
        if not was:
            break
    assert at > 500
