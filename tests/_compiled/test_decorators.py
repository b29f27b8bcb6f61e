"""What each decorator allows, and the arithmetic that they share."""

from typing import NamedTuple

import numba
import numpy as np
import pytest
from numpy.testing import assert_array_equal

from active_env._compiled import Ref, compiled, inlined, kernel, outlined


class Pair(NamedTuple):
    x: np.ndarray
    y: np.ndarray


def ratio(pair, at):
    value = pair.x[at] / pair.y[at]
    return -1.0 if np.isnan(value) else value


@pytest.mark.parametrize("decorate", [compiled, kernel, inlined, outlined])
def test_nan_and_division_by_zero_are_as_in_numpy(decorate):
    pair, function = Pair(np.array([1, 1, 0, np.nan]), np.array([4.0, 0, 0, 1])), decorate(ratio)
    call = numba.njit(lambda pair, at: function(pair, at))
    assert [call(Ref(pair), at) for at in range(4)] == [0.25, np.inf, -1, -1]


def test_a_kernel_may_not_allocate():
    def doubled(x):
        return 2 * x

    assert_array_equal(compiled(doubled)(np.arange(3)), [0, 2, 4])
    with pytest.raises(Exception, match="NRT"):
        kernel(lambda x: np.ones(len(x)).sum())(np.arange(3))


def test_the_users_own_cache_setting_is_left_alone():
    before = numba.config.CACHE_DIR
    kernel(ratio)
    assert before == numba.config.CACHE_DIR
