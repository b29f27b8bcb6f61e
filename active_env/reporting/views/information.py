"""The view of `Information`, whose cost is minus the nats gained and which decides nothing."""

from active_env.engine.state import State
from active_env.problem import Problem
from active_env.reporting.tables import Terms
from active_env.reporting.views.base import View


class InformationView(View):
    preference = 1
    terms = Terms("information (nats)", "lower bound (nats)", sign=-1)

    @staticmethod
    def fits(problem: Problem) -> bool:
        return problem.aim.can_be_negative

    def decisions(self, state: State) -> None:
        return None

    def standing(self, state: State) -> str:
        return f"{-state.cost[0]:z.3f} nats gained"
