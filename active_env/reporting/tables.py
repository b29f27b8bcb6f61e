"""Tables of results, made from their plain values so that stored results show like fresh ones."""

import io
from collections.abc import Container
from typing import NamedTuple

import rich.table
from rich import box
from rich.console import Console
from rich.text import Text

from active_env.problem import Problem
from active_env.reporting.estimate import Estimate
from active_env.storage.files import RESULTS, Record

BUILT_IN = " (built-in)"
REGRET_PARTS = {"stopping_early": "early", "stopping_late": "late", "wrong_source": "source"}


class Table(NamedTuple):
    title: str
    headings: list[str]
    rows: list[list[str]]
    notes: list[str]

    def as_text(self) -> str:
        table = rich.table.Table(
            box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True
        )
        for column, heading in enumerate(self.headings):
            table.add_column(heading, justify="right" if column else "left")
        for row in self.rows:
            table.add_row(*map(Text, row))
        text = io.StringIO()
        Console(file=text, width=400, color_system=None, force_jupyter=False).print(table)
        return "\n".join([self.title, text.getvalue().rstrip(), *self.notes])


def regret_unit(record: Record) -> tuple[float, str]:
    """The factor that makes regret a percentage of J*, unless that is 0, and its sign."""
    optimum = record["optimum"]["value"]
    return (100 / optimum, "%") if optimum else (1.0, "")


def show_regret(regret: Estimate) -> str:
    """Below a thousandth, it may be the solver's own error."""
    return "< 0.001" if 0 < regret.mean + regret.margin < 1e-3 else f"{regret}"


def one_line(error: BaseException) -> str:
    return " ".join(f"{type(error).__name__}: {error}".split())


def our_label(name: str, taken: Container[str]) -> str:
    """The label of something built in. It gives way to a user's, which is never changed."""
    return our_label(name + BUILT_IN, taken) if name in taken else name


def task_label(record: Record) -> str:
    """In a benchmark, it tells a variant from its task."""
    return str(record.get("task", record["problem"]))


def describe(problem: Problem) -> Record:
    """How a task's results begin."""
    goal = {"c": problem.c or None, "beta": problem.beta, "budget": problem.budget}
    return {**RESULTS.stamp, "problem": problem.name, **goal}


def task_title(record: Record) -> str:
    goal = f"c={record['c']:g}" if record["beta"] is None else f"beta={record['beta']:g}"
    return (
        f"{record['problem']} ({goal}, budget={record['budget']}), {record['episodes']:,} episodes"
    )


def seed_count(records: list[Record], name: str) -> str:
    """An agent's training seeds on these tasks, as "5" or "3 to 5"; nothing for a scripted one."""
    counts = sorted({len(one["seeds"][name]) for one in records if name in one.get("seeds", {})})
    return " to ".join(map(str, counts[:1] + counts[1:][-1:]))


def excess_by_seed(record: Record, name: str) -> list[Estimate]:
    seeds = record.get("seeds", {}).get(name, [record["agents"][name]])
    return [Estimate.from_dict(figures["excess"]) for figures in seeds]


def _with_seeds(table: Table, records: list[Record]) -> Table:
    """A column of the seeds' numbers, where any agent has several."""
    counts = [seed_count(records, name) for name, *_ in table.rows]
    if set(counts) <= {"", "1"}:
        return table
    headings, *rows = (
        [first, count, *rest]
        for (first, *rest), count in zip(
            [table.headings, *table.rows], ["seeds", *counts], strict=True
        )
    )
    return table._replace(headings=headings, rows=rows)


def of_task(record: Record) -> Table:
    title = f"{task_title(record)}, ± 95% intervals"
    if optimum := record.get("optimum"):
        title += f", J* = {optimum['value']:.6g}"
    rows: list[dict[str, str]] = []
    for name, stored in record["agents"].items():
        figures = {figure: Estimate.from_dict(value) for figure, value in stored.items()}
        row = {
            "agent": name,
            "total cost": f"{figures['total_cost']}",
            "vs best": f"{figures['difference_from_best']:+}" if rows else "best",
            "readings": f"{figures['n_samples'].mean:.2f}",
            "posterior cost": f"{figures['posterior_cost'].mean:.4g}",
            "real error": f"{figures['loss']}",
        }
        if "target_missed" in figures:
            row["95% within"] = f"{figures['n_samples_95'].mean:.0f}"
            row["target missed"] = f"{figures['target_missed'].mean:.1%}"
        if optimum:
            factor, unit = regret_unit(record)
            row[f"regret {unit}".strip()] = show_regret(figures["regret"].times(factor))
            for part, heading in REGRET_PARTS.items():
                row[heading] = f"{figures[part].mean * factor:.2f}"
        elif "excess" in figures:
            row["gap %"] = f"{figures['excess'].times(100)}"
        rows.append(row)
    notes = [f"{name} is left out: {why}" for name, why in record.get("left_out", {}).items()]
    table = Table(title, list(rows[0]), [list(row.values()) for row in rows], notes)
    return _with_seeds(table, [record])


def of_score(suite: Record) -> Table:
    rows = [
        [name, f"{Estimate.from_dict(score)}", f"{score['tasks']} of {len(suite['tasks'])}"]
        for name, score in suite["scores"].items()
    ]
    notes = ["100 is J* on every solved task, and the best built-in agent on every open one."]
    if len({score["tasks"] for score in suite["scores"].values()}) > 1:
        notes.append("A score covers the tasks that its agent ran, so compare like with like.")
    title = f"Suite score, {suite['protocol']} protocol, ± 95% intervals"
    return _with_seeds(Table(title, ["agent", "score", "tasks"], rows, notes), suite["tasks"])
