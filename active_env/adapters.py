"""Whatever a user offers as an agent, as a function from a State to actions."""

import copy
import inspect
from typing import Any

import numpy as np

from active_env.arrays import Ints, Singles
from active_env.problem import Problem
from active_env.state import Agent, State


def as_agent(candidate: Any, problem: Problem) -> Agent:
    """An agent with a `prepare(problem)` method may tune itself there, and return its stand-in."""
    if isinstance(candidate, type):
        raise TypeError(
            f"{candidate.__name__} is a class: pass {candidate.__name__}() as the agent"
        )
    if hasattr(candidate, "predict") and hasattr(candidate, "observation_space"):
        return ModelAgent(candidate)
    if not callable(candidate):
        raise TypeError(
            "an agent must be a function of a State, such as agents.CAE(), or a Stable-Baselines3 "
            f"model; not {candidate!r}"
        )
    agent: Agent = candidate.prepare(problem) if hasattr(candidate, "prepare") else candidate
    return agent


class ModelAgent:
    """A Stable-Baselines3 or sb3-contrib model, acting deterministically."""

    def __init__(self, model: Any) -> None:
        # The policy alone can be sent to workers: the model holds its env and its log files.
        self._policy = getattr(model, "policy", model)
        vec_normalize = getattr(model, "get_vec_normalize_env", lambda: None)()
        # Scaled as in training. A copy of a VecNormalize keeps its statistics and drops its env.
        self._normalizer = copy.deepcopy(vec_normalize)
        self._takes_masks = "action_masks" in inspect.signature(self._policy.predict).parameters
        # Of the last call: its episodes, their readings so far, and the memory before and after.
        self._last: tuple[Ints, Ints, Any, Any] | None = None

    def _observation(self, state: State) -> Singles:
        (width,), actions = self._policy.observation_space.shape, self._policy.action_space.n
        observation = state.observation
        if actions != state.stop + 1 or width not in (observation.shape[1], state.n_moments):
            raise ValueError(
                f"the model takes {width} features and has {actions} actions, but "
                f"{state.problem.name} has {observation.shape[1]} and {state.stop + 1}"
            )
        observation = observation[:, :width].copy()
        return self._normalizer.normalize_obs(observation) if self._normalizer else observation

    def _recall(self, state: State) -> Any:
        """A recurrent model's memory follows its episode, whichever row that is now."""
        if self._last is None:
            return None
        episodes, n_samples, before, after = self._last
        order = episodes.argsort()
        places = np.searchsorted(episodes, state.episode, sorter=order)
        rows = order[np.minimum(places, len(order) - 1)]
        asked_again = (n_samples[rows] == state.n_samples)[:, None]  # which is no second step
        return tuple(
            np.where(asked_again, old[:, rows], new[:, rows])
            for old, new in zip(before, after, strict=True)
        )

    def __call__(self, state: State) -> Ints:
        extra = {"action_masks": state.mask.copy()} if self._takes_masks else {}
        before = self._recall(state)
        actions, after = self._policy.predict(
            self._observation(state), before, state.n_samples == 0, deterministic=True, **extra
        )
        if after is not None:
            before = before or tuple(map(np.zeros_like, after))
            self._last = state.episode, state.n_samples, before, after
        return np.asarray(actions)
