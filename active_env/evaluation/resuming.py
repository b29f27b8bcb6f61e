"""A benchmark's finished tasks on disk, and the checks before they are used again."""

import contextlib
import sys
from pathlib import Path
from typing import Any

from active_env.evaluation import merging
from active_env.evaluation.adapters import as_agent
from active_env.evaluation.comparison import evaluate
from active_env.evaluation.report import (
    FILES,
    RESULTS_FILE,
    check_writable,
    read_results,
    write_results,
)
from active_env.evaluation.scoring import opening_episodes
from active_env.evaluation.summary import Arguments, summary
from active_env.problem import Problem
from active_env.problem.fingerprint import digest_of
from active_env.problem.snapshot import digest_by_value
from active_env.storage.files import Record
from active_env.storage.sources import source_digest

UNFINISHED = "interrupted"  # a folder apart, so that it replaces no whole report


class Checkpoint:
    """The finished tasks of a benchmark that writes to the folder `out`. A kill loses none."""

    def __init__(self, out: Path, arguments: Arguments) -> None:
        check_writable(out)
        self.out, self._arguments, self._is_new = out, arguments, not out.exists()
        self.records: dict[str, Record] = {}

    def restore(self, tasks: list[str]) -> None:
        """Read what an earlier run left, which must have been asked for the same."""
        files = [folder / RESULTS_FILE for folder in (self.out / UNFINISHED, self.out)]
        if (file := next(filter(Path.exists, files), None)) is None:
            return
        suite = read_results(file)
        merging.require_same_protocol(suite, summary([], self._arguments))
        labels = merging.arguments_of(suite).labels, self._arguments.labels
        merging.require_same("their entries", *map(sorted, labels))
        self.records = {record["task"]: record for record in suite["tasks"]}
        if lost := [task for task in self.records if task not in tasks]:
            raise merging.Mismatch(f"they differ in their tasks: {lost[0]} is not asked for now")

    def keep(self, record: Record) -> None:
        self.records[record["task"]] = record
        self._remove(*(name for name in FILES if name != RESULTS_FILE))
        write_results(self.out / UNFINISHED, summary(list(self.records.values()), self._arguments))

    def discard(self) -> None:
        self._remove(*FILES)
        with contextlib.suppress(OSError):  # they hold other files
            (self.out / UNFINISHED).rmdir()
            if self._is_new:
                self.out.rmdir()

    def _remove(self, *names: str) -> None:
        for name in names:
            (self.out / UNFINISHED / name).unlink(missing_ok=True)


def _stand_in(value: Any) -> Any:
    """For what has no bytes that are the same in every process."""
    if "torch" in sys.modules and isinstance(value, sys.modules["torch"].Tensor):
        return str(value.dtype), value.detach().cpu().double().numpy()
    return value.cache_key if isinstance(value, Problem) else None


def digest(problem: Problem, entries: dict[str, list[Any]]) -> str | None:
    """Equal only for equal code, weights and captured values: of ours, the task and the entries."""
    try:
        # Of a Stable-Baselines3 model, the part that acts.
        acting = [
            (label, [one if callable(one) else as_agent(one, problem) for one in entries[label]])
            for label in sorted(entries)
        ]
        return digest_by_value((source_digest(), problem, acting), _stand_in)
    except Exception:  # a user's objects may raise anything. The task is then played again.
        return None


def plays_as_before(record: Record, problem: Problem, entries: dict[str, list[Any]]) -> bool:
    """Whether the entries repeat their first episodes. A digest misses the files that they read."""
    episodes = opening_episodes(record["episodes"])

    def opening(agent: Any) -> str:
        (result,) = evaluate(problem, [agent], episodes, record["seed"], regret=False).values()
        return digest_of([result.total_cost])

    def repeats(agent: Any, run: Record) -> bool:
        now = opening(agent)
        return now == run["opening"] or now != opening(agent)  # if it is random, that tells nothing

    try:
        return all(
            repeats(agent, run)
            for label, seeds in entries.items()
            for agent, run in zip(seeds, record["runs"].get(label, []), strict=True)
        )
    except Exception:  # it fails now, or it has no runs because it failed then
        return False
