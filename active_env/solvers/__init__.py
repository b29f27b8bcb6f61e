"""The least expected cost that any agent can reach, by backward induction."""

from active_env.kinds import kinds
from active_env.problem import Problem
from active_env.solvers.base import Solution, Unsolvable
from active_env.storage import cache
from active_env.tasks import task

__all__ = ["Solution", "Unsolvable", "solve", "solve_if_quick"]

QUICK_SECONDS = 4.0
_CACHED = "solutions"


def _plan(problem: Problem) -> Solution:
    """A solution that has yet to be filled."""
    problem = problem.unmarked
    if len(problem.price_table) == 1:
        for kind in kinds(Solution):
            if kind.serves(problem) and kind.fits(problem):
                return kind(problem)
    raise Unsolvable(
        f"{problem} is of no solvable kind, as its readings lead to infinitely many posteriors. "
        "The solvers need fixed prices and one of: sources with at most 64 outcomes each; or, "
        "for the variance of θ, linear "
        "Gaussian sources under a normal prior; gamma readings of a rate with a gamma prior; two "
        "normal sources of which only the variance depends on θ. The last two take neither "
        "readings= nor allowed=. On any problem, `diagnose` shows where one agent loses to another"
    )


def solve(problem: Problem | str) -> Solution:
    """The optimal value of a problem or task, and of every action in every state.

    The solution is kept in the user's cache folder. Raises `Unsolvable` for a problem that is too
    large or of no solvable kind.
    """
    return _filled(_plan(task(problem)))


def _filled(planned: Solution) -> Solution:
    key = _CACHED, planned.problem.cache_key
    planned.tables = cache.load(*key) or cache.store(*key, planned.compute())
    return planned


def solve_if_quick(problem: Problem) -> Solution | None:
    """The solution if it is cached or takes only a few seconds."""
    try:
        planned = _plan(problem)
    except Unsolvable:
        return None
    is_quick = cache.load(_CACHED, planned.problem.cache_key) or planned.seconds() <= QUICK_SECONDS
    return _filled(planned) if is_quick else None
