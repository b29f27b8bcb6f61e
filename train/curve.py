"""How a run is doing: its cost beside the baselines, in numbers, a picture and TensorBoard."""

import io
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

import numpy as np
from matplotlib.figure import Figure
from torch.utils.tensorboard import SummaryWriter

from active_env import agents
from active_env.adapters import as_agent
from active_env.arrays import Floats
from active_env.chance import Stream
from active_env.episodes import Episodes
from active_env.estimate import Estimate
from active_env.play import Watcher, default_batch_size, effort, play
from active_env.problem import Problem
from active_env.solvers import solve_if_quick
from active_env.watchers import RegretMeter


class Point(NamedTuple):
    """A run at the end of a stage. The times are those of learning alone."""

    steps: int
    seconds: float
    cpu_seconds: float
    total_cost: float
    regret: float  # against the optimum if it is at hand, and else the best baseline
    regret_margin: float  # half the width of its 95% interval


class Yardstick:
    """Fixed episodes that neither training nor `evaluate` draws, and the baselines' costs there."""

    def __init__(self, problem: Problem) -> None:
        self._problem = problem
        self._count = int(np.clip(4000 / effort(problem), 50, 4000))
        self._engine = Episodes(problem, min(default_batch_size(problem), self._count))
        costs = {"Myopic": self._costs(agents.Myopic()), "Greedy": self._costs(agents.Greedy())}
        self.baselines = {name: float(values.mean()) for name, values in costs.items()}
        self.reference = min(costs, key=self.baselines.__getitem__)
        self._reference_costs = costs[self.reference]
        # Without the optimum, so that training does not depend on whether that is cached.
        self.typical_cost = self.baselines[self.reference] or 1.0
        self._solution = solve_if_quick(problem)
        if self._solution:
            self.reference = "Optimal"
            self.baselines["Optimal"] = float(self._costs(agents.Optimal()).mean())

    def _costs(self, agent: object, *watchers: Watcher) -> Floats:
        ready, key = as_agent(agent, self._problem), Stream.TUNING.key(1)
        return play(self._engine, ready, key, range(self._count), None, watchers).total_cost

    def measure(self, agent: object) -> tuple[float, float, float]:
        """The last three fields of a Point."""
        if self._solution is None:
            costs = self._costs(agent)
            return float(costs.mean()), *Estimate.of(costs - self._reference_costs)
        meter = RegretMeter(self._solution, range(self._count))
        costs = self._costs(agent, meter)
        return float(costs.mean()), *Estimate.of(meter.parts.sum(axis=0, dtype=float))


def log_point(folder: Path, point: Point, diagnostics: Mapping[str, float]) -> None:
    scalars = {"eval/total_cost": point.total_cost, "eval/regret": point.regret, **diagnostics}
    with SummaryWriter(str(folder), purge_step=point.steps) as writer:
        for name, value in scalars.items():
            writer.add_scalar(name, value, point.steps)


def draw(title: str, curve: list[Point], baselines: Mapping[str, float]) -> bytes:
    """A PNG."""
    figure = Figure(figsize=(6, 3.8), layout="constrained")
    axes = figure.subplots()
    steps, costs = [p.steps / 1e6 for p in curve], [p.total_cost for p in curve]
    axes.errorbar(steps, costs, [p.regret_margin for p in curve], fmt="o-", label="learned")
    for index, (name, cost) in enumerate(baselines.items(), 1):
        axes.axhline(cost, color=f"C{index}", linestyle="--", label=name)
    # The first points can be many times the rest, and would flatten them.
    levels = [*baselines.values(), *costs[len(costs) // 4 :]]
    span = max(np.ptp(levels), 0.01 * max(levels), 1e-9)
    axes.set_ylim(min(*levels, *costs) - 0.2 * span, max(levels) + span)
    axes.set(title=title, xlabel="million steps", ylabel="mean total cost", xlim=0)
    axes.legend()
    picture = io.BytesIO()
    figure.savefig(picture, format="png", dpi=110)
    return picture.getvalue()
