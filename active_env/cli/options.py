"""Options and output that several commands share."""

import json
from typing import TYPE_CHECKING, Annotated, Any

import typer

if TYPE_CHECKING:
    from rich.progress import Progress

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


def print_json(value: Any) -> None:
    print(json.dumps(value, indent=2, allow_nan=False))


def progress_bar() -> "Progress":
    """On standard error, so that results can be piped."""
    from rich.console import Console
    from rich.progress import Progress

    console = Console(stderr=True)
    return Progress(
        console=console, transient=True, redirect_stdout=False, disable=not console.is_terminal
    )
