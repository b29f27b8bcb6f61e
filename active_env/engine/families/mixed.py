"""A batch in which each episode is on a member of a family, drawn anew whenever it starts."""

from typing import Any

import numpy as np

from active_env.arrays import Floats, Ints
from active_env.engine import rules
from active_env.engine.episodes import NOT_BEGUN, Episodes
from active_env.engine.families.kernel import APART, FamilyKernel, RowGoal
from active_env.engine.families.lone import STEP, LoneEpisode, Pool
from active_env.engine.families.state import FamilyState
from active_env.engine.observers.base import require_layout
from active_env.engine.observers.summary import OBSERVATIONS
from active_env.engine.state import State
from active_env.engine.streams import Streams
from active_env.problem.family import Family

ENV_MEMBERS = 10_000
_CHECKED_AT_ONCE = 8  # members, so that a family with several layouts seldom gets far


class FamilyEpisodes(Episodes):
    """Rows whose members have tables advance together in compiled code.

    Any other row is set apart: a `LoneEpisode` plays it, and its results are copied here.
    """

    problem: Family
    kernel: FamilyKernel  # type: ignore[assignment]

    def _new_kernel(self) -> Any:
        family, observation = self.problem, self.options["observation"]
        for member in family.identifying[:_CHECKED_AT_ONCE]:
            require_layout(member, observation)
        members, self.split = family.played(ENV_MEMBERS, "train")
        self._pool = Pool(family, self.split, self.options)
        # By row: an engine, its member, and which of the row's episodes it has.
        self._lone: dict[int, tuple[LoneEpisode, int, int]] = {}
        return FamilyKernel(family, self.size, (members, self.split, observation in OBSERVATIONS))

    def _build(self, streams: Streams) -> None:
        super()._build(streams)
        self._apart_report, self._apart_shown = self.report.copy(), self.observations.copy()

    def _connect(self) -> None:
        kernel, batch = self.kernel, self._batch
        kernel.shown = self._with_context
        goal = RowGoal(kernel.found.numbers, *self._goal[3:])
        self._batch = batch._replace(
            goal=goal,  # type: ignore[arg-type]
            laws=batch.laws._replace(needs_scipy=False),
            observations=batch.observations._replace(is_fused=True),
            parameters=kernel.found.parameters,
        )
        super()._connect()

    def __getstate__(self) -> dict[str, Any]:
        return super().__getstate__() | {"_batch": self._batch._replace(kernel=None)}  # type: ignore[arg-type]

    def run(self, order: int, rows: Ints | None = None) -> None:
        if not self.kernel.has_set_apart:
            super().run(order, rows)
        else:
            self._run_both(order, self._all_rows if rows is None else rows)
        if self.kernel.has_set_apart:
            self.is_broken = True
            while self.kernel.set_apart:
                self._copy(row := self.kernel.set_apart.pop(), self.lone(row))
            self._restore()

    def _run_both(self, order: int, rows: Ints) -> None:
        command, actions = order & 3, self.actions[: len(rows)].copy()
        is_lone = (self.kernel.stage[rows] == APART) & ~self.over[rows] & (command != rules.START)
        is_acting = command in (rules.ACT, rules.ACT_OR_START)
        if is_acting and (wrong := (actions < 0) | (actions >= self.problem.n_actions)).any():
            raise ValueError(self._bad_action(actions[wrong][0].item()))
        if command == rules.ACT and self.over[rows].any():
            raise RuntimeError(NOT_BEGUN)
        self.actions[: np.count_nonzero(~is_lone)] = actions[~is_lone]
        super().run(order, rows[~is_lone])
        self.actions[: len(rows)], self.is_broken = actions, True
        for place in np.flatnonzero(is_lone & is_acting).tolist():
            engine = self._lone[row := int(rows[place])][0]
            engine.actions[0] = actions[place]
            engine.run(STEP)
            self._copy(row, engine)

    def _copy(self, row: int, engine: LoneEpisode) -> None:
        self.over[row], self.n_samples[row] = engine.over[0], engine.n_samples[0]
        self._apart_report[:, row] = engine.first_report
        self._apart_shown[row] = engine.first_observation
        self.ledger.available[row] = engine.ledger.available[0]

    def _restore(self) -> None:
        """The compiled rules write every row's results, also where they mean nothing."""
        rows = np.flatnonzero(self.kernel.stage == APART)
        self.report[:, rows] = self._apart_report[:, rows]
        self.observations[rows] = self._apart_shown[rows]
        self.lone_mask[: self.problem.n_sources] = self.ledger.available[0, : len(self.lone_mask)]
        self.is_broken = False

    def lone(self, row: int, theta: Floats | None = None) -> LoneEpisode:
        """The engine that plays a row that is set apart, or one that has followed any other."""
        kernel, held = self.kernel, self._lone.get(row)
        if held is None or held[2] != kernel.begun[row] or held[0].is_broken:
            if held:
                self._pool.give_back(held[1], self._lone.pop(row)[0])
            engine = self._pool.take(index := int(kernel.member[row]))
            if engine.problem.has_masks and not self.problem.has_masks:
                raise self.problem.mismatch(engine.problem, "action space", "masks", "none")
            engine.begin(self.ledger, row, theta)
            held = self._lone[row] = engine, index, int(kernel.begun[row])
        if kernel.stage[row] != APART:
            held[0].follow(self.ledger, row, self.over[row])
        return held[0]

    def start(self, rows: Ints | None = None, theta: Floats | None = None, order: int = 0) -> None:
        """A row whose θ is given is set apart, as tables hold nothing far outside the prior."""
        super().start(rows, None, order)
        if theta is None:
            return
        rows, kernel = self._all_rows if rows is None else rows, self.kernel
        self.is_broken = kernel.has_set_apart = True
        kernel.stage[rows], kernel.begun[rows] = APART, kernel.begun[rows] + 1
        for place, row in enumerate(rows.tolist()):
            self._copy(row, self.lone(row, theta[:, place % theta.shape[1]]))
        self._restore()

    def state(self, rows: Ints | None = None) -> State:
        """The State of one row is that of its member."""
        self.require_sound()
        rows = self._all_rows if rows is None else rows
        if len(rows) == 1:
            return self.member_state(int(rows[0]))
        return self._tracked(FamilyState(self.kernel, rows, self))

    def member_state(self, row: int) -> State:
        return self._tracked(self.lone(row).state())
