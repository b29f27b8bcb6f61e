"""`active-env run`."""

import contextlib
import sys
from pathlib import Path
from typing import Annotated

import typer

from active_env.cli.options import Bank, Beta, Budget, C, Prior, Task, bank_options, check_output


def command(
    task: Task,
    log: Annotated[
        Path, typer.Option(help="The file that keeps the readings. An existing one is resumed.")
    ],
    agent: Annotated[
        str, typer.Option(help="A built-in agent such as CAE=0.01, or your own as file.py:name.")
    ] = "Myopic",
    c: C = None,
    beta: Beta = None,
    budget: Budget = None,
    bank: Bank = None,
    prior: Prior = None,
    seed: Annotated[
        int | None,
        typer.Option(help="Drives the agent's random choices. By default the log's, or 0."),
    ] = None,
    undo: Annotated[
        bool, typer.Option("--undo", help="First take back the log's last reading.")
    ] = False,
    plot: Annotated[
        Path | None,
        typer.Option(help="At the end, draw the posterior in this PNG, PDF or SVG file."),
    ] = None,
    as_json: Annotated[
        bool, typer.Option("--json", help="Speak one line of JSON each way, for a script.")
    ] = False,
) -> None:
    """Run a real experiment: it says what to measure, and you give the value.

    Example: active-env run Threshold --log listener.jsonl
    """
    from active_env.cli import dialogue
    from active_env.cli.naming import find_agent, find_problem
    from active_env.experiment import Experiment

    check_output("--plot", plot, log, bank)
    with contextlib.redirect_stdout(sys.stderr):  # the user's own files may print
        problem = find_problem(task, c=c, beta=beta, budget=budget, **bank_options(bank, prior))
        run = Experiment(problem, find_agent(agent, problem)[1], log=log, seed=seed)
    with run:
        if undo:
            print(dialogue.take_back(run), file=sys.stderr)
        if as_json:
            print(problem, file=sys.stderr)
            dialogue.talk_to_script(run)
        else:
            dialogue.talk_to_person(run)
    if plot is not None:
        run.plot(plot)
