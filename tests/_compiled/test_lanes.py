"""Every operation on lanes gives what NumPy gives."""

import numba
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from active_env._compiled import inlined, lanes
from active_env._compiled.lanes import WIDTH, load, store, store_down

each_precision = pytest.mark.parametrize("dtype", [np.float32, np.float64])
ODD = np.array([np.nan, np.inf, -np.inf, 0.0])


def numbers(dtype, seed=0):
    """Ordinary numbers, and between two seeds every pair of odd ones."""
    odd = np.tile(ODD, 4) if seed else np.repeat(ODD, 4)
    return np.append(np.random.default_rng(seed).normal(size=3 * WIDTH), odd).astype(dtype)


def in_lanes(function, x, y=None):
    """`function(x, y)`, sixteen numbers at a time. A number that it returns fills all lanes."""
    function = inlined(function)

    @numba.njit
    def run(x, y, out):
        for at in range(0, len(x), WIDTH):
            store(out, (at,), function(load(x, (at,)), load(y, (at,))))

    out = np.empty(len(x))
    run(x, x if y is None else y, out)
    return out


def add_in_place(x, y):
    x += y
    return x


@each_precision
@pytest.mark.parametrize(
    "function",
    [
        lambda x, y: x + y,
        lambda x, y: x - y,
        lambda x, y: x * y,
        lambda x, y: x / y,
        lambda x, y: 3 - x / 0.1,
        lambda x, y: 0.1 / (x - 2),
        add_in_place,
    ],
)
def test_arithmetic_keeps_the_precision_of_the_lanes(function, dtype):
    x, y = numbers(dtype), numbers(dtype, 1)
    with np.errstate(all="ignore"):
        expected = function(x.copy(), y)
    assert_array_equal(in_lanes(function, x, y), expected)


def test_two_precisions_do_not_mix():
    with pytest.raises(numba.TypingError):
        in_lanes(lambda x, y: x + y, numbers(np.float32), numbers(np.float64))


@each_precision
def test_maximum_and_minimum_give_the_right_side_for_nan(dtype):
    x, y = numbers(dtype), numbers(dtype, 1)
    assert_array_equal(in_lanes(lambda x, y: lanes.maximum(x, y), x, y), np.where(x > y, x, y))
    assert_array_equal(in_lanes(lambda x, y: lanes.minimum(x, y), x, y), np.where(x < y, x, y))
    for function in (lanes.maximum, lanes.minimum):
        with pytest.raises(TypeError, match="compiled code"):
            function(x, y)


@each_precision
def test_zero_and_nan_are_not_positive(dtype):
    x, y = numbers(dtype), numbers(dtype, 1)
    chosen = in_lanes(lambda x, y: lanes.where_positive(x, y, 7), x, y)
    assert_array_equal(chosen, np.where(x > 0, y, 7))
    rows = np.vstack([np.eye(WIDTH), np.resize([0, -1, np.nan], WIDTH)]).astype(dtype)
    found = in_lanes(lambda x, y: lanes.any_positive(x), rows.ravel())
    assert_array_equal(found[::WIDTH], (rows > 0).any(axis=1))


@each_precision
def test_reductions_see_every_lane(dtype):
    rows = (np.random.default_rng(0).integers(-9, 0, (WIDTH, WIDTH)) + 9 * np.eye(WIDTH)) / 4
    x = rows.astype(dtype).ravel()
    assert_array_equal(in_lanes(lambda x, y: lanes.total(x), x)[::WIDTH], rows.sum(axis=1))
    assert_array_equal(in_lanes(lambda x, y: lanes.largest(x), x)[::WIDTH], rows.max(axis=1))


@each_precision
def test_sqrt(dtype):
    x = numbers(dtype)
    with np.errstate(invalid="ignore"):
        assert_array_equal(in_lanes(lambda x, y: lanes.sqrt(x), x), np.sqrt(x))


def test_conversions():
    x = numbers(np.float64)
    rounded = x.astype(np.float32)
    assert_array_equal(in_lanes(lambda x, y: lanes.single(x), x), rounded)
    assert_array_equal(in_lanes(lambda x, y: lanes.double(x) / 3, rounded), rounded / np.float64(3))
    assert_array_equal(in_lanes(lambda x, y: lanes.single(0.1), x), np.float32(0.1))
    assert_array_equal(in_lanes(lambda x, y: lanes.double(0.1), x), 0.1)


def test_exp_within_its_range_and_beyond():
    inside = np.linspace(-68.99, lanes.EXP_RANGE, 1000 * WIDTH, dtype=np.float32)
    beyond = np.resize(np.float32([-np.inf, -1e30, -69.01, 69.01, 1e30, np.inf]), WIDTH)
    x = np.append(inside, beyond)
    expected = np.where(x > -69, np.exp(np.minimum(x, 69), dtype=float), 0)
    assert_allclose(in_lanes(lambda x, y: lanes.exp(x), x), expected, rtol=1e-5)


def test_log_within_its_range_and_beyond():
    x = np.append(np.geomspace(1e-37, 1e38, 1000 * WIDTH - 2), [0, np.inf]).astype(np.float32)
    found = in_lanes(lambda x, y: lanes.log(x), x)
    assert_allclose(found[:-2], np.log(x[:-2], dtype=float), rtol=1e-7, atol=1e-5)
    assert_allclose(found[-2:], [-88, 88], atol=1)


@pytest.mark.parametrize(("degree", "error"), [(5, 2e-5), (12, 1e-10)])
def test_log_series(degree, error):
    f = np.linspace(0.5**0.5 - 1, 2**0.5 - 1, 100)
    series = np.polynomial.Polynomial(lanes.log_series(degree))
    assert_allclose(f * series(f), np.log1p(f), rtol=error)


@numba.njit
def copy_lanes(given, along, down):
    values = load(given, (1, 2, 3))
    store(along, (1, 5), values)
    store_down(down, (4, 1), values)


@each_precision
@pytest.mark.parametrize("given", [np.float32, np.float64, np.int64, np.int32, bool])
def test_loads_and_stores_touch_only_their_own_places(given, dtype):
    values = np.random.default_rng(0).integers(-2, 3, (2, 3, 19)).astype(given)
    found = np.full((3, 23), 9, dtype), np.full((21, 3), 9, dtype)
    along, down = (array.copy() for array in found)
    along[1, 5:21] = down[4:20, 1] = values[1, 2, 3:]
    copy_lanes(values, *found)
    assert_array_equal(found[0], along)
    assert_array_equal(found[1], down)


def test_flat_runs_across_the_rows_of_a_c_ordered_array():
    values, flat = np.arange(24.0).reshape(2, 4, 3), numba.njit(lambda x: lanes.flat(x))
    assert_array_equal(flat(values), values.ravel())
    assert np.shares_memory(flat(values), values)
    with pytest.raises(numba.TypingError):
        flat(values.T)


def test_padded():
    assert [lanes.padded(count) for count in (0, 1, 16, 17)] == [0, 16, 16, 32]


@each_precision
def test_aligned_zeros(dtype):
    for array, rows in [(lanes.aligned_zeros((rows, 3), dtype), rows) for rows in range(1, 20)]:
        assert_array_equal(array, np.zeros((rows, 3), dtype), strict=True)
        assert array.ctypes.data % 64 == 0 and array.flags.c_contiguous
