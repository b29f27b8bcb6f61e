import io
import json
import sys

import pytest

import active_env as ae


@pytest.fixture
def cli(command_line, monkeypatch, tmp_path):
    (tmp_path / "bank.csv").write_text("item;a;b\nfácil;1;-1\nmid: 2;2;0\nhard;1;1,5", "utf-8")

    def call(line, *typed):
        data = "".join(f"{each}\n" for each in typed).encode()
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(data), "utf-8"))
        return command_line(line)

    return call


def logged(problem):
    with ae.Experiment(problem, log="log.jsonl") as run:
        return run


def test_a_person_is_asked_again_after_a_typing_error_and_can_pause(cli, tmp_path):
    command = "run AdaptiveTest --bank bank.csv --beta 0.01 --log log.jsonl"
    status, out, _ = cli(command, "l", "2", "", "0", "undo", "1", "mid: 2: 0", "FÁCIL: yes")
    assert status == 0
    assert "P(right) = σ(a (θ − b))" in out
    assert out.count("[1] Measure mid: 2 (0 or 1): ") == 5
    for said in ("'l' is not a number", "Took back mid: 2: 0", "only once", "Paused"):
        assert said in out
    assert "Stopped: the target was missed" in cli(command, "1")[1]
    _, out, _ = cli(f"{command} --undo --plot plot.svg", "0")
    run = logged(ae.task("AdaptiveTest", bank="bank.csv", beta=0.01))
    assert run.readings == [(1, 1), (0, 1), (2, 0)]
    assert f"3 readings: estimate {run.estimate:.2f}" in out
    assert "<svg" in (tmp_path / "plot.svg").read_text("utf-8")


def test_a_typed_decimal_comma_is_read_unless_it_could_mark_thousands(cli):
    _, out, _ = cli("run ExpErlang --log log.jsonl", "1,234", "2,5", "quit")
    assert "ambiguous" in out
    assert logged("ExpErlang").readings == [(1, 2.5)]


def test_a_script_gets_one_line_for_each_that_it_sends(cli, tmp_path):
    (tmp_path / "rule.py").write_text("print('hi')\ndef rule(state):\n  print('hm')\n  return [1]")
    sent = ["1", "{", '{"reading": "1"}', '{"reading": NaN}', '{"sauce": 0, "reading": 1}']
    sent += ['{"undo": true}', '{"source": "x=1.5", "reading": 0}', '{"reading": true}', "unread"]
    command = "run Threshold --budget 2 --agent rule.py:rule --json --log log.jsonl"
    lines = [json.loads(line) for line in cli(command, *sent)[1].splitlines()]
    assert [line["n_samples"] for line in lines] == [0, 1, 1, 1, 1, 1, 0, 1, 2]
    assert [place for place, line in enumerate(lines) if line["error"]] == [2, 3, 4, 5]
    run = logged(ae.task("Threshold", budget=2))
    assert run.readings == [(2, 0), (1, 1)]
    assert (lines[-1]["source"], lines[-1]["stop_reason"]) == (None, "budget")
    assert (lines[-1]["estimate"], lines[-1]["interval"]) == (run.estimate, list(run.interval()))


def test_model_selection_shows_the_models_probabilities(cli):
    command = "run ModelSelection --agent Random=0.001 --log log.jsonl"
    _, out, _ = cli(command, "0.5", "-2", "1")
    chances = logged("ModelSelection").model_probability
    assert all(f"{name} {chance:.1%}" in out for name, chance in chances.items())
    assert json.loads(cli(f"{command} --json")[1])["model_probability"] == chances


def test_evaluate_replays_a_table(cli, tmp_path):
    (tmp_path / "answers.csv").write_text("who,what,ok\n=x,hard,1\n=x,fácil,0\ny,hard,0", "utf-8")
    status, out, err = cli(
        "evaluate AdaptiveTest CAE --bank bank.csv --prior 0 2 --beta 0.01 --replay answers.csv "
        "--columns who,what,ok --csv out.csv --json"
    )
    figures = json.loads(out)["agents"]["CAE"]
    assert (status, figures["n_samples"]["mean"], figures["target_missed"]["mean"]) == (0, 1.5, 1)
    assert figures["posterior_cost"]["mean"] > 1  # only under the wider prior
    assert "P(right)" in err
    assert '"CAE","\'=x",2,' in (tmp_path / "out.csv").read_text("utf-8")


def test_evaluate_measures_regret_on_request(cli):
    command = "evaluate Threshold Myopic --budget 3 --episodes 50 --json"
    assert "regret" in json.loads(cli(f"{command} --regret")[1])["agents"]["Myopic"]
    assert "regret" not in json.loads(cli(f"{command} --no-regret")[1])["agents"]["Myopic"]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("run Threshold --log bank.csv", "not an experiment's log"),
        ("run Threshold --log nowhere/log.jsonl", "nowhere"),
        ("run Threshold --log log.jsonl --plot log.jsonl", "would overwrite"),
        ("run Threshold --log log.jsonl --bank bank.csv", "unknown option 'bank'"),
        ("run AdaptiveTest --log log.jsonl --prior 0 -1", "SD"),
        ("evaluate AdaptiveTest --bank missing.csv", "missing.csv"),
        ("evaluate Threshold --csv out.csv", "add --replay"),
        ("evaluate Threshold --replay bank.csv --episodes 5", "leave out --episodes"),
        ("evaluate Threshold --replay bank.csv --csv bank.csv", "would overwrite"),
    ],
)
def test_bad_input_gives_one_line(cli, line, message):
    status, out, err = cli(line)
    assert (status, out, err.count("\n")) == (2, "", 1)
    assert message in err
