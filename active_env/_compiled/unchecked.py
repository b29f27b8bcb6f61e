"""Arrays whose indices are never negative, so that compiled code need not wrap them around."""

import operator
from typing import Any

from numba.core import cgutils, types
from numba.extending import lower_builtin, models, register_model
from numba.np import arrayobj

from active_env._compiled.checked import check_index, index_parts


class UncheckedArray(types.Array):  # type: ignore[misc]
    def __init__(self, plain: Any) -> None:
        name = f"Unchecked[{plain}]"
        super().__init__(plain.dtype, plain.ndim, plain.layout, not plain.mutable, name=name)


register_model(UncheckedArray)(models.ArrayModel)


def item_pointer(
    context: Any, builder: Any, signature: Any, arguments: Any, count: int = 1, along: int = -1
) -> Any:
    """The address of `array[index]`, the first two arguments; None unless that is one number.

    The caller may touch `count` items from there along the axis `along`.
    """
    array_type, parts = signature.args[0], index_parts(builder, signature, arguments)
    if len(parts) != array_type.ndim or not all(isinstance(k, types.Integer) for _, k in parts):
        return None
    check_index(context, builder, signature, arguments, count, along)
    indices = [context.cast(builder, value, kind, types.intp) for value, kind in parts]
    array = context.make_array(array_type)(context, builder, arguments[0])
    return cgutils.get_item_pointer(context, builder, array_type, array, indices)


def _as_plain(operation: Any, context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    plain = signature.replace(args=(signature.args[0].copy(), *signature.args[1:]))
    return context.get_function(operation, plain)(builder, arguments)


def _get(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    pointer = item_pointer(context, builder, signature, arguments)
    if pointer is None:
        return _as_plain(operator.getitem, context, builder, signature, arguments)
    return arrayobj.load_item(context, builder, signature.args[0], pointer)


def _set(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    pointer = item_pointer(context, builder, signature, arguments)
    if pointer is None:
        return _as_plain(operator.setitem, context, builder, signature, arguments)
    value = context.cast(builder, arguments[2], signature.args[2], signature.args[0].dtype)
    arrayobj.store_item(context, builder, signature.args[0], value, pointer)
    return context.get_dummy_value()


for _index in (types.Integer, types.BaseTuple):
    lower_builtin(operator.getitem, UncheckedArray, _index)(_get)
    lower_builtin(operator.setitem, UncheckedArray, _index, types.Any)(_set)
