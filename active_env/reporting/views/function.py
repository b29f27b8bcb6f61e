"""The view of `Variance(of=)`, which estimates a function of θ."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from active_env.arrays import Floats
from active_env.engine.state import State
from active_env.problem import Problem
from active_env.reporting.views.base import View, by_part
from active_env.sheets.text import to_width


class FunctionView(View):
    preference = 1
    is_about_theta = False

    @staticmethod
    def fits(problem: Problem) -> bool:
        return getattr(problem.aim, "of", None) is not None

    def decisions(self, state: State) -> Floats:
        return state.decision[:, 0] if len(self.problem.weights) == 1 else state.decision

    def checks(self, result: Any) -> dict[str, NDArray[Any]]:
        count, aim = len(result.theta), self.problem.aim
        if result.theta.size != result.estimate.size:
            return {}
        true = aim.estimand(result.theta.reshape(count, -1).T).T  # type: ignore[attr-defined]
        return by_part("bias of f(θ)", result.decision.reshape(count, -1) - true)

    def summary(self, state: State) -> str:
        means, weights = state.decision[0], self.problem.weights
        if len(means) > 1:
            return "estimate of f(θ) " + "; ".join(f"{mean:.4g}" for mean in means)
        sd = np.sqrt(state.cost[0] / weights[0])
        return f"estimate of f(θ) {to_width(means[0], 4 * sd)}, SD {to_width(sd, 4 * sd)}"

    def precision(self, cost: float) -> str:
        return f"a posterior variance of f(θ) of {cost:.3g}"
