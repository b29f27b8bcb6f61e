"""What `evaluate` returns: values by episode, their summaries, and a table of them."""

import dataclasses
import io
import math
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text
from scipy import special

from active_env import checks
from active_env.arrays import Floats, Ints
from active_env.problem import Problem


class Estimate(NamedTuple):
    """A mean, and half the width of its 95% interval (NaN for one episode)."""

    mean: float
    margin: float

    @classmethod
    def of(cls, values: Floats | Ints) -> "Estimate":
        count = len(values)
        if count == 1:
            return cls(float(values[0]), math.nan)
        error = values.std(ddof=1) / math.sqrt(count)
        return cls(float(values.mean()), float(special.stdtrit(count - 1, 0.975) * error))

    def __format__(self, sign: str) -> str:
        """To the two digits of the margin. The format may be "+"."""
        if not self.margin > 1e-9 * abs(self.mean):
            return f"{self.mean:{sign}.6g}" + ("" if math.isnan(self.margin) else " ± 0")
        places = max(0, 1 - math.floor(math.log10(self.margin)))
        return f"{self.mean:{sign}.{places}f} ± {self.margin:.{places}f}"


@dataclasses.dataclass(frozen=True)
class AgentResult:
    """One value an episode, in the same order for every agent."""

    total_cost: Floats
    n_samples: Ints
    posterior_cost: Floats
    loss: Floats  # the estimate's real error
    theta: Floats


class Results(Mapping[str, AgentResult]):
    """Each agent's result by name. Print it for a table."""

    def __init__(self, problem: Problem, seed: int, by_agent: dict[str, AgentResult]) -> None:
        self.problem, self.seed, self._by_agent = problem, seed, by_agent
        self.episodes = len(next(iter(by_agent.values())).total_cost)

    def __getitem__(self, name: str) -> AgentResult:
        if name not in self._by_agent:
            raise KeyError(checks.unknown("agent", name, self._by_agent))
        return self._by_agent[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._by_agent)

    def __len__(self) -> int:
        return len(self._by_agent)

    @property
    def ranking(self) -> list[str]:
        """The agents' names, from the lowest mean total cost up."""
        return sorted(self, key=lambda name: self[name].total_cost.mean())

    def difference(self, name: str, other: str) -> Estimate:
        """How much more the first agent pays, paired by episode."""
        return Estimate.of(self[name].total_cost - self[other].total_cost)

    def summary(self) -> dict[str, dict[str, Estimate]]:
        """Each agent's means, best agent first."""
        ranking = self.ranking
        return {
            name: {
                "total_cost": Estimate.of(self[name].total_cost),
                "difference_from_best": self.difference(name, ranking[0]),
                "n_samples": Estimate.of(self[name].n_samples),
                "posterior_cost": Estimate.of(self[name].posterior_cost),
                "loss": Estimate.of(self[name].loss),
            }
            for name in ranking
        }

    def to_dict(self) -> dict[str, Any]:
        """The summary as plain values for JSON."""
        problem = self.problem
        return {
            "format_version": 1,
            "problem": problem.name,
            "c": problem.c or None,
            "beta": problem.beta,
            "budget": problem.budget,
            "episodes": self.episodes,
            "seed": self.seed,
            "agents": {
                name: {
                    figure: {"mean": mean, "margin": None if math.isnan(margin) else margin}
                    for figure, (mean, margin) in figures.items()
                }
                for name, figures in self.summary().items()
            },
        }

    def __str__(self) -> str:
        table = Table("agent", box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
        for heading in ("total cost", "vs best", "readings", "posterior cost", "real error"):
            table.add_column(heading, justify="right")
        for rank, (name, figures) in enumerate(self.summary().items()):
            table.add_row(
                Text(name),
                f"{figures['total_cost']}",
                f"{figures['difference_from_best']:+}" if rank else "best",
                f"{figures['n_samples'].mean:.2f}",
                f"{figures['posterior_cost'].mean:.4g}",
                f"{figures['loss'].mean:.4g}",
            )
        text = io.StringIO()
        Console(file=text, width=200, color_system=None, force_jupyter=False).print(table)
        title = f"{self.problem}, {self.episodes:,} episodes, ± 95% intervals"
        return f"{title}\n{text.getvalue().rstrip()}"

    __repr__ = __str__
