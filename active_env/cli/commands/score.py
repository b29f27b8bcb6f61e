"""`active-env score`."""

from pathlib import Path
from typing import Annotated

import typer

from active_env.cli.options import (
    Bank,
    Columns,
    Ignore,
    Json,
    Prior,
    Task,
    bank_options,
    check_output,
    show,
)


def command(
    task: Task,
    readings: Annotated[
        Path,
        typer.Argument(metavar="READINGS", help="A log, a folder of logs or a table of readings."),
    ],
    bank: Bank = None,
    prior: Prior = None,
    columns: Columns = None,
    ignore: Ignore = None,
    csv: Annotated[Path | None, typer.Option(help="Also write the scores to this file.")] = None,
    as_json: Json = False,
) -> None:
    """Give each subject's estimate, SD and 95% interval from all of their readings.

    Example: active-env score AdaptiveTest logs --bank bank.xlsx --csv class.csv
    """
    from active_env.cli.naming import find_problem
    from active_env.recorded import score

    check_output("--csv", csv, readings, bank)
    problem = find_problem(task, **bank_options(bank, prior))
    named = columns.split(",") if columns else []
    show(score(problem, readings, columns=named, ignore=ignore or []), as_json, csv)
