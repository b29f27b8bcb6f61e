"""What the readings of one episode say."""

import abc
import os
from typing import TYPE_CHECKING, Any

import numpy as np

from active_env import checks
from active_env.arrays import Floats
from active_env.engine.episodes import Episodes
from active_env.engine.state import State
from active_env.problem import Problem
from active_env.reporting.views.base import view_of

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class Findings(abc.ABC):
    """The half of `Experiment` that only reports."""

    problem: Problem

    @property
    @abc.abstractmethod
    def _episodes(self) -> Episodes:
        """The engine, whose one row has learnt the answers that stand."""

    @property
    def n_samples(self) -> int:
        return int(self._episodes.n_samples[0])

    @property
    def state(self) -> State:
        return self._episodes.state()

    @property
    def estimate(self) -> float | Floats:
        """The posterior mean: a number, or an array for a vector θ or a field."""
        mean = self.state.mean[0]
        return np.array(mean) if self.problem.prior.is_vector else float(mean[0])

    @property
    def sd(self) -> float | Floats:
        """The posterior standard deviation, in the shape of `estimate`."""
        sd = np.array(self.state.sd[0])
        return sd if self.problem.prior.is_vector else float(sd[0])

    @property
    def decision(self) -> Any:
        """What stopping now would decide: a choice's name, or an estimate; None for information."""
        view = view_of(self.problem)
        if (decided := view.decisions(self.state)) is None:
            return None
        named = view.named(decided)
        return named.item(0) if named.ndim == 1 else np.array(named[0])

    @property
    def model_probability(self) -> dict[str, float]:
        """In model selection, each candidate's posterior probability by name."""
        if "model_probability" not in (details := view_of(self.problem).details(self.state)):
            raise ValueError(f"{self.problem.name} has no candidate models")
        return dict(details["model_probability"])

    @property
    def cost(self) -> float:
        """The posterior cost C."""
        return float(self.state.cost[0])

    def interval(self, level: float = 0.95) -> Floats:
        """The central credible interval: (low, high), or one for each part of a vector θ."""
        bounds = self.state.quantile(checks.interval_ends(level))[0]
        return np.array(bounds if self.problem.prior.is_vector else bounds[0])

    def plot(self, path: str | os.PathLike[str] | None = None) -> "Figure":
        """The posterior and the readings as a Matplotlib figure, saved if there is a path."""
        from active_env.reporting.rendering import as_figure

        figure = as_figure(self.state)
        if path is not None:
            figure.savefig(path, dpi=150)
        return figure
