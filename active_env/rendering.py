"""Pictures and text of one episode: its posterior and its readings so far."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from numpy.typing import NDArray

from active_env.selection.problem import ModelSelection
from active_env.state import State

_LEVELS = np.concatenate([[0.0005], np.linspace(0.0025, 0.9975, 200), [0.9995]])


def _headline(state: State) -> str:
    return (
        f"{state.problem.name}: {state.n_samples[0]} readings, {state.spent[0]:g} paid, "
        f"posterior cost {state.cost[0]:.3g}"
    )


def _part_names(state: State) -> list[str]:
    size = state.mean.shape[1]
    return [f"θ[{part}]" for part in range(size)] if size > 1 else ["θ"]


def _estimates(state: State) -> list[str]:
    parts = zip(_part_names(state), state.mean[0], state.quantile([0.025, 0.975])[0], strict=True)
    return [
        f"{name} = {mean:.4g} (95%: {low:.4g} to {high:.4g})" for name, mean, (low, high) in parts
    ]


def _chances(state: State) -> list[str]:
    models = zip(state.problem.model_names, state.model_probability[0], strict=True)
    return [f"{name}: probability {chance:.3g}" for name, chance in models]


def as_text(state: State) -> str:
    lines = [_headline(state), *(_chances if state.problem.model_names else _estimates)(state)]
    for time, (source, reading) in enumerate(state.history[0], 1):
        lines.append(f"{time:4d}  {state.problem.source_names[source]}: {reading:.6g}")
    return "\n".join(lines) + "\n"


def as_figure(state: State) -> Figure:
    figure = Figure(figsize=(8, 3.2), dpi=80)
    figure.subplots_adjust(left=0.09, right=0.98, bottom=0.16, top=0.86, wspace=0.28)
    figure.suptitle(_headline(state), parse_math=False)
    posterior, readings = figure.subplots(1, 2)
    if isinstance(state.problem, ModelSelection):
        _draw_chances(posterior, state)
        _draw_field(readings, state, state.problem)
        return figure
    _draw_posterior(posterior, state)
    _draw_readings(readings, state)
    return figure


def as_image(state: State) -> NDArray[np.uint8]:
    pixels, (width, height) = FigureCanvasAgg(as_figure(state)).print_to_buffer()  # type: ignore[no-untyped-call]
    return np.frombuffer(pixels, np.uint8).reshape(height, width, 4)[..., :3].copy()


def _draw_posterior(axes: Axes, state: State) -> None:
    parts = zip(_part_names(state), state.mean[0], state.quantile(_LEVELS)[0], strict=True)
    for index, (name, mean, edges) in enumerate(parts):
        density = np.diff(_LEVELS) / np.maximum(np.diff(edges), 1e-9 * np.ptp(edges) + 1e-300)
        axes.stairs(density, edges, fill=True, alpha=0.5, color=f"C{index}", label=name)
        axes.axvline(mean, color=f"C{index}")
    axes.set(xlabel="θ (line: the estimate)", ylabel="posterior density")
    if state.mean.shape[1] > 1:
        axes.legend()


def _draw_chances(axes: Axes, state: State) -> None:
    places = range(len(state.problem.model_names))
    axes.bar(places, state.model_probability[0], color=[f"C{place}" for place in places])
    axes.set_xticks(places, state.problem.model_names, parse_math=False)
    axes.set(ylabel="posterior probability", ylim=(0, 1))


def _draw_field(axes: Axes, state: State, problem: ModelSelection) -> None:
    """On a line, each model's curve and the readings. On a plane, the field and the path."""
    sources, readings = np.reshape(state.history[0], (-1, 2)).T
    path = problem.locations[sources.astype(int)]
    if problem.locations.shape[1] == 2:
        axes.plot(*np.vstack([problem.start, path]).T, ".-", color="black", linewidth=0.7)
        east, north = problem.locations.T
        dots = axes.scatter(east, north, c=state.mean[0], s=70)
        axes.figure.colorbar(dots, pad=0.02, fraction=0.2)
        axes.set(xlabel="x[0] (colour: the estimate; line: the path)", ylabel="x[1]")
        return
    x, order = np.unique(problem.locations, return_index=True)
    sds = np.sqrt(state.model_variance[0])
    for model, (mean, sd) in enumerate(zip(state.model_mean[0], sds, strict=True)):
        axes.plot(x, mean[order], color=f"C{model}")
        axes.fill_between(
            x, (mean - 2 * sd)[order], (mean + 2 * sd)[order], color=f"C{model}", alpha=0.2
        )
    axes.scatter(path, readings, color="black", s=14)
    axes.set(xlabel="location", ylabel="readings; each model ± 2 SD")


def _draw_readings(axes: Axes, state: State) -> None:
    sources, readings = np.reshape(state.history[0], (-1, 2)).T
    times = np.arange(1, len(sources) + 1)
    axes.set(xlabel="reading number", ylabel="reading")
    axes.locator_params(axis="x", integer=True)
    if state.stop > 10:
        dots = axes.scatter(times, readings, c=sources, vmin=0, vmax=state.stop - 1, s=18)
        axes.figure.colorbar(dots, label="source")
        return
    for source, name in enumerate(state.problem.source_names):
        axes.scatter(times[sources == source], readings[sources == source], s=18, label=name)
    for label in axes.legend(fontsize="small").get_texts():
        label.set_parse_math(False)
