"""Checked mode raises at each kind of bad index, and not at the last good one."""

import os
from typing import NamedTuple

import numpy as np
import pytest

from active_env._compiled import Ref, compiled, compiled_methods, inlined, kernel, outlined
from active_env._compiled.lanes import double, flat, load, store, store_down, total

pytestmark = pytest.mark.skipif(
    os.environ.get("ACTIVE_ENV_CHECK_INDICES") != "1", reason="run by `make test-checked`"
)


@compiled_methods
class Grid(NamedTuple):
    values: np.ndarray

    def first_in_row(self, row):
        return self.values[row, 0]


def read(grid, at):
    return grid.values[1, at]


def write(grid, at):
    grid.values[at, 1] = 1


def read_row(grid, at):
    return grid.values[at][0]


def write_row(grid, at):
    grid.values[at] = 1


def read_column(grid, at):
    return grid.values[:, at][0]


def read_after_ellipsis(grid, at):
    return grid.values[None, ..., at][0, 0]


def load_lanes(grid, at):
    return total(load(grid.values, (1, at)))


def load_lanes_of_row(grid, at):
    return total(load(grid.values, (at, 0)))


def load_across_rows(grid, at):
    return total(load(flat(grid.values), (at,)))


def store_lanes(grid, at):
    store(grid.values, (1, at), double(1.0))


def store_lanes_down(grid, at):
    store_down(grid.values, (at, 1), double(1.0))


def store_lanes_down_column(grid, at):
    store_down(grid.values, (1, at), double(1.0))


ROWS, COLUMNS = 20, 24
LAST_GOOD = {
    read: COLUMNS - 1,
    write: ROWS - 1,
    read_row: ROWS - 1,
    write_row: ROWS - 1,
    read_column: COLUMNS - 1,
    read_after_ellipsis: COLUMNS - 1,
    load_lanes: COLUMNS - 16,
    load_lanes_of_row: ROWS - 1,
    load_across_rows: ROWS * COLUMNS - 16,
    store_lanes: COLUMNS - 16,
    store_lanes_down: ROWS - 16,
    store_lanes_down_column: COLUMNS - 1,
}


@pytest.mark.parametrize("passed", [Ref, lambda grid: grid], ids=["ref", "plain"])
@pytest.mark.parametrize("access", LAST_GOOD)
def test_each_access(access, passed):
    grid, function = Grid(np.zeros((ROWS, COLUMNS))), compiled(access)
    for at in (-1, LAST_GOOD[access] + 1, 2**63 - 1):
        with pytest.raises(IndexError, match=f"{access.__name__}: axis . .* out of bounds"):
            function(passed(grid), at)
    assert not grid.values.any()
    for at in (0, LAST_GOOD[access]):
        function(passed(grid), at)


@pytest.mark.parametrize("access", [load_lanes, store_lanes, store_lanes_down])
def test_lanes_need_a_contiguous_array(access):
    with pytest.raises(IndexError, match="not contiguous"):
        kernel(access)(Grid(np.zeros((ROWS, 2 * COLUMNS))[:, ::2]), 0)


inner_read, outer_load = inlined(read), outlined(load_lanes)


@kernel
def nested(grid, column, start, row):
    return inner_read(grid, column) + outer_load(grid, start) + grid.first_in_row(row)


@pytest.mark.parametrize("bad", [-1, COLUMNS])
@pytest.mark.parametrize(("place", "name"), [(0, "read"), (1, "load_lanes"), (2, "first_in_row")])
def test_errors_pass_through_inner_functions_and_bind(place, name, bad):
    bound, indices = Ref(Grid(np.ones((ROWS, COLUMNS)))).bind(nested, 0, 0, 0), [0, 0, 0]
    indices[place] = bad
    with pytest.raises(IndexError, match=name):
        bound(*indices)
    assert bound(0, 0, 0) == 18


def test_an_array_of_indices_is_checked_too():
    with pytest.raises(IndexError):
        compiled(lambda x, indices: x[indices])(np.zeros(3), np.array([0, 3]))
