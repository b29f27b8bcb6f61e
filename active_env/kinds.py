"""Finds the implementations of an interface, so that a new one is a new file and no new branch."""

import functools
import importlib
import pkgutil
from collections.abc import Callable
from typing import Any, TypeVar

Kind = TypeVar("Kind")


@functools.cache
def _import_folder(module: str) -> None:
    package = importlib.import_module(module.rpartition(".")[0])
    for found in pkgutil.iter_modules(package.__path__) if module.endswith(".base") else ():
        importlib.import_module(f"{package.__name__}.{found.name}")


def kinds(interface: Callable[..., Kind], having: str = "fits") -> list[type[Kind]]:
    """The interface and its subclasses that define `having`, the highest `preference` first.

    If the interface is in a file `base.py`, the other files of its folder are imported first.
    """
    _import_folder(interface.__module__)
    found: list[Any] = [interface]
    for kind in found:
        found += kind.__subclasses__()
    own = [kind for kind in reversed(found) if having in vars(kind)]
    return sorted(own, key=lambda kind: -getattr(kind, "preference", 0))


def choose(interface: Callable[..., Kind], *arguments: Any) -> type[Kind]:
    """The first of those kinds whose `fits(*arguments)` is true."""
    return next(kind for kind in kinds(interface) if kind.fits(*arguments))  # type: ignore[attr-defined]
