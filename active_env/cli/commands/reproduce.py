"""`active-env reproduce`."""

import importlib
import pkgutil
from pathlib import Path
from typing import Annotated

import typer

from active_env import checks
from active_env.cli import figures
from active_env.cli.options import Json, Seed, print_json
from active_env.reporting.progress import progress_bar

PARTS = [found.name for found in pkgutil.iter_modules(figures.__path__)]


def command(
    parts: Annotated[
        list[str] | None,
        typer.Argument(metavar="[PART]...", help=f"Any of {', '.join(PARTS)}. By default all."),
    ] = None,
    out: Annotated[Path, typer.Option(help="The folder for the pictures.")] = Path("figures"),
    episodes: Annotated[int, typer.Option(help="Episodes behind each point.")] = 10_000,
    seed: Seed = 0,
    as_json: Json = False,
) -> None:
    """Draw the papers' figures, and print their numbers.

    Example: active-env reproduce readings --out figures
    """
    from active_env.reporting.tables import Table

    for part in parts or []:
        if part not in PARTS:
            raise ValueError(checks.unknown("part", part, PARTS))
    drawn: list[figures.Reproduced] = []
    out.mkdir(parents=True, exist_ok=True)
    with progress_bar() as bar:
        for part in bar.track(parts or PARTS, description="Simulating"):
            drawn += importlib.import_module(f"{figures.__name__}.{part}").reproduce(episodes, seed)
    for name, title, figure, rows in drawn:
        figure.savefig(out / f"{name}.png", dpi=110)
        if not as_json:
            cells = [[v if isinstance(v, str) else f"{v:.4g}" for v in r.values()] for r in rows]
            print(Table(f"{title}: {out / name}.png", list(rows[0]), cells, []).as_text(), "\n")
    if as_json:
        print_json({name: rows for name, _, _, rows in drawn})
