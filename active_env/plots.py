"""The pictures of one task's results, drawn from their plain values."""

import io
import math
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure, SubFigure
from matplotlib.ticker import LogLocator, MaxNLocator, NullFormatter

from active_env.estimate import Estimate
from active_env.tables import REGRET_PARTS, Record, regret_unit, show_regret

MAX_AGENTS = 12  # the best ones
_MAX_STACKED = 10  # more sources than colours are drawn as a heat map
_PANELS_IN_A_ROW = 4
_PART_COLOURS = ("#e69f00", "#56b4e9", "#8e4585")
_STYLE: Any = {
    "text.parse_math": False,  # names are the user's, and may hold a $
    "font.size": 9,
    "axes.titlesize": 10,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
}


class Picture(Figure):
    """A Figure that a notebook shows without pyplot."""

    def png(self) -> bytes:
        file = io.BytesIO()
        self.savefig(file, format="png", dpi=110)
        return file.getvalue()

    _repr_png_ = png


def draw(record: Record) -> Picture:
    """Where each agent loses, readings against error, sources over time, and stops."""
    names, episodes = list(record["agents"])[:MAX_AGENTS], record.get("pictures")
    rows = math.ceil(len(names) / _PANELS_IN_A_ROW)
    heights = [3.0, *[0.7 + 1.5 * rows] * (2 if episodes else 0)]
    with matplotlib.rc_context(_STYLE):
        picture = Picture(figsize=(10.5, sum(heights)), layout="constrained")
        parts = picture.subfigures(len(heights), 1, height_ratios=heights, squeeze=False)[:, 0]
        losses, errors = parts[0].subplots(1, 2)
        _draw_losses(losses, record, names)
        _draw_errors(errors, record, names)
        if episodes:
            _draw_sources(parts[1], episodes, names, record["episodes"])
            _draw_stops(parts[2], episodes, names)
    return picture


def _short(name: str) -> str:
    return name if len(name) <= 24 else f"{name[:11]}…{name[-12:]}"


def _means(record: Record, names: list[str], figure: str) -> Any:
    return np.array([record["agents"][name][figure]["mean"] for name in names])


def _draw_losses(axes: Axes, record: Record, names: list[str]) -> None:
    solved, places = record.get("optimum"), np.arange(len(names))
    figure = "regret" if solved else "difference_from_best"
    factor, unit = regret_unit(record) if solved else (1.0, "")
    totals = [Estimate.from_dict(record["agents"][name][figure]).times(factor) for name in names]
    # A hopeless agent must not flatten the other bars: its own is shrunk to fit.
    means = factor * _means(record, names, figure)
    edge = 1.3 * min(means.max(), 3 * np.sort(means)[len(means) // 2] or means.max()) or 1
    shrink = factor * edge / np.maximum(means, edge)
    if solved:
        ends = np.zeros(len(names))
        for part, colour in zip(REGRET_PARTS, _PART_COLOURS, strict=True):
            widths = shrink * _means(record, names, part)
            axes.barh(places, widths, left=ends, color=colour, label=part.replace("_", " "))
            ends = ends + widths
        axes.figure.legend(loc="outside lower left", ncols=3)
        axes.set(title="Where each agent loses", xlabel="regret" + (", % of J*" if unit else ""))
    else:
        axes.barh(places, shrink * _means(record, names, figure), color="0.6")
        axes.set(title="How much more each agent pays", xlabel="total cost above the best")
    for place, total in enumerate(totals):
        label = f" {show_regret(total) if solved else total}" + (" →" if total.mean > edge else "")
        axes.text(min(max(total.mean, 0), edge), place, label, va="center")
    axes.set_yticks(places, list(map(_short, names)))
    axes.set(xlim=(0, edge), ylim=(len(names) - 0.4, -0.6))


def _log_costs(axes: Axes) -> None:
    """Plain tick labels, which need no mathematical text."""
    axes.set_yscale("log")
    low, high = axes.get_ylim()
    axes.yaxis.set_major_locator(
        MaxNLocator(4) if high < 6 * low else LogLocator(subs=(1, 3) if high < 100 * low else (1,))
    )
    axes.yaxis.set_major_formatter("{x:.3g}")
    axes.yaxis.set_minor_formatter(NullFormatter())


def _draw_errors(axes: Axes, record: Record, names: list[str]) -> None:
    points = zip(_means(record, names, "n_samples"), _means(record, names, "loss"), strict=True)
    # Hollow marks of different shapes stay visible where agents coincide.
    marks = [
        axes.plot(*point, marker, markersize=8, markerfacecolor="none", markeredgewidth=1.5)[0]
        for point, marker in zip(points, "os^vD<>pXhP*", strict=False)
    ]
    axes.legend(marks, list(map(_short, names)), loc="center left", bbox_to_anchor=(1, 0.5))
    axes.set(title="Readings against error", xlabel="mean readings", ylabel="mean real error")
    if _means(record, names, "loss").all():
        _log_costs(axes)


def _panels(part: SubFigure, title: str, names: list[str], x: str, y: str) -> list[Axes]:
    """One for each agent, on shared axes."""
    part.suptitle(title, fontsize="large")
    part.supxlabel(x, fontsize="medium")
    part.supylabel(y, fontsize="medium")
    columns = min(len(names), _PANELS_IN_A_ROW)
    grid = part.subplots(
        math.ceil(len(names) / columns), columns, sharex=True, sharey=True, squeeze=False
    )
    panels = list(grid.flat)
    for spare in range(len(names), len(panels)):
        panels[spare].remove()
        panels[spare - columns].tick_params(labelbottom=True)
    for axes, name in zip(panels, names, strict=False):
        axes.set_title(_short(name))
        axes.xaxis.set_major_locator(MaxNLocator(5, integer=True))
    return panels[: len(names)]


def _draw_sources(part: SubFigure, pictures: Record, names: list[str], episodes: int) -> None:
    sources = pictures["sources"]
    stacked = len(sources) <= _MAX_STACKED
    y = "share of episodes" if stacked else "source number"
    panels = _panels(part, "Which source each agent reads", names, "reading number", y)
    counts = [np.reshape(pictures["reads"][name], (-1, len(sources))) for name in names]
    steps = max(1, *(int((one.sum(axis=1) > episodes / 50).sum()) for one in counts))
    edges = np.arange(steps + 1) + 0.5
    for axes, one in zip(panels, counts, strict=True):
        shares = np.zeros((steps + 1, len(sources)))
        shares[: len(one)] = one[: steps + 1] / episodes
        if stacked:
            layers = axes.stackplot(edges, shares.T, step="post", linewidth=0)
            axes.set(xlim=edges[[0, -1]], ylim=(0, 1))
        else:
            rows = np.arange(len(sources) + 1) - 0.5
            shade = matplotlib.colors.PowerNorm(0.4, 0, 1)
            mesh = axes.pcolormesh(edges, rows, shares[:-1].T, cmap="Blues", norm=shade)
            axes.yaxis.set_major_locator(MaxNLocator(4, integer=True))
    if stacked:
        part.legend(layers, list(map(_short, sources)), loc="outside right center")
    else:
        part.colorbar(mesh, ax=panels, label="share of episodes", ticks=[0, 0.1, 0.5, 1])


def _draw_stops(part: SubFigure, pictures: Record, names: list[str]) -> None:
    reference = pictures["reference"]
    title = f"Where each agent stops (blue), beside {_short(reference['name'])} (orange)"
    panels = _panels(part, title, names, "readings", "posterior cost")
    for axes, name in zip(panels, names, strict=True):
        own = pictures["stops"][name]
        axes.plot(*reference["stops"], "o", color="#e69f00", alpha=0.35, markersize=5, mew=0)
        axes.plot(*own, "o", color="#0060a8", alpha=0.6, markersize=2.5, mew=0)
    # Rare, very small costs would squeeze the rest against the top.
    every = [costs for _, costs in [reference["stops"], *pictures["stops"].values()]]
    if (low := min(np.quantile(costs, 0.05) for costs in every)) > 0:
        panels[0].set_ylim(low / 1.5, 1.5 * max(map(max, every)))
        _log_costs(panels[0])
