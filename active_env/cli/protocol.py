"""How `active-env run --json` talks to a script."""

import contextlib
import json
import sys
from typing import Any

import numpy as np

from active_env.experiment import Experiment
from active_env.reporting.views.base import view_of

_HELP = (
    'send one line of JSON: {"reading": 1}, {"source": 0, "reading": 1}, {"skip": true}, '
    '{"correct": 0, "reading": 1} or {"undo": true}'
)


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
        "text": None if source is None else run.text(source),
        "options": None if source is None else run.options(source),
        "n_samples": run.n_samples,
        "estimate": np.asarray(run.estimate).tolist(),
        "sd": np.asarray(run.sd).tolist(),
        "interval": run.interval().tolist(),
        "decision": np.asarray(run.decision).tolist(),
        "cost": run.cost,
        "stop_reason": run.stop_reason,
    }
    return status | view_of(run.problem).details(run.state)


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
    elif message.keys() - {"source"} == {"skip"} and message["skip"] is True:
        run.skip(message.get("source", asked))
    elif message.keys() - {"number"} == {"correct", "reading"}:
        run.correct(message["correct"], message["reading"], number=message.get("number"))
    else:
        raise ValueError(_HELP)
