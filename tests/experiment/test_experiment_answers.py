"""Skipping, correcting, and carrying answers over to an edited problem."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import active_env as ae
from active_env import agents

GAUGES = ae.Problem(stats.norm(0, 1), [ae.LinearSource(1, 1) for _ in range(3)], c=1e6, budget=4)


@given(
    st.lists(
        st.tuples(
            st.sampled_from(["add", "add", "correct", "undo", "resume"]),
            st.integers(0, 2),
            st.none() | st.integers(-3, 3),
        ),
        min_size=5,
        max_size=25,
    )
)
def test_any_changes_leave_the_posterior_of_the_answers_that_stand(tmp_path_factory, steps):
    def is_allowed(answers):
        return all(
            (source, None) not in answers[:at] and sum(v is not None for _, v in answers[:at]) < 4
            for at, (source, _) in enumerate(answers)
        )

    log = tmp_path_factory.mktemp("run") / "log.jsonl"
    run, versions = ae.Experiment(GAUGES, agents.Myopic(), log=log), [[]]
    for step, which, value in steps:
        now, before = versions[-1], log.read_bytes()
        try:
            if step == "resume":
                run.close()
                run = ae.Experiment(GAUGES, agents.Myopic(), log=log)
            elif step == "undo" and now:
                run.undo()
                versions.pop()
            elif step == "add":
                wanted = [*now, (which, value)]
                run.skip(which) if value is None else run.tell(which, value)
                versions.append(wanted)
            elif step == "correct" and which < len(now) and now[which][1] != value:
                wanted = [*now[:which], (now[which][0], value), *now[which + 1 :]]
                run.correct(now[which][0], value, number=which + 1)
                versions.append(wanted)
        except (ValueError, RuntimeError):
            assert not is_allowed(wanted)
        now = versions[-1]
        values = [value for _, value in now if value is not None]
        assert is_allowed(now)
        assert run.answers == [(f"source {source}", value) for source, value in now]
        assert (run.n_samples, run.state.spent[0]) == (len(values), len(values))
        assert run.estimate == pytest.approx(sum(values) / (len(values) + 1), abs=1e-9)
        assert run.sd == pytest.approx((len(values) + 1) ** -0.5)
        assert run.state.mask[0, :3].tolist() == [(k, None) not in now for k in range(3)]
        assert (run.ask(), None) not in now
        assert log.read_bytes().startswith(before)
    run.close()


@pytest.mark.parametrize(
    ("name", "agent"),
    [
        ("AdaptiveTest", agents.pretrained("AdaptiveTest")),
        ("Threshold", agents.pretrained("Threshold")),
        ("ExpErlang", agents.Optimal()),
    ],
)
def test_learned_and_optimal_agents_pass_over_a_skipped_source(name, agent):
    run = ae.Experiment(name, agent)
    run.skip(first := run.ask())
    assert run.ask() != first
    assert run.undo() == (first, None)
    assert run.ask() == first


def test_a_skip_shows_in_the_observation_and_the_last_one_ends_the_run():
    looked, fresh = ae.Experiment("Threshold"), ae.Experiment("Threshold")
    before = looked.state.observation
    for run in (looked, fresh):
        run.skip(1)
    assert looked.state.observation.tolist() == fresh.state.observation.tolist() != before.tolist()
    fresh.skip(0)
    fresh.skip(2)
    assert fresh.stop_reason == "no sources"


def test_a_correction_does_not_guess_among_several_readings():
    run = ae.Experiment(GAUGES)
    for source in (0, 1, 0):
        run.tell(source, 1)
    with pytest.raises(ValueError, match="#1, #3"):
        run.correct("source 0", 2)
    with pytest.raises(ValueError, match="no answer to correct"):
        run.correct("source 2", 2)


@pytest.fixture
def carried(tmp_path):
    """Gets the first item of a bank right, edits the bank, and starts a new log from the old."""

    def bank(text):
        (tmp_path / "bank.csv").write_text(text)
        return ae.task("AdaptiveTest", bank=tmp_path / "bank.csv")

    def carry(before, after, **options):
        old, new = tmp_path / "old.jsonl", tmp_path / "new.jsonl"
        with ae.Experiment(bank(before), log=old) as run:
            run.skip(1)
            run.tell(0, 1)
        ae.Experiment(bank(after), log=new, start_from=old, **options).close()
        with ae.Experiment(bank(after), log=new) as run:
            return run

    return carry


@pytest.mark.parametrize(
    ("before", "after", "answers"),
    [
        ("item,b\nx,0\ny,2", "item,b\nz,3\ny,2\nx,0", [("y", None), ("x", 1)]),
        ("item,b\nx,9\ny,2", "item,b\nx,0", [("x", 1)]),
        ("b\n0\n2", "b\n0\n2\n3", [("2", None), ("1", 1)]),
        (
            "id,text,b\nQ1,x,0\nQ2,y,0",
            "id,text,b\nQ1,z,1\nQ2,x,0\nQ3,y,0",
            [("Q3", None), ("Q2", 1)],
        ),
        ("No.,text,b\n1,x,9\n2,y,2", "No.,text,b\n2,y,2\n1,x,0", [("2", None), ("1", 1)]),
    ],
)
def test_answers_follow_their_items_into_an_edited_bank(carried, before, after, answers):
    run = carried(before, after)
    assert (run.answers, run.estimate) == (answers, pytest.approx(0.413, abs=1e-3))


@pytest.mark.parametrize(
    ("before", "after", "message"),
    [
        ("item,b\nx,0\ny,2", "item,b\ny,2", "'x' was read, and is gone"),
        ("b\n0\n2", "b\n2\n0", "'1' may be another source"),
        ("id,text,b\nQ1,x,0\nQ2,y,2", "id,text,b\nQ1,y,2\nQ2,x,1", "'Q1' may be another source"),
        ("id,b\nQ1,0\nQ2,2", "id,b\nQ1,1\nQ2,0\nQ3,2", "'Q1' may be another source"),
        ("id,text,b\nx,p,0\ny,q,2", "id,text,b\nx,r,1\ny,s,3", "give its own bank"),
    ],
)
def test_a_doubtful_match_is_refused_and_leaves_no_log(carried, tmp_path, before, after, message):
    with pytest.raises(ValueError, match=message):
        carried(before, after)
    assert not (tmp_path / "new.jsonl").exists()


def test_an_answer_to_a_deleted_item_can_be_left_out(carried):
    assert carried("item,b\nx,0\ny,2", "item,b\ny,2", ignore="x").answers == [("y", None)]


def test_unnamed_sources_carry_over_to_a_larger_budget_but_not_into_a_begun_log(tmp_path):
    old, other = tmp_path / "old.jsonl", tmp_path / "other.jsonl"
    for log in (old, other):
        with ae.Experiment(GAUGES, log=log) as run:
            run.tell(2, 3)
    assert ae.Experiment(GAUGES.replace(budget=9), start_from=old).readings == [(2, 3)]
    with pytest.raises(ValueError, match="choose a new log"):
        ae.Experiment(GAUGES, log=other, start_from=old)


def test_a_folder_of_logs_is_scored_from_all_answers_even_while_one_is_open(tmp_path):
    (tmp_path / "notes.txt").write_text("no log")
    ae.Experiment(GAUGES, log=tmp_path / "Absent.jsonl").close()
    with ae.Experiment(GAUGES, log=tmp_path / "J. Doe.jsonl") as run:
        run.skip(0)
        for source in (1, 2, 2):
            run.tell(source, 1)
        run.correct(1, 4)
        scores = ae.score(GAUGES.replace(budget=1), tmp_path)
    assert (scores.subjects, scores.without_readings) == (("J. Doe",), ("Absent",))
    assert np.hstack([scores.n_samples, scores.estimate, scores.sd]) == pytest.approx([3, 1.5, 0.5])
    assert scores.interval[0] == pytest.approx(stats.norm(1.5, 0.5).interval(0.95))


def test_a_log_that_another_carries_on_gets_no_score_of_its_own(tmp_path):
    with ae.Experiment(GAUGES, log=tmp_path / "Ben.jsonl") as run:
        run.tell(0, 1)
    longer = GAUGES.replace(budget=9)
    with ae.Experiment(
        longer, log=tmp_path / "Ben 2.jsonl", start_from=tmp_path / "Ben.jsonl"
    ) as run:
        run.tell(0, 2)
    scores = ae.score(longer, tmp_path)
    assert (scores.subjects, scores.estimate[0]) == (("Ben 2",), pytest.approx(1))


def test_readings_added_to_a_log_after_it_was_carried_on_are_not_passed_over(tmp_path):
    old, new = tmp_path / "Ben.jsonl", tmp_path / "Ben 2.jsonl"
    with ae.Experiment(GAUGES, log=old) as run:
        run.tell(0, 1)
        ae.Experiment(GAUGES, log=new, start_from=old).close()
        run.tell(0, 2)
    with pytest.raises(ValueError, match="has now"):
        ae.Experiment(GAUGES, log=new, start_from=old)
    scores = ae.score(GAUGES, tmp_path)
    assert dict(zip(scores.subjects, scores.n_samples, strict=True)) == {"Ben": 2, "Ben 2": 1}
