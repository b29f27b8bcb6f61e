"""One figure for an agent on a task, and one for it on the suite."""

import math

import numpy as np

from active_env.estimate import Estimate
from active_env.results import Results
from active_env.tables import Record


def excess(results: Results, name: str, best_known: str) -> Estimate:
    """What an agent pays above J*, or else above the best known agent, as a share of that."""
    if results.solution and (regret := results[name].regret) is not None:
        return Estimate.of(regret).times(1 / results.solution.value)
    own, best = results[name].total_cost, results[best_known].total_cost
    ratio = float(own.mean() / best.mean())
    # The delta method for a ratio of paired means.
    return Estimate(ratio - 1, Estimate.of(own - ratio * best).margin / float(best.mean()))


def score(excesses: list[Estimate]) -> Estimate:
    """100 × the geometric mean of the best cost over the agent's, on independent tasks."""
    means, margins = np.transpose(excesses)
    value = 100 * math.exp(-np.log1p(means).mean())
    return Estimate(value, value * math.hypot(*margins / (1 + means)) / len(excesses))


def scores(records: list[Record], names: list[str]) -> dict[str, Record]:
    """Each named agent's score on the tasks that it ran, by their number and then by score."""
    found: dict[str, Record] = {}
    for name in names:
        ran = [record["agents"][name] for record in records if name in record["agents"]]
        if ran:
            estimate = score([Estimate.from_dict(figures["excess"]) for figures in ran])
            found[name] = {**estimate.to_dict(), "tasks": len(ran)}
    return dict(sorted(found.items(), key=lambda item: (-item[1]["tasks"], -item[1]["mean"])))
