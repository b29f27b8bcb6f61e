"""A Ref shares its fields with compiled code, which indexes them as NumPy does."""

import copy
import gc
import pickle
from typing import NamedTuple

import numba
import numpy as np
import pytest
from numpy.testing import assert_array_equal

from active_env._compiled import Ref, compiled, compiled_methods, kernel


@compiled_methods
class Scaled(NamedTuple):
    factor: float
    values: np.ndarray

    def transformed(self, at):
        return self.factor * self.values[at]


@compiled_methods
class Shifted(NamedTuple):
    values: np.ndarray
    shift: int

    def transformed(self, at):
        return self.values[at] + self.shift


class Tree(NamedTuple):
    negate: bool
    inner: Scaled | Shifted
    out: np.ndarray


@kernel
def accumulate(tree, times):
    for at in range(len(tree.out)):
        tree.out[at] += (-times if tree.negate else times) * tree.inner.transformed(at)


X = np.arange(5.0)


@pytest.mark.parametrize(
    ("inner", "expected"),
    [
        (Scaled(0.5, X), X / 2),
        (Scaled(0.5, X.astype(np.float32)), X / 2),
        (Scaled(3, X[::-1]), 3 * X[::-1]),
        (Shifted(X, 2), X + 2),
    ],
)
def test_nested_fields_and_each_class_own_method(inner, expected):
    ref = Ref(Tree(True, inner, np.zeros(5)))
    accumulate(ref, 2)
    assert_array_equal(ref.fields.out, -2 * expected)


def test_bound_functions_keep_their_own_arrays_alive_and_see_changes():
    outs, values = np.zeros((2, 5)), X.copy()
    first = Ref(Tree(False, Scaled(1.0, values), outs[0])).bind(accumulate, 1)
    second = Ref(Tree(False, Scaled(1.0, X + 1), outs[1])).bind(accumulate, 1)
    gc.collect()
    _reuse_freed_memory = [np.full(5, np.nan) for _ in range(100)]
    first(1)
    values *= 10
    first(2)
    second(3)
    assert_array_equal(outs, [21 * X, 3 * (X + 1)])


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda ref: pickle.loads(pickle.dumps(ref))])
def test_a_copy_points_to_its_own_arrays(clone):
    ref = Ref(Tree(False, Scaled(1.0, X), np.ones(5)))
    other = clone(ref)
    accumulate(other, 1)
    assert_array_equal([ref.fields.out, other.fields.out], [np.ones(5), 1 + X])


def test_an_unknown_field_and_a_write_to_a_read_only_array_do_not_compile():
    out = np.zeros(5)
    out.setflags(write=False)
    with pytest.raises(numba.TypingError, match="setitem"):
        accumulate(Ref(Tree(False, Scaled(1.0, X), out)), 1)
    with pytest.raises(numba.TypingError, match="'out'"):
        accumulate(Ref(Scaled(1.0, X)), 1)


@compiled
def index_in_every_way(fields, row, column):
    values = fields.values
    values[row, column] = 2.75
    values[0, np.uint8(1)] += values[np.int32(row), 0]
    values[row][1] = values[0][column]
    values[2, 1:3] = 7
    values[3] = values[0]
    return values[row, column], values[:, column].sum(), values[row].sum(), values.shape


@pytest.mark.parametrize("dtype", [np.float32, np.int64])
@pytest.mark.parametrize(
    "layout", [np.ascontiguousarray, np.asfortranarray, lambda x: x.repeat(2, axis=1)[:, ::2]]
)
def test_unchecked_arrays_index_as_numpy_does(layout, dtype):
    ours, theirs = (Scaled(1.0, layout(np.arange(20, dtype=dtype).reshape(4, 5))) for _ in "12")
    assert index_in_every_way(Ref(ours), 1, 4) == index_in_every_way.py_func(theirs, 1, 4)
    assert_array_equal(ours.values, theirs.values)
