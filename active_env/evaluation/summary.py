"""A benchmark's results as plain values: those of its tasks, and the scores made from them."""

from typing import NamedTuple

import active_env
from active_env.evaluation import scoring
from active_env.problem.aims.variance import Variance
from active_env.reporting.tables import our_label
from active_env.storage.files import RESULTS, Record
from active_env.tasks import task_ids, track_of

FOR_ANY_TASK = ("Myopic", "Greedy", "Random")
POLICY = "PPO"


class Arguments(NamedTuple):
    """What `benchmark` was asked for, but for the tasks and the agents themselves."""

    labels: list[str]
    track: str
    full: bool
    episodes: int | None

    @property
    def length(self) -> str:
        if self.episodes:
            return f"{self.episodes:,} episodes a task"
        return f"the {'full' if self.full else 'default'} protocol's episodes"


def _scores(records: list[Record], own: list[str]) -> Record:
    """A built-in agent for another aim than the variance needs half of the tasks for a score."""
    always = {*own, *(our_label(n, own) for n in (*FOR_ANY_TASK, POLICY, *Variance.baselines))}
    optimal = our_label("Optimal", own)
    ran = [name for record in records for name in record["agents"] if name != optimal]
    names = [n for n in dict.fromkeys(ran) if n in always or 2 * ran.count(n) >= len(records)]
    return scoring.scores(records, names)


def track_name(record: Record) -> str:
    return track_of(record["task"]) if record["task"] in task_ids("all") else "custom"


def summary(records: list[Record], arguments: Arguments) -> Record:
    own, track, full, episodes = arguments
    is_custom = episodes or any(record["task"] not in task_ids("all") for record in records)
    suite = {
        **RESULTS.stamp,
        "version": active_env.__version__,
        "protocol": "custom" if is_custom else "full" if full else "default",
        "arguments": arguments._asdict(),
        "own_agents": [name for name in own if any(name in one["agents"] for one in records)],
        **({} if track == "core" else {"track": track}),
    }
    if track != "all":
        return {**suite, "scores": _scores(records, own), "tasks": records}
    records = [record | {"track": track_name(record)} for record in records]
    tracks = {
        name: _scores([record for record in records if record["track"] == name], own)
        for name in sorted({record["track"] for record in records})
    }
    return {**suite, "scores": tracks.get("core", {}), "tracks": tracks, "tasks": records}
