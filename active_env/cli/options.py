"""Options and output that several commands share."""

import json
from pathlib import Path
from typing import Annotated, Any

import typer

from active_env import checks

USER_MODULE = "_active_env_user_"  # starts the name under which a user's file is imported

Task = Annotated[
    str,
    typer.Argument(metavar="TASK", help="A task id, or a Problem as file.py:name or module:name."),
]
C = Annotated[float | None, typer.Option("--c", help="The price of the final posterior cost.")]
Beta = Annotated[
    float | None,
    typer.Option(
        help="Instead of c: the posterior cost to reach. A variance is the square of an SD or a "
        "standard error, so 0.16 stands for an SD of 0.4."
    ),
]
Budget = Annotated[int | None, typer.Option(help="The most readings in an episode.")]
Readings = Annotated[
    int | None,
    typer.Option(help="Instead of c, beta and budget: exactly this many readings, with no stop."),
]
Members = Annotated[
    int | None,
    typer.Option(
        help="Of a family, how many are played: by default 10,000 to train, 100 to score."
    ),
]
Seed = Annotated[int, typer.Option(help="Fixes every random draw.")]
Workers = Annotated[int, typer.Option(help="Processes that share the episodes.")]
Json = Annotated[bool, typer.Option("--json", help="Print JSON instead of a table.")]
Bank = Annotated[
    Path | None, typer.Option(help="For AdaptiveTest: a workbook or a CSV file of items.")
]
Prior = Annotated[
    tuple[float, float] | None,
    typer.Option(metavar="MEAN SD", help="For AdaptiveTest: a normal prior on the bank's scale."),
]
Columns = Annotated[
    str | None,
    typer.Option(
        metavar="SUBJECT[,SOURCE,VALUE]", help="The table's columns, if their names do not tell."
    ),
]
Ignore = Annotated[
    list[str] | None,
    typer.Option(help="A table's column, or a source in a log, to pass over; may be repeated."),
]


def bank_options(bank: Path | None, prior: tuple[float, float] | None) -> dict[str, Any]:
    """`--bank` and `--prior` as options for `find_problem`."""
    from scipy import stats

    if prior is not None:
        checks.positive("the SD of --prior", prior[1])
    return {"bank": bank, "prior": None if prior is None else stats.norm(*prior)}


def check_output(option: str, output: Path | None, *inputs: Path | None) -> None:
    """Refuse, before the work, an output that would overwrite an input or has no folder."""
    from active_env.sheets.sheet import file_and_sheet

    if output is None:
        return
    if output.resolve() in [file_and_sheet(path)[0].resolve() for path in inputs if path]:
        raise ValueError(f"{option} would overwrite {output}: choose another file")
    if not output.parent.is_dir():
        raise ValueError(f"{option} needs the folder {output.parent}: make it first")


def print_json(value: Any) -> None:
    print(json.dumps(value, indent=2, allow_nan=False))


def show(results: Any, as_json: bool, csv: Path | None = None) -> None:
    """Print results as JSON or as their table, and write their rows if there is a file."""
    if as_json:
        print_json(results.to_dict())
    else:
        print(results)
    if csv is not None:
        results.to_csv(csv)
