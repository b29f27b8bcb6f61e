"""What `replay` returns: values by subject, their summaries, and tables of them."""

import dataclasses
import os
from typing import Any

from numpy.typing import NDArray

from active_env.arrays import Floats, Ints
from active_env.evaluation.results import ByAgent, plain
from active_env.recorded.recording import Recording
from active_env.reporting.estimate import Estimate
from active_env.reporting.tables import Table, our_label
from active_env.reporting.views.base import view_of
from active_env.sheets.text import printable, write_csv
from active_env.storage.files import RESULTS

_ALL_DATA = "(all data)"


@dataclasses.dataclass(frozen=True)
class Replayed:
    """One value a subject, in the order of `ReplayResults.subjects`."""

    n_samples: Ints
    distance: Floats  # from the estimate with all of the subject's readings
    total_cost: Floats
    posterior_cost: Floats
    wasted: Ints  # choices of a masked source, which are paid for and count among n_samples
    # The aim's decision, such as the posterior mean or a choice's index. Under Information it is
    # the posterior mean, and in model selection each model's probability.
    estimate: NDArray[Any]


class ReplayResults(ByAgent[Replayed]):
    """Each agent's result by name, and `all_data`, from every reading. Print it for a table."""

    def __init__(
        self, recording: Recording, seed: int, all_data: Replayed, by_agent: dict[str, Replayed]
    ) -> None:
        super().__init__(by_agent)
        self.problem, self.subjects = recording.problem, recording.subjects
        self.layout, self.n_empty_subjects = recording.description, len(recording.empty_subjects)
        self.seed, self.all_data = seed, all_data

    def _figures(self, result: Replayed) -> dict[str, Estimate]:
        values = {name: value for name, value in vars(result).items() if name != "estimate"}
        if self.problem.beta is not None:
            values["target_missed"] = 1.0 * (result.posterior_cost > self.problem.beta)
        if result is self.all_data:  # which has a budget of its own
            del values["total_cost"]
        return {name: Estimate.of(value) for name, value in values.items()}

    def summary(self) -> dict[str, dict[str, Estimate]]:
        """Each agent's means over the subjects, from the lowest total cost up."""
        ranking = sorted(self, key=lambda name: self[name].total_cost.mean())
        return {name: self._figures(self[name]) for name in ranking}

    def to_dict(self) -> dict[str, Any]:
        """The summary as plain values for JSON."""
        return {
            **RESULTS.stamp,
            "problem": str(self.problem),
            "layout": self.layout,
            "subjects": len(self.subjects),
            "subjects_without_readings": self.n_empty_subjects,
            "seed": self.seed,
            "agents": plain(self.summary()),
            "all_data": {name: one.to_dict() for name, one in self._figures(self.all_data).items()},
        }

    def to_csv(self, path: str | os.PathLike[str]) -> None:
        """One row for each agent and subject, with the estimate from all the data beside it."""

        def shown(estimate: NDArray[Any]) -> NDArray[Any]:
            is_index = estimate.dtype.kind == "i"
            values = view_of(self.problem).named(estimate) if is_index else estimate
            return values.ravel() if values.size == len(values) else values

        full = shown(self.all_data.estimate)
        blocks = (
            {"agent": [name] * len(self.subjects), "subject": self.subjects}
            | {figure: values for figure, values in vars(one).items() if figure != "estimate"}
            | {"agent_estimate": shown(one.estimate), "all_data_estimate": full}
            for name, one in self.items()
        )
        write_csv(path, blocks)

    def __str__(self) -> str:
        view = view_of(self.problem)
        formats = {
            "readings": ("n_samples", "{0}"),
            view.distance_heading: ("distance", "{0}"),
            view.terms.cost: ("posterior_cost", "{0.mean:z.4g}"),
            "total cost": ("total_cost", "{0}"),
        }
        if self.problem.beta is not None:
            formats["target missed"] = "target_missed", "{0.mean:.1%}"
        if any(result.wasted.any() for result in self.values()):
            formats["wasted on masked sources"] = "wasted", "{0.mean:.2f}"
        summaries = self.summary() | {our_label(_ALL_DATA, self): self._figures(self.all_data)}
        for figures in summaries.values():
            figures["posterior_cost"] = figures["posterior_cost"].times(view.terms.sign)
        rows = [
            [printable(name)]
            + [
                form.format(figures[key]) if key in figures else ""
                for key, form in formats.values()
            ]
            for name, figures in summaries.items()
        ]
        count = f"{len(self.subjects):,} subject{'s' * (len(self.subjects) > 1)}"
        title = f"{self.problem}\n{count}, {self.layout}, ± 95% intervals"
        empty = self.n_empty_subjects
        notes = [f"Subjects left out for having no readings: {empty:,}"] if empty else []
        if view.has_scores:
            notes.append("This compares agents. For each subject's own result, use score.")
        return Table(title, ["agent", *formats], rows, notes).as_text()
