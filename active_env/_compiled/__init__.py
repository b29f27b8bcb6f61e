"""The package's use of Numba: cached compilation, cheap arguments and explicit SIMD."""

from active_env._compiled.decorators import compiled, inlined, kernel, outlined
from active_env._compiled.ref import Ref, compiled_methods

__all__ = ["Ref", "compiled", "compiled_methods", "inlined", "kernel", "outlined"]
