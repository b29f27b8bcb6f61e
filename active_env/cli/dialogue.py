"""The two ways in which `active-env run` talks: to a person, and to a script."""

import contextlib
import json
import sys
from typing import Any

import numpy as np

from active_env.experiment import Experiment, StopReason
from active_env.models import FiniteModel
from active_env.recorded.recording import source_names
from active_env.sheets import cells
from active_env.sheets.text import printable

_HELP = "Type the value; 'SOURCE: value' for another source; 'undo'; or 'quit'."
_REASONS = {
    StopReason.AGENT: "the agent chose to stop",
    StopReason.BUDGET: "the budget is used up",
    StopReason.NO_SOURCES: "no sources are left",
    StopReason.TARGET_MISSED: "the target was missed",
}


def talk_to_person(run: Experiment) -> None:
    print(printable(str(run.problem)), _HELP, _summary(run), sep="\n")
    names = source_names(run.problem)
    while (source := run.ask()) is not None:
        try:
            typed = input(_prompt(run, source)).strip()
        except EOFError:
            typed = "quit"
            print()
        if typed.lower() in ("quit", "q", "exit"):
            print("Paused. The same command goes on from here.")
            return
        try:
            if typed.lower() in ("undo", "u"):
                print(take_back(run))
            else:
                name, _, value = typed.rpartition(":")
                run.tell(names.index(name) if name else source, cells.reading(value.strip()))
        except ValueError as error:
            print(f"  {printable(str(error))}. {_HELP}")
        else:
            print(_summary(run))
    assert run.stop_reason is not None
    print(f"Stopped: {_REASONS[run.stop_reason]}{_shortfall(run)}.")


def take_back(run: Experiment) -> str:
    source, reading = run.undo()
    return f"  Took back {printable(run.problem.source_names[source])}: {reading:.15g}"


def _prompt(run: Experiment, source: int) -> str:
    model, outcomes = run.problem.models[source], ""
    if isinstance(model, FiniteModel):
        low, high = model.outcomes[[0, -1]]
        outcomes = f" ({low:g} {'or' if high - low == 1 else 'to'} {high:g})"
    name = printable(run.problem.source_names[source])
    return f"[{run.n_samples + 1}] Measure {name}{outcomes}: "


def _summary(run: Experiment) -> str:
    if run.problem.model_names:
        chances = (f"{printable(name)} {p:.1%}" for name, p in run.model_probability.items())
        estimate = ", ".join(chances) + " (none of them fits)" * bool(run.state.none_fits()[0])
    else:
        parts = zip(np.atleast_1d(run.estimate), np.atleast_2d(run.interval()), strict=True)
        estimate = "estimate " + ", ".join(_with_interval(mean, *ends) for mean, ends in parts)
    count = f"{run.n_samples} reading{'s' * (run.n_samples != 1)}"
    return f"  {count}: {estimate}, posterior cost {run.cost:.3g}"


def _with_interval(mean: float, low: float, high: float) -> str:
    """To three digits of the interval's width, however far from 0 it lies."""
    places = max(0, 2 - int(np.floor(np.log10(max(high - low, 1e-15)))))
    return f"{mean:z.{places}f} (95%: {low:z.{places}f} to {high:z.{places}f})"


def _shortfall(run: Experiment) -> str:
    if run.stop_reason != StopReason.TARGET_MISSED:
        return ""
    return f", with a posterior cost of {run.cost:.3g} against {run.problem.beta:g}"


def talk_to_script(run: Experiment) -> None:
    """One line out, then one line in, until the experiment stops or the input ends."""
    error = None
    while True:
        with contextlib.redirect_stdout(sys.stderr):  # an agent's prints would break the protocol
            source = run.ask()
        print(json.dumps(_status(run, source) | {"error": error}, allow_nan=False), flush=True)
        if source is None or not (line := sys.stdin.buffer.readline()):
            return
        try:
            with contextlib.redirect_stdout(sys.stderr):
                _obey(run, source, line)
            error = None
        except (TypeError, ValueError) as refusal:
            error = str(refusal)


def _status(run: Experiment, source: int | None) -> dict[str, Any]:
    status: dict[str, Any] = {
        "source": source,
        "name": None if source is None else run.problem.source_names[source],
        "n_samples": run.n_samples,
        "estimate": np.asarray(run.estimate).tolist(),
        "interval": run.interval().tolist(),
        "cost": run.cost,
        "stop_reason": run.stop_reason,
    }
    if run.problem.model_names:
        status["model_probability"] = run.model_probability
        status["none_fits"] = bool(run.state.none_fits()[0])
    return status


def _obey(run: Experiment, asked: int, line: bytes) -> None:
    try:
        message = json.loads(line)
    except (ValueError, RecursionError):
        message = {}
    if not isinstance(message, dict):
        message = {"reading": message}
    if message == {"undo": True}:
        run.undo()
    elif message.keys() - {"source"} == {"reading"}:
        run.tell(message.get("source", asked), message["reading"])
    else:
        raise ValueError(
            'send one line of JSON: {"reading": 1}, {"source": 0, "reading": 1} or {"undo": true}'
        )
