"""Expressions of numbered inputs: `Node` to build them, and `Graph` to keep them."""

import dataclasses
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

from active_env.arrays import Floats

INPUT, CONSTANT = "input", "constant"
Operation = Any  # a ufunc, `np.where`, INPUT or CONSTANT

# Functions that are spelled with others, so that those who read graphs need to know fewer.
_SPELLINGS: dict[Operation, Callable[..., Any]] = {
    np.positive: lambda x: x,
    np.conjugate: lambda x: x,
    np.negative: lambda x: -1 * x,
    np.reciprocal: lambda x: 1 / x,
    np.fabs: np.absolute,
    np.float_power: np.power,
    np.exp2: lambda x: np.exp(np.log(2) * x),
    np.log2: lambda x: np.log(x) / np.log(2),
    np.log10: lambda x: np.log(x) / np.log(10),
    np.deg2rad: lambda x: x * (np.pi / 180),
    np.radians: lambda x: x * (np.pi / 180),
    np.rad2deg: lambda x: x * (180 / np.pi),
    np.degrees: lambda x: x * (180 / np.pi),
    np.hypot: lambda x, y: np.sqrt(x * x + y * y),
    np.greater: lambda x, y: y < x,
    np.greater_equal: lambda x, y: y <= x,
    np.bitwise_and: np.minimum,
    np.bitwise_or: np.maximum,
    np.invert: lambda x: 1 - x,
    np.logical_and: lambda x, y: np.minimum(abs(x) > 0, abs(y) > 0),
    np.logical_or: lambda x, y: np.maximum(abs(x) > 0, abs(y) > 0),
    np.logical_not: lambda x: abs(x) <= 0,
}


class Node(NDArrayOperatorsMixin):
    """One number in an expression. Operators, ufuncs and `np.where` make further nodes."""

    __hash__ = object.__hash__

    def __init__(self, operation: Operation, *operands: "Node", value: float = 0) -> None:
        self.operation, self.operands, self.value = operation, operands, value

    def __array_ufunc__(self, ufunc: Any, method: Any, *operands: Any, **options: Any) -> Any:
        is_plain = method == "__call__" and ufunc.nout == 1 and ufunc.signature is None
        return apply(ufunc, *operands) if is_plain else NotImplemented

    def __array_function__(self, function: Any, types: Any, operands: Any, options: Any) -> Any:
        return apply(np.where, *operands) if function is np.where else NotImplemented

    def __bool__(self) -> bool:
        raise TypeError("a function that branches on θ cannot be traced")


def inputs(count: int) -> list[Any]:
    return [Node(INPUT, value=index) for index in range(count)]


def as_node(value: Any) -> Node:
    return value if isinstance(value, Node) else Node(CONSTANT, value=float(value))


def apply(operation: Operation, *given: Any) -> Node:
    """The node for a function of nodes and numbers, with constants folded."""
    operands = [as_node(operand) for operand in given]
    numbers = [node.value if node.operation is CONSTANT else None for node in operands]
    if operation in _SPELLINGS:
        return as_node(_SPELLINGS[operation](*operands))
    if None not in numbers:
        with np.errstate(all="ignore"):
            return as_node(operation(*numbers))
    if operation is np.where and numbers[0] is not None:
        return operands[1 if numbers[0] else 2]
    if operation in (np.add, np.multiply):
        if (neutral := operation.identity) in numbers:
            return operands[1 - numbers.index(neutral)]
        if operation is np.multiply and 0 in numbers:
            return as_node(0)
        if operation is np.multiply and operands[0] is operands[1]:
            return Node(np.square, operands[0])
    if (operation, numbers[-1]) in ((np.subtract, 0), (np.divide, 1), (np.power, 1)):
        return operands[0]
    if operation is np.power and numbers[1] in (2, 0.5):
        return Node(np.square if numbers[1] == 2 else np.sqrt, operands[0])
    return Node(operation, *operands)


class Step(NamedTuple):
    operation: Operation
    operands: tuple[int, ...]  # earlier steps
    value: float  # of a CONSTANT, or the number of an INPUT


def flatten(outputs: Iterable[Node]) -> tuple[list[Step], list[int]]:
    """The distinct steps that compute these nodes, in order, and the step of each node."""
    steps: dict[Step, int] = {}
    places: dict[Node, int] = {}
    pending = list(outputs := list(outputs))[::-1]
    while pending:
        node = pending[-1]
        if missing := [operand for operand in node.operands if operand not in places]:
            pending += missing[::-1]
            continue
        step = Step(node.operation, tuple(places[each] for each in node.operands), node.value)
        places[pending.pop()] = steps.setdefault(step, len(steps))
    return list(steps), [places[node] for node in outputs]


@dataclasses.dataclass(frozen=True)
class Graph:
    """A function of `size` inputs, whose value is that of its last step. Conditions are 0 or 1."""

    steps: tuple[Step, ...]
    size: int

    @classmethod
    def of(cls, output: Any, size: int) -> Self:
        return cls(tuple(flatten([as_node(output)])[0]), size)

    @property
    def parts(self) -> tuple[int, ...]:
        """The inputs that it uses."""
        return tuple(sorted(int(step.value) for step in self.steps if step.operation == INPUT))

    def fold(
        self, inputs: Sequence[Any], constant: Callable[[float], Any], call: Callable[..., Any]
    ) -> Any:
        """Run the steps on values of any kind, with `call(operation, *operands)`."""
        values: list[Any] = []
        with np.errstate(all="ignore"):
            for operation, operands, value in self.steps:
                if operands:
                    values.append(call(operation, *(values[place] for place in operands)))
                else:
                    values.append(inputs[int(value)] if operation == INPUT else constant(value))
        return values[-1]

    def __call__(self, inputs: Floats | Sequence[Floats]) -> Floats:
        """The values at `inputs`: an array with the inputs on its first axis, or one for each."""
        value = self.fold(list(inputs), float, lambda f, *x: np.asarray(f(*x), float))
        return np.array(np.broadcast_to(value, np.broadcast_shapes(*map(np.shape, inputs))), float)

    def node(self, given: Sequence[Any] | None = None) -> Any:
        """The function of these nodes or numbers, or else of its own inputs, to build upon."""
        return as_node(self.fold(inputs(self.size) if given is None else given, as_node, apply))

    def linear(self) -> tuple[Floats, float] | None:
        """The coefficients and the intercept, if every step is linear in the inputs."""

        def call(operation: Operation, *forms: Any) -> Any:
            if len(forms) != 2 or forms[0] is None or forms[1] is None:
                return None
            left, right = forms
            if operation in (np.add, np.subtract):
                return operation(left, right)
            if operation in (np.multiply, np.divide) and not right[:-1].any():
                return operation(left, right[-1])
            return left[-1] * right if operation is np.multiply and not left[:-1].any() else None

        *units, one = np.eye(self.size + 1)
        form = self.fold(units, lambda value: value * one, call)
        return None if form is None else (form[:-1], float(form[-1]))
