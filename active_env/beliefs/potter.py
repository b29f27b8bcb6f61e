"""Potter's square-root update of a Gaussian by one linear reading: no variance can turn negative.

The covariance is `root.T @ root`. A reading loads on row p of `root` with `loadings[0, p]`, so its
covariance with value k is Σₚ loadings[0, p]·root[p, k]. Then row p falls by that covariance times
`loadings[1, p]`, which is `loadings[0, p] × shrinkage`.
"""

import math
from typing import Any

from active_env._compiled import inlined
from active_env._compiled.lanes import load, store
from active_env.arrays import Floats


@inlined
def shrinkage(variance: float, noise: float) -> float:
    """For a reading with this predictive variance, of which `noise` is its own."""
    return 1 / (variance + math.sqrt(variance * noise))


def _reducer(get: Any, put: Any) -> Any:
    def reduce(root: Floats, at: Any, first: int, end: int, k: int, loadings: Floats) -> Any:
        """Update column k of `root[*at, first:end]`, and return its covariance with the reading."""
        covariance = get(root, at + (first, k)) * 0.0  # noqa: RUF005
        for row in range(first, end):
            covariance += get(root, at + (row, k)) * loadings[0, row]  # noqa: RUF005
        for row in range(first, end):
            place = at + (row, k)  # noqa: RUF005
            put(root, place, get(root, place) - covariance * loadings[1, row])
        return covariance

    return inlined(reduce)


@inlined
def _put(array: Floats, place: Any, value: float) -> None:
    array[place] = value


reduce_column = _reducer(inlined(lambda array, place: array[place]), _put)
reduce_sixteen_columns = _reducer(load, store)
