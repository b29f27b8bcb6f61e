"""Fixed ways through the locations, for agents that do not look at the readings."""

import numpy as np

from active_env.arrays import Ints
from active_env.selection.curves import GaussianCurves
from active_env.selection.problem import ModelSelection


def _short_path(problem: ModelSelection, stops: Ints) -> Ints:
    """From the start to the nearest stop again and again, then with every crossing undone."""
    distance = np.sqrt(np.pad(problem.squared_distances, ((0, 1), (1, 1))))
    path, left = [0], list(stops + 1)  # 0 is the start
    while left:
        path.append(left.pop(int(distance[path[-1], left].argmin())))
    way, shortened = np.array([*path, len(distance) - 1]), True  # the end is 0 from everywhere
    while shortened:
        shortened = False
        for first in range(1, len(way) - 2):
            before, here, last, after = way[first - 1], way[first], way[first:-1], way[first + 1 :]
            now = distance[before, here] + distance[last, after]
            saving = now * (1 - 1e-9) - distance[before, last] - distance[here, after]
            if saving.max() > 0:
                end = first + saving.argmax() + 1
                way[first:end], shortened = way[first:end][::-1].copy(), True
    return np.asarray(way[1:-1] - 1)


def sweep(problem: ModelSelection) -> Ints:
    """Every distinct location once, along a short path."""
    return _short_path(problem, np.unique(problem.locations, axis=0, return_index=True)[1])


def opening(problem: ModelSelection) -> Ints:
    """The fewest spread-out locations that fix every model's parameters, along a short path."""

    def can_fit(chosen: list[int]) -> bool:
        return all(
            np.linalg.matrix_rank(curves.root[:, chosen]) == np.linalg.matrix_rank(curves.root)
            if isinstance(curves, GaussianCurves)
            else len(chosen) >= curves.size
            for curves in problem.curves
            if curves.is_parametric and curves.size
        )

    chosen = [int(problem.squared_distances[0].argmin())]
    while not can_fit(chosen):
        nearest = problem.squared_distances[1:][chosen].min(axis=0)
        if not nearest.any():
            break
        chosen.append(int(nearest.argmax()))
    return _short_path(problem, np.array(chosen))
