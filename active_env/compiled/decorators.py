"""Numba's decorators, with a cache that is never stale and never in the install's folder."""

import contextlib
import functools
import hashlib
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import platformdirs

Function = TypeVar("Function", bound=Callable[..., Any])

CHECKED = os.environ.get("ACTIVE_ENV_CHECK_INDICES") == "1"
# No flag assumes finite values: NaN marks a reading that taught nothing.
ARITHMETIC = {
    "error_model": "numpy",
    "fastmath": {"contract", "nsz", "arcp"},
    "boundscheck": CHECKED,
}
# Code that allocates nothing needs no reference counts, which cost more than a step's own work.
BARE = {**ARITHMETIC, "_nrt": False}
INNER = {**BARE, "no_cpython_wrapper": True, "no_cfunc_wrapper": True}
INLINE = {**INNER, "forceinline": not CHECKED}  # inlined checks take long to compile


@functools.cache
def _cache_folder() -> Path | None:
    """A folder named after all compiled sources, or None where it cannot be written.

    Numba itself only notices changes to the file of the function that it caches.
    """
    package = Path(__file__).parents[1]
    digest = hashlib.sha256(f"{numba.__version__} {CHECKED}".encode())
    for path in sorted(package.rglob("*.py")):
        source = path.read_bytes()
        if path.parent.name == "compiled" or b"active_env.compiled" in source:
            digest.update(source)
    root = Path(numba.config.CACHE_DIR or platformdirs.user_cache_path("active-env"))
    folder = root / "compiled" / digest.hexdigest()[:16]
    with contextlib.suppress(OSError):
        folder.mkdir(parents=True, exist_ok=True)
    return folder if os.access(folder, os.W_OK) else None


def _cached(function: Function, options: dict[str, Any]) -> Function:
    folder, users_folder = _cache_folder(), numba.config.CACHE_DIR
    numba.config.CACHE_DIR = str(folder)  # read once, while decorating
    try:
        decorate = numba.njit(cache=folder is not None, no_cfunc_wrapper=True, **options)
        return cast(Function, decorate(function))
    finally:
        numba.config.CACHE_DIR = users_folder


def compiled(function: Function) -> Function:
    """Compile a function that Python calls and that may allocate arrays."""
    return _cached(function, ARITHMETIC)


def kernel(function: Function) -> Function:
    """Compile a function that Python calls and that allocates nothing."""
    return _cached(function, BARE)


def inlined(function: Function) -> Function:
    """Compile a small function that only compiled code calls and that allocates nothing."""
    return cast(Function, numba.njit(**INLINE)(function))


def outlined(function: Function) -> Function:
    """Like `inlined`, for larger code. It is forced inline only if its first caller is."""
    return cast(Function, numba.njit(**INNER)(function))
