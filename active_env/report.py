"""A benchmark's results as files: one self-contained page, CSV and JSON."""

import base64
import csv
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import jinja2

from active_env import plots, tables
from active_env.results import FORMAT_VERSION
from active_env.sheets.text import as_cell
from active_env.tables import Record


def read(path: Path) -> Record:
    """The results in a report's folder, or in a file from `active-env benchmark --json`."""
    path = path / "results.json" if path.is_dir() else path
    try:
        suite: Record = json.loads(path.read_text(encoding="utf-8"))
        if (version := suite["format_version"]) <= FORMAT_VERSION:
            tables.of_score(suite), *map(tables.of_task, suite["tasks"])  # fails on a missing part
            return suite
    except (ValueError, LookupError, TypeError, AttributeError) as error:
        raise ValueError(
            f"{path} is damaged or holds no benchmark ({type(error).__name__}: {error}): name the "
            "results.json that `active-env benchmark --report` wrote"
        ) from None
    raise ValueError(
        f"{path} has format version {version}, and this active-env reads {FORMAT_VERSION}: "
        "upgrade active-env"
    )


def write(suite: Record, folder: Path) -> Path:
    """Write results.json, results.csv and index.html, and return the last."""
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "results.json").write_text(json.dumps(suite, allow_nan=False), encoding="utf-8")
    with (folder / "results.csv").open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([map(as_cell, row) for row in _csv_rows(suite)])
    (folder / "index.html").write_text(_page(suite), encoding="utf-8")
    return folder / "index.html"


def _csv_rows(suite: Record) -> Iterator[tuple[Any, ...]]:
    yield "task", "agent", "figure", "mean", "margin", "episodes"
    for record in suite["tasks"]:
        task, episodes = record["problem"], record["episodes"]
        if optimum := record["optimum"]:
            yield task, None, "optimum", optimum["value"], optimum["error"], None
        for name, figures in record["agents"].items():
            for figure, estimate in figures.items():
                yield task, name, figure, estimate["mean"], estimate["margin"], episodes
    for name, score in suite["scores"].items():
        yield "suite", name, "score", score["mean"], score["margin"], None


def _page(suite: Record) -> str:
    source = Path(__file__).with_name("report.html").read_text(encoding="utf-8")
    sections = [
        {
            "record": record,
            "table": tables.of_task(record),
            "picture": base64.b64encode(plots.draw(record).png()).decode(),
        }
        for record in suite["tasks"]
    ]
    template = jinja2.Environment(autoescape=True, trim_blocks=True).from_string(source)
    return template.render(suite=suite, score=tables.of_score(suite), sections=sections)
