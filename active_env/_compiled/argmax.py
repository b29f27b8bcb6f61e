"""The highest allowed score in each row, with ties broken at random."""

import numpy as np

from active_env._compiled.decorators import compiled, inlined
from active_env._compiled.lanes import (
    WIDTH,
    Lanes,
    any_positive,
    double,
    largest,
    load,
    maximum,
    minimum,
    total,
    where_positive,
)
from active_env.arrays import Bools, Floats, Ints

_TIE = 1e-5


def best_allowed(scores: Floats, mask: Bools, coins: Floats) -> tuple[Ints, Ints]:
    """For n×K scores, each row's best source among those in `mask`, and the action that reads it.

    Scores within 10⁻⁵ of the best, relatively, tie, and the row's coin in [0, 1) decides. A score
    of −∞ rules a source out. A row with nothing to read gets source 0 and the action K.
    """
    scores, mask = np.ascontiguousarray(scores, float).view(), np.ascontiguousarray(mask)
    scores.setflags(write=False)  # so that one compiled version serves all scores
    chosen, actions = np.empty(len(scores), np.int64), np.empty(len(scores), np.int64)
    if not _pick_best(scores, mask, coins, chosen, actions):
        raise ValueError("a pick rule gave NaN as the score of an allowed source")
    return chosen, actions


@inlined
def _allowed(scores: Floats, mask: Bools, row: int, at: int) -> Lanes:
    return where_positive(load(mask, (row, at)), load(scores, (row, at)), -np.inf)


@compiled
def _pick_best(scores: Floats, mask: Bools, coins: Floats, chosen: Ints, actions: Ints) -> bool:
    """Fill `chosen` and `actions`, or return False at a NaN score."""
    sources = scores.shape[1]
    whole_lanes, tied = sources - sources % WIDTH, np.empty(sources + 1, np.int64)
    for row in range(len(scores)):
        highest, suspect = double(-np.inf), double(0.0)
        for at in range(0, whole_lanes, WIDTH):
            values = _allowed(scores, mask, row, at)
            highest = maximum(values, highest)
            suspect += minimum(1.0, maximum(0.0, values))  # finite unless a score is NaN
        best, broken = largest(highest), np.isnan(total(suspect))
        for source in range(whole_lanes, sources):
            score = scores[row, source] if mask[row, source] else -np.inf
            broken |= np.isnan(score)
            best = score if score > best else best
        if broken:
            return False
        if best == -np.inf:
            chosen[row], actions[row] = 0, sources
            continue
        least, count = best * (1 - _TIE if best > 0 else 1 + _TIE), 0
        for at in range(0, sources, WIDTH):
            if at < whole_lanes and not any_positive(
                where_positive(least - _allowed(scores, mask, row, at), 0.0, 1.0)
            ):
                continue
            for source in range(at, min(at + WIDTH, sources)):
                tied[np.uint64(count)] = source
                count += (scores[row, source] >= least) & mask[row, source]
        chosen[row] = actions[row] = tied[int(coins[row] * count)]
    return True
