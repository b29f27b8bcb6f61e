"""Ask an agent what to measure, and tell it what was read."""

import contextlib
import enum
import os
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from active_env import chance, checks, rules
from active_env.adapters import as_agent
from active_env.arrays import Floats
from active_env.episodes import Episodes
from active_env.experiment.log import Log
from active_env.ledger import history
from active_env.problem import Problem
from active_env.sheets.text import write_csv
from active_env.state import State
from active_env.tasks import task

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class StopReason(enum.StrEnum):
    AGENT = "agent"
    BUDGET = "budget"
    NO_SOURCES = "no sources"
    TARGET_MISSED = "target missed"


class Experiment:
    """Says what to measure, takes the readings and reports the posterior.

    >>> with Experiment("Threshold-v0", agents.Myopic(), log="listener.jsonl") as run:
    ...     while (source := run.ask()) is not None:
    ...         run.tell(source, measure(source))

    Args:
        problem: a Problem or a task id.
        agent: any agent that `evaluate` takes. Only `ask` needs one.
        log: a file that keeps every reading. If it has some already, the experiment resumes.
        seed: drives the agent's random choices. By default the log's seed, or 0.
    """

    def __init__(
        self,
        problem: Problem | str,
        agent: Any = None,
        *,
        log: str | os.PathLike[str] | None = None,
        seed: int | None = None,
    ) -> None:
        self.problem = task(problem)
        self.seed = checks.seed(0 if seed is None else seed)
        self._agent = None if agent is None else as_agent(agent, self.problem)
        # An agent with memory must see every step once and in order, whatever the user does.
        self._has_memory = agent is not None and getattr(self._agent, "has_memory", True)
        self._agent_is_behind = False
        self._choice: int | None = None  # the agent's action since the last change
        self._readings: list[tuple[int, float]] = []
        self._episodes = Episodes(self.problem, 1)
        self._episodes.work_ahead()
        self._log = None if log is None else Log(log, self.problem)
        try:
            if self._log is None:
                self._relearn()
            else:
                self._resume(self._log, seed)
        except BaseException:
            self.close()
            raise

    def _resume(self, log: Log, seed: int | None) -> None:
        if log.seed is not None:
            if seed not in (None, log.seed):
                raise ValueError(f"{log.path} has seed {log.seed}, not {seed}: leave the seed out")
            self.seed = log.seed
        self._relearn()
        try:
            for source, reading in log.readings:
                self._require_open(source)
                self._learn(source, reading)
            if not explains_readings(self._episodes, 0):
                raise ValueError("no θ explains its readings")
        except (ValueError, RuntimeError) as error:
            raise ValueError(f"{log.path} cannot be resumed: {error}") from None
        self._readings = log.readings
        self._agent_is_behind = self._has_memory
        log.begin(self.seed)

    def _relearn(self, with_agent: bool = False) -> None:
        """One reading at a time, as it first went, so that the result is the same to the bit."""
        self._episodes.seed(chance.Stream.EXPERIMENT.key(self.seed))
        self._episodes.start()
        for source, reading in self._readings:
            if with_agent:
                self._consult()
            self._learn(source, reading)

    def _learn(self, source: int, reading: float) -> None:
        self._episodes.actions[0], self._episodes.given[0] = source, reading
        self._episodes.run(rules.ACT)

    def _consult(self) -> int:
        if self._agent is None:
            raise RuntimeError(
                "this experiment has no agent to ask: give one, as in "
                "Experiment(problem, agents.Myopic())"
            )
        self._episodes.set_actions(self._agent(self._episodes.state()), 1)
        return int(self._episodes.actions[0])

    def _choose(self) -> int:
        catch_up, self._agent_is_behind = self._agent_is_behind, self._has_memory
        if catch_up:
            try:
                self._relearn(with_agent=True)
            except BaseException:
                self._relearn()
                raise
        action, stop = self._consult(), self.problem.stop
        if not 0 <= action <= stop:
            raise ValueError(f"the agent chose {action}, but the actions are 0 to {stop}")
        if action < stop and not self._episodes.ledger.available[0, action]:
            raise ValueError(
                f"the agent chose {self.problem.models[action].label}, which is used up: "
                "it must keep to state.mask"
            )
        self._agent_is_behind = False
        return action

    def ask(self) -> int | None:
        """The index of the source to read, or None to stop. It stands until the next `tell`."""
        if self._episodes.over[0]:
            return None
        if self._choice is None:
            self._choice = self._choose()
        return None if self._choice == self.problem.stop else self._choice

    def _require_open(self, source: int) -> None:
        if not self._episodes.ledger.available[0, source]:
            label = self.problem.models[source].label
            raise ValueError(f"{label} can be read only once, and has been")
        if self._episodes.over[0]:
            raise RuntimeError(f"the budget of {self.problem.budget} readings is used up")

    def tell(self, source: int | str, reading: float) -> None:
        """Learn from a reading of any allowed source, by index or name.

        It is on the disk when this returns. A refused one changes nothing.
        """
        index = self.problem.source_index(source)
        self._require_open(index)
        value = self.problem.check_reading(index, reading)
        if self._has_memory and not self._agent_is_behind:
            with contextlib.suppress(
                Exception
            ):  # the next `ask` raises it; the reading matters more
                self.ask()
        try:
            self._learn(index, value)
            if not explains_readings(self._episodes, 0):
                raise ValueError(
                    f"{self.problem.models[index].label} cannot give the reading {reading}: "
                    "no θ explains it together with the prior and the earlier readings"
                )
            if self._log is not None:
                self._log.add_reading(index, value)
        except BaseException:
            self._relearn()
            raise
        self._readings.append((index, value))
        self._choice = None

    def undo(self) -> tuple[int, float]:
        """Take back the last reading, and return its source and value."""
        if not self._readings:
            raise ValueError("there is no reading to undo")
        if self._log is not None:
            self._log.add_undo()
        taken_back = self._readings.pop()
        self._choice, self._agent_is_behind = None, self._has_memory
        self._relearn()
        return taken_back

    def close(self) -> None:
        """Let go of the log. The results can still be read."""
        if self._log is not None:
            self._log.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    @property
    def stop_reason(self) -> StopReason | None:
        """Why `ask` gives None; None while there is more to read."""
        is_over, beta = self._episodes.over[0], self.problem.beta
        if not is_over and (self._agent is None or self.ask() is not None):
            return None
        if beta is not None and self.cost > beta:
            return StopReason.TARGET_MISSED
        if not is_over:
            return StopReason.AGENT
        return StopReason.BUDGET if self._episodes.ledger.n_available[0] else StopReason.NO_SOURCES

    @property
    def readings(self) -> list[tuple[int, float]]:
        """The (source, reading) pairs so far."""
        return list(self._readings)

    @property
    def n_samples(self) -> int:
        return len(self._readings)

    @property
    def state(self) -> State:
        return self._episodes.state()

    @property
    def estimate(self) -> float | Floats:
        """The posterior mean: a number, or an array for a vector θ or a field."""
        mean = self.state.mean[0]
        return np.array(mean) if self.problem.prior.is_vector else float(mean[0])

    @property
    def model_probability(self) -> dict[str, float]:
        """In model selection, each candidate's posterior probability by name."""
        chances = self.state.model_probability[0].tolist()
        return dict(zip(self.problem.model_names, chances, strict=True))

    @property
    def cost(self) -> float:
        """The posterior cost C."""
        return float(self.state.cost[0])

    def interval(self, level: float = 0.95) -> Floats:
        """The central credible interval: (low, high), or one for each part of a vector θ."""
        if not 0 < level < 1:
            raise ValueError(f"level must be between 0 and 1, such as 0.95, not {level}")
        bounds = self.state.quantile([(1 - level) / 2, (1 + level) / 2])[0]
        return np.array(bounds if self.problem.prior.is_vector else bounds[0])

    def plot(self, path: str | os.PathLike[str] | None = None) -> "Figure":
        """The posterior and the readings as a Matplotlib figure, saved if there is a path."""
        from active_env.rendering import as_figure

        figure = as_figure(self.state)
        if path is not None:
            figure.savefig(path, dpi=150)
        return figure

    def to_csv(self, path: str | os.PathLike[str]) -> None:
        """Write the readings as a table that a spreadsheet opens and `replay` reads."""
        names = self.problem.source_names
        write_csv(path, ["source", "value"], [(names[k], value) for k, value in self._readings])

    def __repr__(self) -> str:
        return f"<Experiment on {self.problem}: {self.n_samples} readings, cost {self.cost:.4g}>"


def explains_readings(episodes: Episodes, row: int) -> bool:
    """Whether some θ could give all of a row's readings together."""
    theta = episodes.belief.best_guess(row)
    if theta is None:
        return True
    sources, readings = history(episodes.ledger, row)
    return all(
        episodes.problem.models[source].allows(readings[sources == source], theta[:, None])
        for source in np.unique(sources)
    )
