"""The base of the objects that users declare, which never change once they are made."""

import functools
import io
from typing import Any, NoReturn, Self

import cloudpickle
import numpy as np
from scipy import stats


class Immutable:
    """After `__init__`, assignment raises and the arrays among the attributes are read-only."""

    _remedy = "make a new one"

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        initialise = cls.__init__

        @functools.wraps(initialise)
        def initialise_and_seal(self: Immutable, /, *arguments: Any, **options: Any) -> None:
            initialise(self, *arguments, **options)
            if type(self) is cls:
                self._seal()

        cls.__init__ = initialise_and_seal  # type: ignore[method-assign, assignment]

    def _seal(self) -> None:
        for value in vars(self).values():
            if isinstance(value, np.ndarray):
                value.flags.writeable = False
        vars(self)["_is_sealed"] = True

    def __setattr__(self, name: str, value: object) -> None:
        if "_is_sealed" in vars(self):
            self.__delattr__(name)
        vars(self)[name] = value

    def __delattr__(self, name: str) -> NoReturn:
        raise AttributeError(
            f"a {type(self).__name__} never changes, so {name} cannot be set: {self._remedy}"
        )

    def _with(self, **changes: Any) -> Self:
        """A copy with these attributes changed."""
        twin = object.__new__(type(self))
        vars(twin).update(vars(self), **changes)
        twin._seal()
        return twin

    def __copy__(self) -> Self:
        return self

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        """Plain pickle, as used by spawned workers, cannot hold the user's lambdas."""
        _Pickler(file := io.BytesIO()).dump(self)
        return cloudpickle.loads, (file.getvalue(),)

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._seal()


def reduce(value: Any) -> Any:
    """`value.__reduce_ex__`, mended for `stats.Normal`, which would come back standard."""
    reduced = value.__reduce_ex__(4)
    return (object.__new__, *reduced[1:]) if isinstance(value, stats.Normal) else reduced


class _Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    """Writes nested objects into one stream, so that what they share stays shared."""

    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, stats.Normal):
            return reduce(value)
        if not isinstance(value, Immutable):
            return super().reducer_override(value)
        # Cached values are left out: some hold addresses, and all can be found again.
        kind, cached = type(value), functools.cached_property
        kept = {k: v for k, v in vars(value).items() if type(getattr(kind, k, None)) is not cached}
        return object.__new__, (kind,), kept
