"""A benchmark's results: as text, LaTeX, a figure, and files."""

import base64
import csv
import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from active_env import checks
from active_env.reporting import latex, tables
from active_env.reporting.estimate import Estimate
from active_env.sheets.text import as_cell
from active_env.storage.files import RESULTS, Record

if TYPE_CHECKING:
    from active_env.reporting.pictures.drawing import Picture

_MAX_BYTES = 200_000_000
_COLUMNS = 4  # as many as a narrow page holds


class Benchmark:
    """What `benchmark` returns. Print it for a table of each task, and the scores."""

    def __init__(self, suite: Record) -> None:
        self._suite = suite

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        """From a folder that `save` wrote, or a file from `active-env benchmark --json`."""
        file = Path(path, "results.json") if Path(path).is_dir() else Path(path)
        if file.stat().st_size > _MAX_BYTES:
            raise ValueError(f"{file} is over {_MAX_BYTES // 10**6} MB: name a results.json")
        with RESULTS.reading(file):
            str(loaded := cls(RESULTS.decode(file.read_bytes(), file)))  # fails on a missing part
        return loaded

    @property
    def tracks(self) -> dict[str, "Benchmark"]:
        """Each track by itself, with its own `scores`."""
        return {one.get("track", "core"): Benchmark(one) for one in tables.tracks_of(self._suite)}

    @property
    def scores(self) -> dict[str, Estimate]:
        """By agent. Of all tracks, they are the core track's."""
        return {name: Estimate.from_dict(score) for name, score in self._suite["scores"].items()}

    def to_dict(self) -> Record:
        """Plain values for JSON, without the pictures' data."""
        records = [{k: v for k, v in r.items() if k != "pictures"} for r in self._suite["tasks"]]
        return {**self._suite, "tasks": records}

    def _shown(self, agents: Iterable[str] | None) -> list[tuple[Record, list[str]]]:
        """Each track, with the agents to show of it."""
        tracks = tables.tracks_of(self._suite)
        names = [agents] if isinstance(agents, str) else list(agents or ())
        known = list(dict.fromkeys(name for track in tracks for name in _ranked(track)))
        for name in names:
            if name not in known:
                raise ValueError(checks.unknown("agent", name, known))
        shown = []
        for track in tracks:
            ranked = _ranked(track)
            own = [name for name in names or track.get("own_agents", []) if name in ranked]
            others = [name for name in ranked if name not in own and not names]
            if chosen := own + others[: max(_COLUMNS - len(own), 2)]:
                shown.append((track, chosen))
        return shown

    def to_latex(self, agents: Iterable[str] | None = None) -> str:
        """A booktabs table for each track; by default of your agents and the best built-in ones."""
        return "\n".join(latex.table(*shown) for shown in self._shown(agents))

    def plot(self, agents: Iterable[str] | None = None) -> "Picture":
        """What `to_latex` shows, as a matplotlib Figure."""
        from active_env.reporting.pictures import suite

        return suite.draw(self._shown(agents))

    def save(self, folder: str | os.PathLike[str]) -> Path:
        """Write results.json, results.csv, table.tex, figure.pdf and index.html; give the last."""
        path, suite = Path(folder), self._suite
        path.mkdir(parents=True, exist_ok=True)
        (path / "results.json").write_bytes(RESULTS.encode(suite, allow_nan=False))
        with (path / "results.csv").open("w", newline="", encoding="utf-8") as file:
            csv.writer(file).writerows([map(as_cell, row) for row in _csv_rows(suite)])
        (path / "table.tex").write_text(self.to_latex(), encoding="utf-8")
        (figure := self.plot()).savefig(path / "figure.pdf")
        (path / "index.html").write_text(_page(suite, figure), encoding="utf-8")
        return path / "index.html"

    def __str__(self) -> str:
        every = [*map(tables.of_task, self._suite["tasks"]), *tables.of_scores(self._suite)]
        return "\n\n".join(table.as_text() for table in every)

    __repr__ = __str__


def _ranked(suite: Record) -> list[str]:
    """The agents with a score, best first; then those of the tasks that have none."""
    scores = suite["scores"]
    ranked = sorted(scores, key=lambda name: (-scores[name]["mean"], name))
    unscored = (record["agents"] for record in suite["tasks"] if not tables.is_relative(record))
    return list(dict.fromkeys([*ranked, *(name for agents in unscored for name in agents)]))


def _csv_rows(suite: Record) -> Iterator[tuple[Any, ...]]:
    yield "task", "agent", "figure", "mean", "margin", "episodes", "seeds", "tasks"
    for record in suite["tasks"]:
        task, episodes = tables.task_label(record), record["episodes"]
        if optimum := record["optimum"]:
            yield task, None, "optimum", optimum["value"], optimum["error"], None, None, None
        for name, figures in record["agents"].items():
            seeds = tables.seed_count([record], name)
            for figure, value in figures.items():
                yield task, name, figure, value["mean"], value["margin"], episodes, seeds, None
    for track in tables.tracks_of(suite):
        for name, score in track["scores"].items():
            seeds, label = tables.seed_count(track["tasks"], name), tables.suite_name(track)
            yield label, name, "score", score["mean"], score["margin"], None, seeds, score["tasks"]


def _page(suite: Record, figure: "Picture") -> str:
    import jinja2

    from active_env.reporting.pictures import task

    def encoded(picture: "Picture") -> str:
        return base64.b64encode(picture.png()).decode()

    source = Path(__file__).with_name("report.html").read_text(encoding="utf-8")
    sections = [
        {
            "name": tables.task_label(record),
            "description": record["description"],
            "table": tables.of_task(record),
            "picture": encoded(task.draw(record)),
        }
        for record in suite["tasks"]
    ]
    template = jinja2.Environment(autoescape=True, trim_blocks=True).from_string(source)
    terms = {tables.terms_of(record).loss for record in suite["tasks"]}
    return template.render(
        terms=terms,
        suite=suite,
        scores=tables.of_scores(suite),
        figure=encoded(figure),
        sections=sections,
    )
