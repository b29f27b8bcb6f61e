"""What `evaluate` returns: values by episode, and their summaries."""

import dataclasses
import math
import os
from typing import TYPE_CHECKING, NoReturn, TypeVar

import numpy as np

from active_env import checks
from active_env.arrays import Floats, Ints, Singles
from active_env.chance import Stream
from active_env.engine.play import Played, engine_for, play
from active_env.problem import Problem
from active_env.reporting import tables
from active_env.reporting.estimate import Estimate
from active_env.sheets.text import write_csv
from active_env.solvers import Solution
from active_env.storage.files import Record

if TYPE_CHECKING:
    from active_env.reporting.pictures.drawing import Picture

_STOPS_DRAWN = 400
Result = TypeVar("Result")


@dataclasses.dataclass(frozen=True)
class AgentResult:
    """But for `reads`, one value an episode, in the same order for every agent."""

    total_cost: Floats
    n_samples: Ints
    posterior_cost: Floats
    loss: Floats  # the estimate's real error
    theta: Floats
    reads: Ints  # step × source: how many episodes read each source at each of the first steps
    # The parts of the regret; None where it was not measured.
    stopping_early: Singles | None = None
    stopping_late: Singles | None = None
    wrong_source: Singles | None = None

    @property
    def regret(self) -> Floats | None:
        """What the episode's decisions cost beyond the best ones. Its mean is the gap to J*."""
        if self.stopping_early is None:
            return None
        return np.asarray(
            self.stopping_early.astype(float) + self.stopping_late + self.wrong_source
        )

    @classmethod
    def joined(cls, shares: list["AgentResult"]) -> "AgentResult":
        """The result of these runs of episodes, one after the other."""
        fields = {name: [vars(share)[name] for share in shares] for name in vars(shares[0])}
        reads = np.sum(fields.pop("reads"), axis=0)
        measured = {name: parts for name, parts in fields.items() if parts[0] is not None}
        return cls(reads=reads, **{name: np.concatenate(p) for name, p in measured.items()})


class ByAgent(dict[str, Result]):
    """Results by the agents' names. Print it for a table."""

    def __missing__(self, name: str) -> NoReturn:
        raise KeyError(checks.unknown("agent", name, self))

    def __repr__(self) -> str:
        return str(self)


class Results(ByAgent[AgentResult]):
    """Each agent's result by name. Print it for a table.

    `solution` is what regret was measured against, or None.
    """

    def __init__(
        self,
        problem: Problem,
        seed: int,
        by_agent: dict[str, AgentResult],
        solution: Solution | None = None,
    ) -> None:
        super().__init__(by_agent)
        self.problem, self.seed, self.solution = problem, seed, solution
        self.episodes = len(next(iter(by_agent.values())).total_cost)

    @property
    def ranking(self) -> list[str]:
        """The agents' names, best first: by regret where it is measured, else by total cost."""
        figure = "regret" if self.solution else "total_cost"
        return sorted(self, key=lambda name: getattr(self[name], figure).mean())

    def difference(self, name: str, other: str) -> Estimate:
        """How much more the first agent pays, paired by episode."""
        own, others = self[name].total_cost, self[other].total_cost
        differences = own - others
        # The same readings in another order cost the same, but for rounding.
        differences[np.abs(differences) < 1e-12 * own] = 0
        return Estimate.of(differences)

    def summary(self) -> dict[str, dict[str, Estimate]]:
        """Each agent's means, best agent first."""
        ranking, figures = self.ranking, ["n_samples", "posterior_cost", "loss"]
        figures += ["regret", *tables.REGRET_PARTS] if self.solution else []
        return {
            name: {
                "total_cost": Estimate.of(self[name].total_cost),
                "difference_from_best": self.difference(name, ranking[0]),
                **{figure: Estimate.of(getattr(self[name], figure)) for figure in figures},
                **self._against_target(self[name]),
            }
            for name in ranking
        }

    def _against_target(self, result: AgentResult) -> dict[str, Estimate]:
        if self.problem.beta is None:
            return {}
        longest = np.quantile(result.n_samples, 0.95, method="inverted_cdf")
        return {
            "n_samples_95": Estimate(float(longest), math.nan),
            "target_missed": Estimate.of(1.0 * (result.posterior_cost > self.problem.beta)),
        }

    def to_csv(self, path: str | os.PathLike[str]) -> None:
        """One row for each agent and episode."""
        figures = ["total_cost", "n_samples", "posterior_cost", "loss"]
        figures += tables.REGRET_PARTS if self.solution else []
        count = self.episodes
        blocks = (
            {
                "agent": [name] * count,
                "episode": range(count),
                "theta": one.theta.reshape(count, -1),
            }
            | {figure: getattr(one, figure) for figure in figures}
            for name, one in self.items()
        )
        write_csv(path, blocks)

    def to_dict(self, pictures: bool = False) -> Record:
        """The summary as plain values for JSON; with `pictures`, also what `plot` draws."""
        problem, solution = self.problem, self.solution
        return {
            **tables.describe(problem),
            "episodes": self.episodes,
            "seed": self.seed,
            "optimum": solution and {"value": solution.value, "error": solution.error},
            "agents": {
                name: {figure: estimate.to_dict() for figure, estimate in figures.items()}
                for name, figures in self.summary().items()
            },
            **({"pictures": self._pictures()} if pictures else {}),
        }

    def _pictures(self) -> Record:
        def stops(result: AgentResult | Played) -> list[list[float]]:
            costs = [float(f"{cost:.4g}") for cost in result.posterior_cost[:_STOPS_DRAWN]]
            return [result.n_samples[:_STOPS_DRAWN].tolist(), costs]

        reference = self.ranking[0]
        result: AgentResult | Played = self[reference]
        if self.solution:
            reference, count = "the optimum", min(self.episodes, _STOPS_DRAWN)
            engine = engine_for(self.problem, count)
            key = Stream.EVALUATION.key(self.seed)
            result = play(engine, self.solution.best_actions, key, range(count), None)
        return {
            "sources": list(self.problem.source_names),
            "reads": {
                name: one.reads[one.reads.any(axis=1)].tolist() for name, one in self.items()
            },
            "stops": {name: stops(one) for name, one in self.items()},
            "reference": {"name": reference, "stops": stops(result)},
        }

    def plot(self) -> "Picture":
        """The report's pictures as a matplotlib Figure."""
        from active_env.reporting.pictures import task

        return task.draw(self.to_dict(pictures=True))

    def __str__(self) -> str:
        return tables.of_task(self.to_dict()).as_text()
