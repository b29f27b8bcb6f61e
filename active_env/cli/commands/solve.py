"""`active-env solve`."""

from active_env.cli.options import Beta, Budget, C, Json, Readings, Task, print_json
from active_env.reporting.progress import working


def command(
    task: Task,
    c: C = None,
    beta: Beta = None,
    budget: Budget = None,
    readings: Readings = None,
    as_json: Json = False,
) -> None:
    """Find J*, the least mean total cost that any agent can reach, and each first action's.

    Example: active-env solve Ramsey --budget 12
    """
    from active_env.cli.naming import find_problem
    from active_env.experiment import Experiment
    from active_env.reporting.tables import Table, describe
    from active_env.solvers import solve

    problem = find_problem(task, c=c, beta=beta, budget=budget, readings=readings)
    with working(f"Solving {problem.name}"):
        solution = solve(problem)
        *values, stop = solution.allowed_values(state := Experiment(problem).state)[0].tolist()
    first = dict(zip(problem.source_names, values, strict=True))
    # What is not allowed at first has no value.
    first = {name: value for at, (name, value) in enumerate(first.items()) if state.mask[0, at]}
    stop = None if problem.readings else stop
    if as_json:
        facts = {name: getattr(solution, name) for name in ("value", "error", "states", "method")}
        print_json({**describe(problem), **facts, "first_readings": first, "stop_at_once": stop})
        return
    actions = {f"read {name}": value for name, value in first.items()}
    actions |= {} if stop is None else {"stop": stop}
    rows = [[name, f"{actions[name]:.6g}"] for name in sorted(actions, key=actions.__getitem__)]
    title = f"{problem}: J* = {solution.value:.6g}, numerical error about {solution.error:.1g}"
    note = f"By {solution.method}: {solution.states:,} states."
    print(Table(title, ["first action", "mean total cost"], rows, [note]).as_text())
