"""A benchmark in one figure, as wide as a paper's page."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from active_env.reporting import tables
from active_env.reporting.estimate import Estimate
from active_env.reporting.pictures.drawing import Picture, log_beyond, marks, short, style
from active_env.storage.files import Record


def draw(tracks: list[tuple[Record, list[str]]]) -> Picture:
    """For each track, these agents' scores, and their excess on each task."""
    heights = [
        1.1 + 0.27 * max(len(suite["tasks"]) * max(len(names), 5) / 5, 1.3 * len(names))
        for suite, names in tracks
    ]
    with style():
        picture = Picture(figsize=(6.75, sum(heights)), layout="constrained")
        shape: Any = {"width_ratios": [1, 2], "height_ratios": heights, "squeeze": False}
        panels = picture.subplots(len(tracks), 2, **shape)
        looks = marks(n for suite, _ in tracks for one in suite["tasks"] for n in one["agents"])
        for (suite, names), (scores, excesses) in zip(tracks, panels, strict=True):
            _draw_scores(scores, suite, {name: looks[name] for name in names})
            _draw_excesses(excesses, suite["tasks"], {name: looks[name] for name in names})
    return picture


def _draw_scores(axes: Axes, suite: Record, looks: dict[str, Record]) -> None:
    """Its rows are also the other panel's legend."""
    labels = []
    for place, (name, look) in enumerate(looks.items()):
        score = suite["scores"].get(name, {"mean": 0, "margin": 0, "tasks": 0})
        mean, margin = Estimate.from_dict(score)
        axes.errorbar(mean, place, xerr=margin, capsize=2, **look)
        lines = [short(name, 18)]
        lines += [tables.SEES_POSTERIOR] * tables.sees_posterior(suite["tasks"], name)
        if (seeds := tables.seed_count(suite["tasks"], name)) not in ("", "1"):
            lines.append(f"{seeds} seeds")
        if score["tasks"] < len(suite["tasks"]):
            lines.append(f"{score['tasks']} of {len(suite['tasks'])} tasks")
        labels.append("\n".join(lines))
    axes.locator_params(axis="x", nbins=4, steps=[1, 2, 5, 10])
    axes.axvline(100, color="0.8", linewidth=0.8, zorder=0)
    axes.set_yticks(range(len(looks)), labels)
    axes.set(xlabel=f"{tables.suite_name(suite)} score", ylim=(len(looks) - 0.5, -0.5))
    axes.set_xlim(left=max(axes.get_xlim()[0], 0))


def _label(record: Record) -> str:
    """A variant's options go on a second line."""
    name, bracket, options = tables.task_label(record).partition(" (")
    label = short(name) + "†" * (not record["optimum"]) + f"\n({short(options)}" * bool(bracket)
    return label + "\nin units of cost, not %" * (not tables.is_relative(record))


def _draw_excesses(axes: Axes, records: list[Record], looks: dict[str, Record]) -> None:
    offsets = np.linspace(-0.5, 0.5, len(looks) + 2)[1:-1]
    least = 0.0
    for place, record in enumerate(records):
        axes.axhspan(place - 0.5, place + 0.5, color="1" if place % 2 else "0.95", lw=0, zorder=0)
        factor = tables.excess_factor(record)
        for offset, (name, look) in zip(offsets + place, looks.items(), strict=True):
            if name not in record["agents"]:
                continue
            mean, margin = Estimate.from_dict(record["agents"][name]["excess"]).times(factor)
            axes.errorbar(mean, offset, xerr=margin, markersize=4, linewidth=0.8, **look)
            seeds = [factor * seed.mean for seed in tables.excess_by_seed(record, name)]
            if len(seeds) > 1:
                axes.plot(seeds, [offset] * len(seeds), "|", color=look["color"], markersize=5)
            least = min(least, *seeds)
    log_beyond(axes.xaxis, 1)
    axes.axvline(0, color="0.8", linewidth=0.8, zorder=1)
    axes.set_yticks(range(len(records)), list(map(_label, records)))
    against = (
        "" if all(one["optimum"] for one in records) else "\n(†: above the best built-in agent)"
    )
    axes.set(
        xlabel=f"% above the optimum, log scale past 1{against}", ylim=(len(records) - 0.5, -0.5)
    )
    axes.set_xlim(left=1.5 * least - 0.4)
