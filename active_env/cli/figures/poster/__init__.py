"""The poster on model selection: its three simulations, then two of its open questions."""

from collections.abc import Iterator

from active_env.cli.figures import Reproduced
from active_env.cli.figures.poster import future_work, simulations


def reproduce(episodes: int, seed: int) -> Iterator[Reproduced]:
    for number in simulations.TRUTHS:
        yield simulations.fixed_truth(number, episodes, seed)
    yield simulations.path_planning(episodes, seed)
    yield future_work.convergence(episodes, seed)
    yield future_work.priors(episodes, seed)
