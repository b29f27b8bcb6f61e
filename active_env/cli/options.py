"""Options and output that several commands share."""

import json
from pathlib import Path
from typing import Annotated, Any

import typer

from active_env import checks
from active_env.progress import progress_bar as progress_bar

Task = Annotated[
    str,
    typer.Argument(metavar="TASK", help="A task id, or a Problem as file.py:name or module:name."),
]
C = Annotated[float | None, typer.Option("--c", help="The price of the final posterior variance.")]
Beta = Annotated[float | None, typer.Option(help="Instead of c: the posterior variance to reach.")]
Budget = Annotated[int | None, typer.Option(help="The most readings in an episode.")]
Seed = Annotated[int, typer.Option(help="Fixes every random draw.")]
Workers = Annotated[int, typer.Option(help="Processes that share the episodes.")]
Json = Annotated[bool, typer.Option("--json", help="Print JSON instead of a table.")]
Bank = Annotated[
    Path | None, typer.Option(help="For AdaptiveTest: a table of items, as catR or mirt writes it.")
]
Prior = Annotated[
    tuple[float, float] | None,
    typer.Option(metavar="MEAN SD", help="For AdaptiveTest: a normal prior on the bank's scale."),
]


def bank_options(bank: Path | None, prior: tuple[float, float] | None) -> dict[str, Any]:
    """`--bank` and `--prior` as options for `find_problem`."""
    from scipy import stats

    if prior is not None:
        checks.positive("the SD of --prior", prior[1])
    return {"bank": bank, "prior": None if prior is None else stats.norm(*prior)}


def check_output(option: str, output: Path | None, *inputs: Path | None) -> None:
    """Refuse, before the work, an output that would overwrite an input or has no folder."""
    if output is None:
        return
    if output.resolve() in [path.resolve() for path in inputs if path is not None]:
        raise ValueError(f"{option} would overwrite {output}: choose another file")
    if not output.parent.is_dir():
        raise ValueError(f"{option} needs the folder {output.parent}: make it first")


def print_json(value: Any) -> None:
    print(json.dumps(value, indent=2, allow_nan=False))
