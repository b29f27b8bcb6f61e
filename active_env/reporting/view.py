"""How a problem's findings are put in words and pictures. A subclass serves another aim."""

from typing import TYPE_CHECKING, Any

import numpy as np

from active_env.arrays import Floats
from active_env.engine.state import State
from active_env.kinds import choose
from active_env.problem import Problem
from active_env.sheets.text import to_width

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_LEVELS = np.concatenate([[0.0005], np.linspace(0.0025, 0.9975, 200), [0.9995]])


class View:
    """Shows estimates of θ. But for `estimate`, methods describe the first row of a State."""

    has_scores = True  # whether each part of θ is worth reporting by itself

    @staticmethod
    def fits(problem: Problem) -> bool:
        return True

    def __init__(self, problem: Problem) -> None:
        self.problem, size = problem, problem.prior.size
        self._parts = [f"θ[{part}]" for part in range(size)] if size > 1 else ["θ"]

    def estimate(self, state: State) -> Floats:
        """n×…: what a replay compares with the result from all readings."""
        return state.mean

    def distance(self, offsets: Floats) -> Floats:
        """n: the size of differences between such estimates."""
        return np.asarray(np.sqrt(offsets**2 @ self.problem.weights))

    def details(self, state: State) -> dict[str, Any]:
        """Plain values that the JSON dialogue adds to the estimate."""
        return {}

    def lines(self, state: State) -> list[str]:
        parts = zip(self._parts, state.mean[0], *state.quantile([0.025, 0.975])[0].T, strict=True)
        return ["{} = {:.4g} (95%: {:.4g} to {:.4g})".format(*part) for part in parts]

    def summary(self, state: State) -> str:
        """One line, for the terminal's dialogue."""
        parts = np.column_stack([state.mean[0], state.sd[0], state.quantile([0.025, 0.975])[0]])
        return "estimate " + "; ".join(
            "{}, SD {} (95%: {} to {})".format(*(to_width(x, part[3] - part[2]) for x in part))
            for part in parts
        )

    def draw_posterior(self, axes: "Axes", state: State) -> None:
        parts = zip(self._parts, state.mean[0], state.quantile(_LEVELS)[0], strict=True)
        for index, (name, mean, edges) in enumerate(parts):
            density = np.diff(_LEVELS) / np.maximum(np.diff(edges), 1e-9 * np.ptp(edges) + 1e-300)
            axes.stairs(density, edges, fill=True, alpha=0.5, color=f"C{index}", label=name)
            axes.axvline(mean, color=f"C{index}")
        axes.set(xlabel="θ (line: the estimate)", ylabel="posterior density")
        if state.mean.shape[1] > 1:
            axes.legend()

    def draw_readings(self, axes: "Axes", state: State) -> None:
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


def view_of(problem: Problem) -> View:
    return choose(View, problem)(problem)
