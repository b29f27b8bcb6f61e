"""The view of an aim that ends in one of a few named choices: `Decision` and `Best`."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from active_env.arrays import Floats
from active_env.engine.state import State
from active_env.problem import Problem
from active_env.reporting.tables import Terms
from active_env.reporting.views.base import MAX_BARS, View
from active_env.sheets.text import printable


class ChoiceView(View):
    preference = 1
    is_about_theta = False
    terms = Terms("expected loss", "real loss")
    distance_heading = "decides otherwise than all data"

    @staticmethod
    def fits(problem: Problem) -> bool:
        return hasattr(problem.aim, "choices")

    @property
    def choices(self) -> tuple[str, ...]:
        return tuple(self.problem.aim.choices)  # type: ignore[attr-defined]

    def named(self, decisions: NDArray[Any]) -> NDArray[Any]:
        return np.asarray(np.array(self.choices, object)[decisions])

    def decisions(self, state: State) -> NDArray[Any]:
        return state.decision

    def distance(self, ours: NDArray[Any], theirs: NDArray[Any]) -> Floats:
        return np.asarray(ours != theirs, float)

    def checks(self, result: Any) -> dict[str, NDArray[Any]]:
        """The share of each choice; among many, of the most frequent."""
        counts = np.bincount(result.decision, minlength=len(self.choices))
        shown = np.sort(np.argsort(-counts, kind="stable")[:MAX_BARS]).tolist()
        return {f"chose {printable(self.choices[k])}": result.decision == k for k in shown}

    def summary(self, state: State) -> str:
        return f"decision: {printable(self.choices[state.decision[0]])}"

    def precision(self, cost: float) -> str:
        return f"an expected loss of {cost:.3g}"
