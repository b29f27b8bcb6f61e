"""`active-env benchmark`."""

import os
import sys
from pathlib import Path
from typing import Annotated

import typer

from active_env.cli.options import Json, Workers, print_json
from active_env.reporting.progress import working
from active_env.storage.files import Record


def command(
    tasks: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[TASK]...", help="Task ids, or Problems as file.py:name. By default a track's."
        ),
    ] = None,
    agent: Annotated[
        list[str] | None,
        typer.Option(
            metavar="[LABEL=]AGENT",
            help="Add your own, such as file.py:name: an agent, a list of them by training seed, "
            "or a dict of either by task. Repeating a label adds a seed.",
        ),
    ] = None,
    track: Annotated[
        str, typer.Option(help="core, decision, or all, which scores each track by itself.")
    ] = "core",
    full: Annotated[
        bool, typer.Option("--full", help="Ten times the episodes, as in the published figures.")
    ] = False,
    episodes: Annotated[
        int | None, typer.Option(help="Leave the protocol, and play this many on every task.")
    ] = None,
    workers: Workers = 1,
    report: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="Write a web page, LaTeX, PDF, CSV and JSON here."),
    ] = None,
    stored: Annotated[
        Path | None,
        typer.Option("--from", metavar="FILE", help="Show a stored results.json; play nothing."),
    ] = None,
    as_json: Json = False,
) -> None:
    """Compare the built-in agents, and your own, on a track of the suite.

    Example: active-env benchmark Ramsey Calibration --agent mine=rules.py:seeds --report report
    """
    from active_env.cli.naming import find_entries, find_problem
    from active_env.evaluation.report import Benchmark
    from active_env.evaluation.suite import benchmark, summary
    from active_env.reporting import tables

    finished: list[Record] = []

    def show(record: Record) -> None:
        finished.append(record)
        if not as_json:
            print(tables.of_task(record).as_text(), end="\n\n", flush=True)

    if stored and (tasks or agent or track != "core" or full or episodes is not None):
        raise ValueError(
            "--from plays nothing, so leave out tasks, --agent, --track, --full and --episodes"
        )
    if report:
        _check_writable(report)
    if stored:
        results = Benchmark.load(stored)
        for record in results.to_dict()["tasks"]:
            show(record)
    else:
        entries, problems = find_entries(agent or []), map(find_problem, tasks) if tasks else None
        try:
            results = benchmark(
                entries,
                problems,
                track=track,
                full=full,
                episodes=episodes,
                workers=workers,
                on_task=show,
            )
        except KeyboardInterrupt:
            if report and finished:  # apart, so that it replaces no whole report
                page = summary(finished, list(entries), "custom", track).save(
                    report / "interrupted"
                )
                print(f"stopped: the finished tasks are in {page}", file=sys.stderr)
            raise
    if as_json:
        print_json(results.to_dict())
    else:
        scores = tables.of_scores(results.to_dict())
        print(*(table.as_text() for table in scores), sep="\n\n", flush=True)
    if report:
        with working("Drawing"):
            page = results.save(report)
        print(f"The report is {page}", file=sys.stderr)


def _check_writable(folder: Path) -> None:
    """Before the run, and without making a folder that bad input would leave empty."""
    nearest = next(path for path in (folder, *folder.absolute().parents) if path.exists())
    if not (nearest.is_dir() and os.access(nearest, os.W_OK)):
        raise ValueError(f"--report cannot write into {nearest}: choose another folder")
