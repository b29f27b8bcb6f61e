"""Hand a NamedTuple of arrays to compiled code as one pointer.

Numba unpacks every array of every argument at each call, which costs more than an env's step.
A `Ref` unpacks them once. Compiled code reads its fields, nested NamedTuples included, and calls
its methods, so such code is annotated with the NamedTuple's own class. It must not use
negative indices on those arrays, and runs no loop in SIMD unless it is written with `lanes`.
The cache names the NamedTuples' classes, so they must be defined inside this package.
"""

import functools
import hashlib
from collections.abc import Callable, Hashable
from typing import Any, TypeVar

import numba
import numpy as np
from llvmlite import ir
from numba.core import cgutils, types
from numba.core.typing.templates import AttributeTemplate
from numba.extending import (
    NativeValue,
    infer_getattr,
    intrinsic,
    lower_getattr_generic,
    models,
    overload_method,
    register_model,
    unbox,
)

from active_env._compiled.decorators import INLINE, kernel
from active_env._compiled.unchecked import UncheckedArray

Class = TypeVar("Class", bound=type)
_ORDER_AND_WRITEABLE = 0x403  # among an array's flags
_METHODS: set[str] = set()
_KNOWN: dict[Hashable, tuple["RefType", dict[Any, Any], int]] = {}


class RefType(types.Type):  # type: ignore[misc]
    def __init__(self, target: Any) -> None:
        self.target = target
        super().__init__(f"Ref[{target}]")

    @property
    def mangling_args(self) -> tuple[str, tuple[()]]:
        # The full name runs to kilobytes, and would be part of every symbol.
        return f"Ref{hashlib.sha256(self.name.encode()).hexdigest()[:16]}", ()


register_model(RefType)(models.OpaqueModel)


class Ref:
    """A pointer to `fields`, whose arrays it keeps alive and shares with compiled code."""

    def __init__(self, fields: tuple[Any, ...]) -> None:
        self.fields = fields
        # Numba takes milliseconds to work out and to hash such a type, so each is met only once.
        if (kind := _kind(fields)) not in _KNOWN:
            target = numba.typeof(fields)
            entries = {_write: _entry(_write, target, types.intp)}
            _KNOWN[kind] = RefType(target), entries, _words(fields)
        self._numba_type_, self._entries, words = _KNOWN[kind]
        self._memory = np.zeros(words, np.int64)
        self.address = self._memory.ctypes.data
        self._entries[_write](fields, self.address)

    def __reduce__(self) -> tuple[Any, ...]:
        return Ref, (self.fields,)

    def bind(self, function: Any, *samples: Any) -> Callable[..., Any]:
        """`function` with this as its first argument, and without Numba's dispatch on types.

        The other arguments must always have the types of `samples`: nothing checks them.
        """
        if function not in self._entries:
            self._entries[function] = _entry(
                function, self._numba_type_, *map(numba.typeof, samples)
            )
        return functools.partial(self._entries[function], self)


def _entry(function: Any, *signature: Any) -> Any:
    function.compile(signature)
    return function.get_overload(signature)


def _kind(value: Any) -> Any:
    """All that decides a value's Numba type."""
    if isinstance(value, np.ndarray):
        return value.dtype, value.ndim, value.flags.num & _ORDER_AND_WRITEABLE
    return (type(value), *map(_kind, value)) if isinstance(value, tuple) else type(value)


def _words(value: Any) -> int:
    """An upper bound on the machine words that Numba needs to hold a value."""
    if isinstance(value, tuple):
        return sum(map(_words, value))
    return 5 + 2 * value.ndim if isinstance(value, np.ndarray) else 1


def _store(typing_context: Any, fields: Any, address: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        value = arguments[0]
        builder.store(value, builder.inttoptr(arguments[1], value.type.as_pointer()))
        return context.get_dummy_value()

    return types.none(fields, address), generate


_store_at = intrinsic(_store)


@kernel
def _write(fields: tuple[Any, ...], address: int) -> None:
    _store_at(fields, address)


def _unbox(ref_type: RefType, value: Any, c: Any) -> Any:
    address = c.pyapi.object_getattr_string(value, "address")
    pointer = c.pyapi.long_as_voidptr(address)
    c.pyapi.decref(address)
    return NativeValue(pointer)


unbox(RefType)(_unbox)


class _Fields(AttributeTemplate):  # type: ignore[misc]
    key = RefType

    def generic_resolve(self, ref: RefType, name: str) -> Any:
        if name not in ref.target.fields:
            return None
        field = ref.target[ref.target.fields.index(name)]
        if isinstance(field, types.BaseNamedTuple):
            return RefType(field)
        return UncheckedArray(field) if isinstance(field, types.Array) else field


infer_getattr(_Fields)


def _load_constant(builder: Any, pointer: Any, kind: Any) -> Any:
    """Load member by member, each marked as unchanging, so that LLVM lifts it out of loops."""
    if not isinstance(kind, ir.Aggregate):
        value = builder.load(pointer)
        value.set_metadata("invariant.load", builder.module.add_metadata([]))
        return value
    value = ir.Constant(kind, ir.Undefined)
    for index, member in enumerate(kind.elements):
        place = cgutils.gep_inbounds(builder, pointer, 0, index)
        value = builder.insert_value(value, _load_constant(builder, place, member), index)
    return value


def _get_field(context: Any, builder: Any, ref: RefType, pointer: Any, name: str) -> Any:
    # Loops over a row's few parts or sources run faster when LLVM neither unrolls nor vectorises.
    builder.function.attributes.add("optsize")
    index = ref.target.fields.index(name)
    layout = context.get_value_type(ref.target)
    place = cgutils.gep_inbounds(builder, builder.bitcast(pointer, layout.as_pointer()), 0, index)
    if isinstance(ref.target[index], types.BaseNamedTuple):
        return builder.bitcast(place, cgutils.voidptr_t)
    return _load_constant(builder, place, layout.elements[index])


lower_getattr_generic(RefType)(_get_field)


def _register_method(name: str, method: Callable[..., Any]) -> None:
    @functools.wraps(method)  # Numba reads the arguments' names from this function
    def find(ref: RefType, *arguments: Any) -> Any:
        return getattr(ref.target.instance_class, name, None)

    overload_method(RefType, name, strict=False, jit_options=INLINE)(find)


def compiled_methods(fields: Class) -> Class:
    """Let compiled code call the public methods of a NamedTuple that it holds by `Ref`.

    Methods of one name must take the same arguments in every class.
    """
    for name, member in vars(fields).items():
        if callable(member) and not name.startswith("_") and name not in _METHODS:
            _METHODS.add(name)
            _register_method(name, member)
    return fields
