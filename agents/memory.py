"""An agent's memory of each episode, kept for it from one call to the next."""

import weakref
from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from active_env import checks
from active_env.arrays import Ints, Singles
from active_env.engine.kernels.base import Kernel
from active_env.engine.state import State

PADDINGS = ("reset", "zero")  # as Gymnasium names them
Parts = list[NDArray[Any]]
Answer = TypeVar("Answer")


class _Call(NamedTuple):
    episode: Ints
    n_samples: Ints
    before: Parts
    after: Parts


class Memory:
    """Arrays that follow their episode, whichever row of a State that is now.

    `initial` holds them as they are at the start of one episode.
    """

    def __init__(self, initial: Parts) -> None:
        self._initial = initial
        # One agent may play in several envs or experiments by turns.
        self._last: weakref.WeakKeyDictionary[Kernel, _Call] = weakref.WeakKeyDictionary()

    def __reduce__(self) -> tuple[Any, ...]:
        return Memory, (self._initial,)

    def step(self, state: State, use: Callable[[Parts], tuple[Answer, Parts]]) -> Answer:
        """`use` takes the memory, with episodes on the first axis, and gives the next one.

        Asking twice about the same step counts once.
        """
        before = self._recalled(state)
        answer, after = use([part.copy() for part in before])
        if (shapes := [part.shape for part in after]) != [part.shape for part in before]:
            raise ValueError(
                f"the memory must keep its shapes, {[part.shape for part in before]} with episodes "
                f"on the first axis, but came back as {shapes}"
            )
        self._last[state._kernel] = _Call(state.episode, state.n_samples, before, after)
        return answer

    def _recalled(self, state: State) -> Parts:
        going, last = state.n_samples > 0, self._last.get(state._kernel)
        if not going.any():
            return [np.repeat(part[None], len(state), axis=0) for part in self._initial]
        if last is None:
            raise _missed()
        rows = np.arange(len(state))
        if len(rows) != len(last.episode) or (last.episode != state.episode)[going].any():
            order = last.episode.argsort()
            places = np.searchsorted(last.episode, state.episode, sorter=order)
            rows = order[np.minimum(places, len(order) - 1)]
        steps = state.n_samples - last.n_samples[rows]
        if (going & ((last.episode[rows] != state.episode) | (steps < 0) | (steps > 1))).any():
            raise _missed()
        parts, again = [part[rows] for part in last.after], going & (steps == 0)
        for part, old, first in zip(parts, last.before, self._initial, strict=True):
            part[again], part[~going] = old[rows[again]], first
        return parts


def _missed() -> RuntimeError:
    return RuntimeError(
        "an agent with memory must see every step of an episode in order, and this one has missed "
        "some: call it at each step from the reset on"
    )


class FrameStack:
    """Each episode's last observations, oldest first.

    Before its first one come copies of that ("reset"), or zeros ("zero").
    """

    def __init__(self, frames: int, padding: str) -> None:
        if padding not in PADDINGS:
            raise ValueError(checks.unknown("padding", padding, PADDINGS))
        self._frames, self._padding = checks.whole("frames", frames, 1, 10_000), padding
        self._memories: dict[int, Memory] = {}  # by the observation's width

    def stacked(self, state: State, observations: Singles) -> Singles:
        """n×frames×d."""

        def push(kept: Parts) -> tuple[Singles, Parts]:
            stack = np.concatenate([kept[0], observations[:, None]], axis=1)
            if self._padding == "reset":
                stack[state.n_samples == 0] = observations[state.n_samples == 0, None]
            return stack.copy(), [stack[:, 1:]]

        if (width := observations.shape[1]) not in self._memories:
            self._memories[width] = Memory([np.zeros((self._frames - 1, width), np.float32)])
        return self._memories[width].step(state, push)
