"""`active-env evaluate`."""

from typing import Annotated

import typer

from active_env.cli.options import (
    Beta,
    Budget,
    C,
    Json,
    Seed,
    Task,
    Workers,
    print_json,
    progress_bar,
)


def command(
    task: Task,
    agents: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[AGENT]...",
            help="Built-in agents such as CAE or CAE=0.01, or your own as file.py:name. "
            "By default Myopic and Random.",
        ),
    ] = None,
    agent: Annotated[
        list[str] | None, typer.Option(help="One more agent; may be repeated.")
    ] = None,
    episodes: Annotated[int, typer.Option(help="How many episodes each agent plays.")] = 10_000,
    seed: Seed = 0,
    c: C = None,
    beta: Beta = None,
    budget: Budget = None,
    theta: Annotated[
        list[float] | None, typer.Option(help="Fix the truth; repeat it for each part of a vector.")
    ] = None,
    workers: Workers = 1,
    as_json: Json = False,
) -> None:
    """Compare agents on the same episodes of one task.

    Example: active-env evaluate Ramsey CAE Myopic rules.py:my_rule --episodes 100000
    """
    from active_env import evaluation
    from active_env.cli.naming import find_agents, find_problem

    problem = find_problem(task, c=c, beta=beta, budget=budget)
    found = find_agents([*(agents or []), *(agent or [])] or ["Myopic", "Random"], problem)
    with progress_bar() as bar:
        bar.add_task(problem.name, total=None)
        results = evaluation.evaluate(problem, found, episodes, seed, theta=theta, workers=workers)
    if as_json:
        print_json(results.to_dict())
    else:
        print(results)
