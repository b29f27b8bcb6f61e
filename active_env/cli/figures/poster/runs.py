"""Follow an agent's picks reading by reading, with no stop."""

from collections.abc import Iterator

import numpy as np

from active_env import checks
from active_env.agents import Scripted
from active_env.arrays import Floats
from active_env.chance import Stream
from active_env.engine import rules
from active_env.engine.episodes import Episodes
from active_env.engine.state import State
from active_env.problem import Problem


def follow(
    problem: Problem, agent: Scripted, truth: Floats | None, episodes: int, seed: int
) -> Iterator[State]:
    """The State after each reading of the budget, in the episodes that `evaluate` would draw."""
    engine = Episodes(problem, episodes)
    engine.seed(Stream.EVALUATION.key(checks.seed(seed)))
    engine.start(theta=None if truth is None else problem.checked_theta(truth, episodes))
    for _ in range(problem.budget):
        actions = agent.choose(engine.state(), lambda state, source: np.zeros(len(state), bool))
        engine.set_actions(actions, episodes)
        engine.run(rules.ACT)
        yield engine.state()
