"""The checks that `ACTIVE_ENV_CHECK_INDICES=1` adds to every index in compiled code."""

import operator
from typing import Any

from numba.core import cgutils, types
from numba.extending import lower_builtin
from numba.np import arrayobj

from active_env._compiled.decorators import CHECKED


def index_parts(builder: Any, signature: Any, arguments: Any) -> list[tuple[Any, Any]]:
    """The value and the type of each part of `index`, the second argument."""
    kind = signature.args[1]
    if isinstance(kind, types.BaseTuple):
        return list(zip(cgutils.unpack_tuple(builder, arguments[1]), kind, strict=True))
    return [(arguments[1], kind)]


def check_index(
    context: Any, builder: Any, signature: Any, arguments: Any, count: int = 1, along: int = -1
) -> None:
    """In checked mode, raise IndexError unless `array[index]`, the first two arguments, exists.

    So must `count` items from there along the axis `along`, laid out as in a C-ordered array.
    Negative indices are refused. Slices are cut to fit, as in NumPy.
    """
    if not (CHECKED and context.enable_boundscheck):  # Numba's own functions may index from the end
        return
    array_type = signature.args[0]
    array = context.make_array(array_type)(context, builder, arguments[0])
    shape, along = cgutils.unpack_tuple(builder, array.shape), along % max(array_type.ndim, 1)

    def refuse(condition: Any, axis: int, cause: str) -> None:
        with cgutils.if_unlikely(builder, condition):
            function = builder.module.name.partition("$")[0]  # Numba appends a serial number
            message = f"{function}: axis {axis} of {array_type} {cause}"
            context.call_conv.return_user_exc(builder, IndexError, (message,))

    parts = [part for part in index_parts(builder, signature, arguments) if part[1] != types.none]
    skipped = 0
    for axis, (value, kind) in enumerate(parts):
        if kind == types.ellipsis:
            skipped = array_type.ndim - len(parts)
        elif isinstance(kind, types.Integer):
            axis += skipped
            index = context.cast(builder, value, kind, types.intp)
            outside = builder.icmp_unsigned(">=", index, shape[axis])  # or negative
            if count > 1 and axis == along:
                room = builder.sub(shape[axis], index)
                outside = builder.or_(outside, builder.icmp_signed("<", room, room.type(count)))
            refuse(outside, axis, "is indexed out of bounds")
    if count > 1:
        stride = array.itemsize
        for length in shape[along + 1 :]:
            stride = builder.mul(stride, length)
        strided = builder.icmp_signed("!=", builder.extract_value(array.strides, along), stride)
        refuse(strided, along, "is not contiguous")


def _check_before(generate: Any, *signature: Any) -> None:
    def checked(*arguments: Any) -> Any:
        check_index(*arguments)
        return generate(*arguments)

    lower_builtin(*signature)(checked)


if CHECKED:  # Numba's own checks let a negative index wrap around
    _check_before(arrayobj.getitem_arraynd_intp, operator.getitem, types.Array, types.Integer)
    _check_before(arrayobj.getitem_array_tuple, operator.getitem, types.Array, types.BaseTuple)
    for _index in (types.Integer, types.BaseTuple):
        _check_before(arrayobj.setitem_array, operator.setitem, types.Array, _index, types.Any)
