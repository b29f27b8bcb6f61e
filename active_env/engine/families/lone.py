"""Engines of one row, each for one member of a family, with that member's own belief."""

import collections
import pickle
from typing import Any

import numpy as np

from active_env.arrays import Floats
from active_env.beliefs.ledger import Ledger
from active_env.engine import rules
from active_env.engine.episodes import Episodes
from active_env.engine.streams import Streams
from active_env.problem.family import Family

STEP = rules.ACT | rules.OBSERVE
_IDLE_BYTES, _BYTES_BESIDE_ARRAYS = 800 * 2**20, 60_000


class LoneEpisode(Episodes):
    """Plays, or follows, the episode of one row of another batch."""

    def _build(self, streams: Streams) -> None:
        super()._build(Streams(self.problem, 1, ahead=0))

    def begin(self, ledger: Ledger, row: int, theta: Floats | None = None) -> None:
        self._streams.hold(ledger.key[row : row + 1], ledger.episode[row : row + 1])
        self.is_seeded = True
        theta = None if theta is None else self.problem.checked_truth(theta, 1)
        self.start(None, theta, rules.OBSERVE)

    def follow(self, ledger: Ledger, row: int, is_over: bool) -> None:
        """Take the steps that the row has taken since the last call."""
        for time in range(self.n_samples[0], ledger.n_samples[row]):
            self.actions[0], self.given[0] = ledger.sources[time, row], ledger.readings[time, row]
            self.run(STEP)
        if is_over and not self.over[0]:
            self.actions[0] = self.problem.stop
            self.run(STEP)
        self.given[0] = np.nan


class Pool:
    """Keeps the engines that were used last, as making one costs hundreds of steps."""

    def __init__(self, family: Family, split: str, options: dict[str, Any]) -> None:
        self._family, self._split, self._options = family, split, options
        self._idle = collections.OrderedDict[int, list[LoneEpisode]]()
        self._room: int | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        return Pool, (self._family, self._split, self._options)

    def take(self, index: int) -> LoneEpisode:
        if not (idle := self._idle.get(index)) or self._room is None:
            return LoneEpisode(self._family.member(index, self._split), 1, **self._options)
        self._room += 1
        return idle.pop()

    def give_back(self, index: int, engine: LoneEpisode) -> None:
        if engine.is_broken:
            return
        if self._room is None:
            self._room = _IDLE_BYTES // (len(pickle.dumps(engine)) + _BYTES_BESIDE_ARRAYS)
        self._idle.setdefault(index, []).append(engine)
        self._idle.move_to_end(index)
        self._room -= 1
        while self._room < 0:
            self._room += len(self._idle.popitem(last=False)[1])
