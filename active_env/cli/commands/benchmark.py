"""`active-env benchmark`."""

import sys
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

import typer

from active_env.cli.options import Json, Workers, print_json, progress_bar


def command(
    tasks: Annotated[
        list[str] | None, typer.Argument(metavar="[TASK]...", help="Task ids. By default all.")
    ] = None,
    agent: Annotated[
        list[str] | None,
        typer.Option(help="Add your own agent, such as file.py:name; may be repeated."),
    ] = None,
    full: Annotated[
        bool, typer.Option("--full", help="Ten times the episodes, as in the published figures.")
    ] = False,
    episodes: Annotated[
        int | None, typer.Option(help="Leave the protocol, and play this many on every task.")
    ] = None,
    workers: Workers = 1,
    report: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Write a web page, CSV and JSON here.")
    ] = None,
    stored: Annotated[
        Path | None,
        typer.Option("--from", metavar="FILE", help="Show a stored results.json; play nothing."),
    ] = None,
    as_json: Json = False,
) -> None:
    """Compare the built-in agents, and your own, on the whole suite.

    Example: active-env benchmark Ramsey Calibration --agent rules.py:my_rule --report report
    """
    from active_env import report as reports
    from active_env import tables

    def show(record: tables.Record) -> None:
        if not as_json:
            print(tables.of_task(record).as_text(), end="\n\n", flush=True)

    if stored and (tasks or agent or full or episodes is not None):
        raise ValueError("--from plays nothing, so leave out tasks, --agent, --full and --episodes")
    if full and episodes is not None:
        raise ValueError("--full fixes the episodes, so give either --full or --episodes")
    if report:
        report.mkdir(parents=True, exist_ok=True)  # fail now, not after the run
    if stored:
        suite = reports.read(stored)
        for record in suite["tasks"]:
            show(record)
    else:
        suite = _run(tasks, agent or [], full, episodes, workers, show)
    if as_json:
        records = [{k: v for k, v in one.items() if k != "pictures"} for one in suite["tasks"]]
        print_json({**suite, "tasks": records})
    else:
        print(tables.of_score(suite).as_text(), flush=True)
    if report:
        with progress_bar() as bar:
            bar.add_task("Drawing", total=None)
            page = reports.write(suite, report)
        print(f"The report is {page}", file=sys.stderr)


def _run(
    tasks: list[str] | None,
    agents: list[str],
    full: bool,
    episodes: int | None,
    workers: int,
    show: Callable[[dict[str, Any]], None],
) -> dict[str, Any]:
    from active_env.cli import suite
    from active_env.cli.naming import find_agents
    from active_env.tasks import task, task_id, task_ids

    problems = [task(name) for name in dict.fromkeys(map(task_id, tasks or task_ids()))]
    guests = [find_agents(agents, problem) for problem in problems]
    records = []
    for done, problem in enumerate(problems):
        count = suite.episodes_of(problem.name, full) if episodes is None else episodes
        with progress_bar() as bar:
            bar.add_task(problem.name, total=len(problems), completed=done)
            records.append(suite.run_task(problem, guests[done], count, workers))
        show(records[-1])
    protocol = "custom" if episodes is not None else "full" if full else "default"
    return suite.summarise(records, protocol)
