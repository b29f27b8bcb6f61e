"""How a run is doing, in numbers and in TensorBoard."""

from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from torch.utils.tensorboard import SummaryWriter


class Point(NamedTuple):
    """A LearningCurve's Measurement, and when it was made. Times are those of learning alone."""

    steps: int
    seconds: float
    cpu_seconds: float
    total_cost: float
    regret: float
    regret_margin: float


def log_points(folder: Path, points: list[Point], diagnostics: Mapping[str, float]) -> None:
    """One stage's points, and SB3's figures at its end."""
    with SummaryWriter(str(folder), purge_step=points[0].steps) as writer:
        for point in points:
            writer.add_scalar("eval/total_cost", point.total_cost, point.steps)
            writer.add_scalar("eval/regret", point.regret, point.steps)
        for name, value in diagnostics.items():
            writer.add_scalar(name, value, points[-1].steps)
