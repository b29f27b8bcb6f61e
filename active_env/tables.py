"""Tables of results, made from their plain values so that stored results show like fresh ones."""

import io
from typing import Any, NamedTuple

import rich.table
from rich import box
from rich.console import Console
from rich.text import Text

from active_env.estimate import Estimate

Record = dict[str, Any]  # as `Results.to_dict` gives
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


def of_task(record: Record) -> Table:
    goal = f"c={record['c']:g}" if record["beta"] is None else f"beta={record['beta']:g}"
    title = f"{record['problem']} ({goal}, budget={record['budget']}), "
    title += f"{record['episodes']:,} episodes, ± 95% intervals"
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
            "real error": f"{figures['loss'].mean:.4g}",
        }
        if optimum:
            factor, unit = regret_unit(record)
            row[f"regret {unit}".strip()] = show_regret(figures["regret"].times(factor))
            for part, heading in REGRET_PARTS.items():
                row[heading] = f"{figures[part].mean * factor:.2f}"
        elif "excess" in figures:
            row["gap %"] = f"{figures['excess'].times(100)}"
        rows.append(row)
    notes = [f"{name} is left out: {why}" for name, why in record.get("left_out", {}).items()]
    return Table(title, list(rows[0]), [list(row.values()) for row in rows], notes)


def of_score(suite: Record) -> Table:
    rows = [
        [name, f"{Estimate.from_dict(score)}", f"{score['tasks']} of {len(suite['tasks'])}"]
        for name, score in suite["scores"].items()
    ]
    notes = ["100 is J* on every solved task, and the best built-in agent on every open one."]
    if len({score["tasks"] for score in suite["scores"].values()}) > 1:
        notes.append("A score covers the tasks that its agent ran, so compare like with like.")
    return Table("Suite score, ± 95% intervals", ["agent", "score", "tasks"], rows, notes)
