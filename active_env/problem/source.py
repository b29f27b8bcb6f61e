"""What a user writes to declare a source of readings."""

import functools
import numbers
from collections.abc import Callable
from types import MappingProxyType
from typing import Any, Never, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import stats

from active_env import checks
from active_env.arrays import Floats
from active_env.problem.immutable import Immutable
from active_env.problem.snapshot import snapshot


class Source(Immutable):
    """Readings from a scipy.stats family whose arguments are numbers or functions of θ.

    >>> pool = Source(stats.bernoulli, p=lambda theta: 1 - (1 - theta) ** 8, name="pool", price=2)

    The functions get arrays of θ, with a vector's parts on the first axis. A source with
    `once=True` can be read once an episode. It keeps its own copy of the functions and of the
    values that they capture.
    """

    def __init__(
        self,
        family: Any,
        /,
        *unnamed: Never,
        name: str | None = None,
        price: float = 1.0,
        once: bool = False,
        **arguments: float | Callable[[Any], ArrayLike],
    ) -> None:
        if unnamed or not isinstance(family, stats.rv_continuous | stats.rv_discrete):
            raise TypeError(
                "a Source takes a scipy.stats family and then its arguments by name, as in "
                f"Source(stats.norm, loc=lambda theta: theta, scale=0.5); not {unnamed or family!r}"
            )
        if not isinstance(name, str | None):
            raise TypeError(f"a source's name must be text, not {name!r}")
        if once not in (True, False):
            raise TypeError(f"once must be True or False, not {once!r}")
        self.name = name
        self.price = checks.positive(f"the price of {name or 'a source'}", price)
        self.once = bool(once)
        vars(self).update(_copied(family, arguments, final=False))

    family: Any
    arguments: MappingProxyType[str, Any]
    digest: str  # of the family's and the functions' code, and of all that they capture
    _is_complete: bool

    def bound(self) -> Self:
        """The source with today's values of the names that had none when it was made."""
        if self._is_complete:
            return self
        return self._with(**_copied(self.family, dict(self.arguments), final=True))

    def complete_arguments(self) -> dict[str, Any]:
        """Every argument of the family in scipy's order, with the defaults filled in."""
        shapes = (self.family.shapes or "").replace(",", " ").split()
        defaults = {"loc": 0.0, "scale": 1.0}
        if isinstance(self.family, stats.rv_discrete):
            del defaults["scale"]
        names = [*shapes, *defaults]
        for name, value in self.arguments.items():
            if name not in names:
                known = [*names, "price", "name", "once"]
                raise ValueError(checks.unknown(f"{self.family.name} argument", name, known))
            if not callable(value) and not isinstance(value, numbers.Real):
                raise ValueError(f"{name} must be a number or a function of θ, not {value!r}")
        if missing := [name for name in shapes if name not in self.arguments]:
            raise ValueError(f"{self.family.name} needs the argument {missing[0]}")
        return {name: (defaults | self.arguments)[name] for name in names}

    def __repr__(self) -> str:
        return f"Source({self.family.name}, name={self.name!r}, price={self.price:g})"


def _copied(family: Any, arguments: dict[str, Any], final: bool) -> dict[str, Any]:
    own_family, *copies = (snapshot(value, final) for value in (family, *arguments.values()))
    return {
        "family": own_family.value,
        "arguments": MappingProxyType({n: c.value for n, c in zip(arguments, copies, strict=True)}),
        "digest": repr([own_family.digest, *arguments, *(copy.digest for copy in copies)]),
        "_is_complete": final or all(copy.is_complete for copy in (own_family, *copies)),
    }


class LinearSource(Source):
    """A reading `coefficients · θ + N(0, sd²)`. Under a normal prior the posterior is exact."""

    def __init__(
        self,
        coefficients: ArrayLike,
        sd: float,
        *,
        name: str | None = None,
        price: float = 1.0,
        once: bool = False,
    ) -> None:
        self.coefficients = np.array(coefficients, float, ndmin=1)
        if self.coefficients.ndim != 1 or not np.isfinite(self.coefficients).all():
            raise ValueError(f"coefficients must be a list of finite numbers, not {coefficients!r}")
        self.sd = checks.positive("sd", sd)
        mean = functools.partial(_linear_mean, self.coefficients)
        super().__init__(stats.norm, name=name, price=price, once=once, loc=mean, scale=self.sd)


def _linear_mean(coefficients: Floats, theta: Floats) -> Floats:
    theta = np.atleast_2d(theta)
    if len(theta) != len(coefficients):
        raise ValueError(f"{len(coefficients)} coefficients for a θ of {len(theta)} parts")
    return np.asarray(coefficients @ theta)
