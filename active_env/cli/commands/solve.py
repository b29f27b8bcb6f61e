"""`active-env solve`."""

from active_env.cli.options import Beta, Budget, C, Json, Task, print_json
from active_env.reporting.progress import progress_bar


def command(
    task: Task, c: C = None, beta: Beta = None, budget: Budget = None, as_json: Json = False
) -> None:
    """Find J*, the least mean total cost that any agent can reach, and each first action's.

    Example: active-env solve Ramsey --budget 12
    """
    from active_env.cli.naming import find_problem
    from active_env.experiment import Experiment
    from active_env.reporting.tables import Table
    from active_env.solvers import solve

    problem = find_problem(task, c=c, beta=beta, budget=budget)
    with progress_bar() as bar:
        bar.add_task(f"Solving {problem.name}", total=None)
        solution = solve(problem)
        *readings, stop = solution.action_values(Experiment(problem).state)[0].tolist()
    if as_json:
        print_json(
            {
                "format_version": 1,
                "problem": problem.name,
                "c": problem.c or None,
                "beta": problem.beta,
                "budget": problem.budget,
                "value": solution.value,
                "error": solution.error,
                "states": solution.states,
                "method": solution.method,
                "first_readings": dict(zip(problem.source_names, readings, strict=True)),
                "stop_at_once": stop,
            }
        )
        return
    actions = [*zip((f"read {name}" for name in problem.source_names), readings, strict=True)]
    ranked = sorted([*actions, ("stop", stop)], key=lambda action: action[1])
    print(
        Table(
            f"{problem}: J* = {solution.value:.6g}, numerical error about {solution.error:.1g}",
            ["first action", "mean total cost"],
            [[action, f"{value:.6g}"] for action, value in ranked],
            [f"By {solution.method}: {solution.states:,} states."],
        ).as_text()
    )
