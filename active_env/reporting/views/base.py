"""How a problem's findings are put in words and pictures."""

from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from active_env.arrays import Floats
from active_env.engine.state import State
from active_env.kinds import choose
from active_env.problem import Problem
from active_env.problem.aims.variance import Variance
from active_env.problem.priors.discrete import Discrete
from active_env.reporting.tables import Terms
from active_env.sheets.text import to_width

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MAX_BARS = 12  # values, choices or parts that are each worth a bar or a column
_LEVELS = np.concatenate([[0.0005], np.linspace(0.0025, 0.9975, 200), [0.9995]])


def by_part(name: str, values: Floats) -> dict[str, NDArray[Any]]:
    """The columns of an n×m array by name; none if they are too many for a table."""
    size = values.shape[1]
    return {name + f"[{k}]" * (size > 1): values[:, k] for k in range(size) if size <= 4}


class View:
    """Shows estimates of θ; a subclass that `fits` serves another aim.

    Methods that give words or draw describe the first row of a State.
    """

    terms = Terms()
    distance_heading = "distance from all data"
    has_scores = True  # whether each part of θ is worth reporting by itself
    is_about_theta = True  # False if `summary` says something that θ's estimates do not

    @staticmethod
    def fits(problem: Problem) -> bool:
        return True

    def __init__(self, problem: Problem) -> None:
        self.problem, size = problem, problem.prior.size
        self._parts = [f"θ[{part}]" for part in range(size)] if size > 1 else ["θ"]

    def decisions(self, state: State) -> NDArray[Any] | None:
        """n or n×m, as results keep them; None if the aim decides nothing."""
        decided = state.decision
        return decided if self.problem.prior.is_vector or decided.ndim == 1 else decided[:, 0]

    def named(self, decisions: NDArray[Any]) -> NDArray[Any]:
        """Those, as a person reads them."""
        return decisions

    def compared(self, state: State) -> NDArray[Any]:
        """n×…: what a replay compares with the result from all readings."""
        if (decided := self.decisions(state)) is not None:
            return decided
        return state.mean if self.problem.prior.is_vector else state.mean[:, 0]

    def distance(self, ours: NDArray[Any], theirs: NDArray[Any]) -> Floats:
        """n: how far apart two such values are."""
        offsets = (ours - theirs).reshape(len(ours), -1)
        return np.asarray(np.sqrt(offsets**2 @ self.problem.weights))

    def checks(self, result: Any) -> dict[str, NDArray[Any]]:
        """Values by episode of an `AgentResult`, whose means show how it fares under a truth."""
        if not self.has_scores or result.covered is None:
            return {}
        count = len(result.theta)
        errors = result.estimate.reshape(count, -1) - result.theta.reshape(count, -1)
        covered = result.covered.reshape(count, -1)
        return by_part("bias of θ", errors) | by_part("coverage of θ", covered)

    def standing(self, state: State) -> str:
        return f"{self.terms.cost} {state.cost[0]:.3g}"

    def precision(self, cost: float) -> str:
        """A posterior cost as a target."""
        if self.problem.prior.is_vector or not isinstance(self.problem.aim, Variance):
            return f"a posterior cost of {cost:.3g}"
        variance = cost / self.problem.weights[0]
        return f"SD {variance**0.5:.3g} (a variance of {variance:.3g})"

    def details(self, state: State) -> dict[str, Any]:
        """Plain values that the JSON dialogue adds to the estimate."""
        return {}

    def _probabilities(self, state: State) -> dict[str, float]:
        """Of each value by name, under a Discrete prior that has few."""
        prior = self.problem.prior
        if not isinstance(prior, Discrete) or len(prior.chances) > MAX_BARS:
            return {}
        return dict(zip(prior.names, state.probability[0].tolist(), strict=True))

    def lines(self, state: State) -> list[str]:
        first = [] if self.is_about_theta else [self.summary(state)]
        if chances := self._probabilities(state):
            return first + [f"{name}: probability {p:.3g}" for name, p in chances.items()]
        parts = zip(self._parts, state.mean[0], *state.quantile([0.025, 0.975])[0].T, strict=True)
        return first + ["{} = {:.4g} (95%: {:.4g} to {:.4g})".format(*part) for part in parts]

    def summary(self, state: State) -> str:
        """One line, for the terminal's dialogue."""
        parts = np.column_stack([state.mean[0], state.sd[0], state.quantile([0.025, 0.975])[0]])
        return "estimate " + "; ".join(
            "{}, SD {} (95%: {} to {})".format(*(to_width(x, part[3] - part[2]) for x in part))
            for part in parts
        )

    def draw_posterior(self, axes: "Axes", state: State) -> None:
        prior = self.problem.prior
        if chances := self._probabilities(state):
            axes.bar(range(len(chances)), list(chances.values()))
            slant = 30 * (sum(map(len, chances)) > 36)
            axes.set_xticks(range(len(chances)), chances, parse_math=False, rotation=slant)
            axes.set(xlabel="θ", ylabel="posterior probability", ylim=(0, 1))
        elif isinstance(prior, Discrete):
            for name, points in zip(self._parts, prior.points, strict=True):
                values, places = np.unique(points, return_inverse=True)
                axes.plot(values, np.bincount(places, state.probability[0]), ".-", label=name)
            axes.set(xlabel="θ", ylabel="posterior probability", ylim=0)
        else:
            self._draw_densities(axes, state)
        if prior.size > 1 and not chances:
            axes.legend()

    def _draw_densities(self, axes: "Axes", state: State) -> None:
        parts = zip(self._parts, state.mean[0], state.quantile(_LEVELS)[0], strict=True)
        for index, (name, mean, edges) in enumerate(parts):
            density = np.diff(_LEVELS) / np.maximum(np.diff(edges), 1e-9 * np.ptp(edges) + 1e-300)
            axes.stairs(density, edges, fill=True, alpha=0.5, color=f"C{index}", label=name)
            axes.axvline(mean, color=f"C{index}")
        axes.set(xlabel="θ (line: the estimate)", ylabel="posterior density")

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
    return choose(View, problem.typical)(problem.typical)
