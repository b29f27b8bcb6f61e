"""Call compiled code by its address, so that the caller is compiled once for every kind of Ref.

The callee is a `kernel` that takes a Ref, three integers and a float, and returns a bool.
"""

from typing import Any

from numba.core import cgutils, types
from numba.extending import intrinsic

from active_env._compiled.ref import Ref

_ARGUMENTS = (types.int64, types.int64, types.int64, types.float64)


def addresses(function: Any, ref: Ref) -> tuple[int, int]:
    """The first two arguments of `call_at`. They hold in this process, while `ref` lives."""
    ref.bind(function, 0, 0, 0, 0.0)
    result = function.overloads[(ref._numba_type_, *_ARGUMENTS)]
    return result.library.get_pointer_to_function(result.fndesc.llvm_func_name), ref.address


def _call_at(context: Any, function: Any, ref: Any, a: Any, b: Any, c: Any, x: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        convention, kinds = context.call_conv, (types.voidptr, *_ARGUMENTS)
        kind = convention.get_function_type(types.boolean, kinds)
        callee = builder.inttoptr(arguments[0], kind.as_pointer())
        given = builder.inttoptr(arguments[1], cgutils.voidptr_t), *arguments[2:]
        status, answer = convention.call_function(builder, callee, types.boolean, kinds, given)
        with cgutils.if_unlikely(builder, status.is_error):
            convention.return_status_propagate(builder, status)
        return answer

    return types.boolean(types.int64, types.int64, *_ARGUMENTS), generate


call_at: Any = intrinsic(_call_at)
