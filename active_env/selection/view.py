"""How the findings of model selection are shown."""

from typing import TYPE_CHECKING, Any

import numpy as np

from active_env.arrays import Floats
from active_env.problem import Problem
from active_env.reporting.views.base import View
from active_env.reporting.views.choice import ChoiceView
from active_env.selection.problem import ModelSelection
from active_env.sheets.text import printable

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class ModelView(ChoiceView):
    preference = 2
    terms, distance_heading, is_about_theta = View.terms, View.distance_heading, True
    has_scores = False  # θ is a whole field, of which no one value tells much
    problem: ModelSelection

    @staticmethod
    def fits(problem: Problem) -> bool:
        return isinstance(problem, ModelSelection)

    @property
    def choices(self) -> tuple[str, ...]:
        return tuple(self.problem.model_names)

    precision = View.precision

    def compared(self, state: Any) -> Floats:
        return np.asarray(state.model_probability)

    def distance(self, ours: Floats, theirs: Floats) -> Floats:
        """The probability that would have to move from one model to another."""
        return np.asarray(np.abs(ours - theirs).sum(axis=1) / 2)

    def details(self, state: Any) -> dict[str, Any]:
        chances = zip(self.problem.model_names, state.model_probability[0].tolist(), strict=True)
        return {"model_probability": dict(chances), "none_fits": bool(state.none_fits()[0])}

    def lines(self, state: Any) -> list[str]:
        chances = self.details(state)["model_probability"].items()
        return [f"{name}: probability {chance:.3g}" for name, chance in chances]

    def summary(self, state: Any) -> str:
        chances, none_fits = self.details(state).values()
        listed = ", ".join(f"{printable(name)} {chance:.1%}" for name, chance in chances.items())
        return listed + " (none of them fits)" * bool(none_fits)

    def draw_posterior(self, axes: "Axes", state: Any) -> None:
        places = range(len(self.problem.model_names))
        axes.bar(places, state.model_probability[0], color=[f"C{place}" for place in places])
        axes.set_xticks(places, self.problem.model_names, parse_math=False)
        axes.set(ylabel="posterior probability", ylim=(0, 1))

    def draw_readings(self, axes: "Axes", state: Any) -> None:
        """On a line, each model's curve and the readings. On a plane, the field and the path."""
        problem = self.problem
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
