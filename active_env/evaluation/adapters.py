"""Whatever a user offers as an agent, as a function from a State to actions."""

import inspect
import sys
from collections.abc import Callable
from typing import Any

import numpy as np
from gymnasium import spaces

from active_env import checks
from active_env.arrays import Floats, Ints, Singles
from active_env.engine.observers.base import feature_names
from active_env.engine.observers.summary import OBSERVATIONS
from active_env.engine.state import Agent, State, check_state
from active_env.problem import Problem
from active_env.tasks import task


def _is_sb3_model(candidate: Any) -> bool:
    return hasattr(candidate, "predict") and hasattr(candidate, "observation_space")


def _is_torch_module(candidate: Any) -> bool:
    """Whoever has one has imported PyTorch."""
    return "torch" in sys.modules and isinstance(candidate, sys.modules["torch"].nn.Module)


def check_agent(candidate: Any) -> None:
    if isinstance(candidate, type):
        raise TypeError(
            f"{candidate.__name__} is a class: pass {candidate.__name__}() as the agent"
        )
    if _is_sb3_model(candidate):
        if not isinstance(candidate.action_space, spaces.Discrete):
            raise TypeError(
                f"the model's action space is {candidate.action_space}, but an agent chooses a "
                "source or the stop: train it on the env's own Discrete space"
            )
        return
    if _is_torch_module(candidate):
        raise TypeError(
            f"{type(candidate).__name__} is a PyTorch module: pass ae.from_network(module) if it "
            "maps observations to logits or Q-values, or module.forward if it takes a State"
        )
    if not callable(candidate):
        raise TypeError(
            "an agent must be a function of a State, such as agents.CAE(), or a Stable-Baselines3 "
            f"model; not {candidate!r}"
        )


def as_agent(candidate: Any, problem: Problem) -> Agent:
    """An agent with a `prepare(problem)` method may tune itself there, and return its stand-in."""
    check_agent(candidate)
    if _is_sb3_model(candidate):
        return _Sb3Agent(candidate, problem)
    agent: Agent = candidate.prepare(problem) if hasattr(candidate, "prepare") else candidate
    return agent


def from_network(
    network: Callable[[Any], Any],
    trained_on: Problem | str | None = None,
    observation: str = "summary",
) -> Agent:
    """An agent that takes the allowed action to which a network gives the highest value.

    Args:
        network: maps n×d observations to logits or Q-values, one for each action. A PyTorch module
            gets a tensor on its device, in eval mode, without gradients; a function, an array.
        trained_on: a Problem or a task id. The agent then refuses every other problem.
        observation: "summary" or "moments", as in the env that it was trained in.
    """
    if isinstance(network, type) or not callable(network):
        raise TypeError(f"network must be a PyTorch module or a function, not {network!r}")
    if observation not in OBSERVATIONS:
        raise ValueError(checks.unknown("observation", observation, OBSERVATIONS))
    return _NetworkAgent(network, None if trained_on is None else task(trained_on), observation)


class _NetworkAgent:
    has_memory = False

    def __init__(self, network: Any, problem: Problem | None, observation: str) -> None:
        self.__name__ = getattr(network, "__name__", type(network).__name__)
        self._network, self._problem, self._observation = network, problem, observation
        self.fingerprint, self.problem = problem and problem.fingerprint, problem and str(problem)

    def _values(self, observations: Singles) -> Floats:
        is_module = _is_torch_module(network := self._network)
        values = _run_module(network, observations) if is_module else network(observations)
        if isinstance(values, tuple | dict):
            raise TypeError(
                f"the network gives a {type(values).__name__}: pass the part of it, or a function, "
                "that gives the logits or Q-values alone"
            )
        return np.asarray(values.detach().cpu().double() if hasattr(values, "detach") else values)

    def __call__(self, state: State) -> Ints:
        check_state(state)
        if self._problem is not None:
            remedy = "train one for it, or leave out trained_on to try it anyway"
            state.problem.require_trained_on(self._problem.fingerprint, str(self._problem), remedy)
        width = state.n_moments if self._observation == "moments" else None
        values = self._values(state.observation[:, :width].copy())
        mask = state.mask[:, : state.problem.n_actions]
        if values.shape != mask.shape:
            stop = ", which has no stop" if state.problem.readings else " and one for the stop"
            raise ValueError(
                f"the network must give values of shape {mask.shape}, one for each source of "
                f"{state.problem.name}{stop}; not {values.shape}"
            )
        allowed = np.where(mask, values, -np.inf)
        if np.isnan(allowed).any():
            raise ValueError("the network gives NaN: check whether its training diverged")
        return np.asarray(allowed.argmax(axis=1))


def _run_module(module: Any, observations: Singles) -> Any:
    torch, modes = sys.modules["torch"], {part: part.training for part in module.modules()}
    inputs = torch.from_numpy(observations)
    try:
        with torch.no_grad():
            return module.eval()(inputs.to(next(module.parameters(), inputs)))
    finally:  # it may be in the middle of its training
        for part, training in modes.items():
            part.training = training


def _was_scaled(model: Any, column: int, budget: int) -> bool:
    """Whether a model was trained on scaled observations, by the last ones, which SB3 saves.

    Unscaled, their `column` holds whole shares of the budget, which may have been another one.
    """
    if (last := getattr(model, "_last_obs", None)) is None:
        # Giving it an env drops them. Only VecNormalize makes an on-policy model keep originals.
        has_originals = getattr(model, "_last_original_obs", None) is not None
        return has_originals and not hasattr(model, "replay_buffer") and not _vec_normalize(model)
    left, budgets = last[:, [column]].astype(float), np.append(np.arange(1, 201), budget)
    whole = np.abs(left - np.round(left * budgets) / budgets) < 3e-7
    return not (whole & (left > 0) & (left <= 1)).all(axis=0).any()


def _vec_normalize(model: Any) -> Any:
    return getattr(model, "get_vec_normalize_env", lambda: None)()


def _normalizer(model: Any, column: int, budget: int) -> Callable[[Singles], Any]:
    """What scales observations as in the model's training. It can be sent to workers."""
    normalizer = _vec_normalize(model)
    if normalizer and normalizer.norm_obs:
        seen, bound = normalizer.obs_rms, normalizer.clip_obs
        mean, sd = seen.mean.copy(), np.sqrt(seen.var + normalizer.epsilon)
        if seen.count >= min(normalizer.num_envs + 1, model.num_timesteps):  # else it is a new one
            return lambda raw: ((raw - mean) / sd).clip(-bound, bound).astype(np.float32)
    elif not _was_scaled(model, column, budget):
        return np.copy
    raise ValueError(
        "the model was trained under VecNormalize or another scaling of observations, and lacks "
        'its statistics: use PPO.load("model.zip", VecNormalize.load("vecnormalize.pkl", env)), '
        "or model.zip+vecnormalize.pkl on the command line. If only rewards were scaled, load it "
        "without an env"
    )


class _Sb3Agent:
    """A Stable-Baselines3 or sb3-contrib model, acting deterministically."""

    def __init__(self, model: Any, problem: Problem) -> None:
        names, moments = feature_names(problem), feature_names(problem, "moments")
        shape, actions = model.observation_space.shape, model.action_space.n
        if actions != problem.n_actions or shape not in [(len(names),), (len(moments),)]:
            takes = f"{shape[0]} features" if len(shape or ()) == 1 else model.observation_space
            raise ValueError(
                f"the model takes {takes} and has {actions} actions, but "
                f"{problem.name} has {len(names)} and {problem.n_actions}"
            )
        # The policy alone can be sent to workers: the model holds its env and its log files.
        self._policy, self._width = getattr(model, "policy", model), shape[0]
        self._normalize = _normalizer(model, names.index("budget_left"), problem.budget)
        self._takes_masks = "action_masks" in inspect.signature(self._policy.predict).parameters
        # Of the last call: its episodes, their readings so far, and the memory before and after.
        self._last: tuple[Ints, Ints, Any, Any] | None = None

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
        mask = state.mask[:, : state.problem.n_actions]
        extra = {"action_masks": mask.copy()} if self._takes_masks else {}
        before = self._recall(state)
        observation = self._normalize(state.observation[:, : self._width])
        actions, after = self._policy.predict(
            observation, before, state.n_samples == 0, deterministic=True, **extra
        )
        if after is not None:
            before = before or tuple(map(np.zeros_like, after))
            self._last = state.episode, state.n_samples, before, after
        return np.asarray(actions)
