"""A problem: a prior, sources of readings, and what it costs to stop."""

import copy
import functools
import itertools
import numbers
from collections.abc import Iterable, Iterator
from typing import Any, Self, cast

import cloudpickle
import numpy as np
from numpy.typing import ArrayLike

from active_env import chance, checks
from active_env.arrays import Floats, Ints, Keys
from active_env.compiled import Ref
from active_env.fingerprint import digest_of, probes_of
from active_env.fisher import Fisher
from active_env.models import make_model
from active_env.models.sensors import SCIPY, Sensors
from active_env.prior import Prior
from active_env.source import Source

MAX_SOURCES = 5_000
MAX_BUDGET = 1_000_000


class Problem:
    """Estimate θ from readings of `sources`, at the least prices paid + c × posterior variance.

    Args:
        prior: a scipy.stats distribution; for a vector θ, a list of independent ones or a
            `stats.multivariate_normal`.
        sources: what can be read, in the order of the actions.
        c: the price of one unit of posterior variance at the end.
        beta: instead of `c`, the variance to reach with the fewest readings.
        budget: the most readings in an episode.
        weights: how much each part's variance counts. 0 makes a nuisance part.
        name: shown in tables.
    """

    model_names: tuple[str, ...] = ()  # of the candidates, in model selection

    def __init__(
        self,
        prior: Any,
        sources: Iterable[Source],
        *,
        c: float | None = None,
        beta: float | None = None,
        budget: int = 100,
        weights: ArrayLike | None = None,
        name: str = "Custom",
    ) -> None:
        self.name = name
        self._set_goal(c, beta, budget)
        self.prior = Prior(prior)
        self.weights = _checked_weights(weights, self.prior.size)
        self._set_sources(sources, probes_of(self.prior))

    def _set_sources(self, sources: Iterable[Source], probes: Floats) -> None:
        self.sources = _checked_sources(sources)
        self.source_names = tuple(s.name or f"source {k}" for k, s in enumerate(self.sources))
        if len(set(self.source_names)) < len(self.sources):
            twice = max(self.source_names, key=self.source_names.count)
            raise ValueError(f"two sources are named {twice!r}: give each its own name")
        self.stop = len(self.sources)
        self.once = np.array([source.once for source in self.sources])
        # One row; or, where prices depend on the last source read, K + 1 with the start first.
        self.price_table = np.array([[source.price for source in self.sources]])
        self.probes = probes
        self.models = tuple(
            make_model(
                source,
                f"source {index}" + (f" ({source.name!r})" if source.name else ""),
                self.prior.is_vector,
                self.probes,
            )
            for index, source in enumerate(self.sources)
        )

    def _set_goal(self, c: float | None, beta: float | None, budget: int) -> None:
        if (c is None) == (beta is None):
            raise ValueError(
                "give either c (the price of the final variance) or beta (the variance to reach)"
            )
        self.c = 0.0 if c is None else checks.positive("c", c)  # under beta, variance has no price
        self.beta = None if beta is None else checks.positive("beta", beta)
        self.budget = checks.whole("budget", budget, 1, MAX_BUDGET)

    def replace(
        self, *, c: float | None = None, beta: float | None = None, budget: int | None = None
    ) -> Self:
        """The same prior and sources with another `c` or `beta`, or another budget."""
        if c is None and beta is None:
            if budget is None:
                return self
            c, beta = self.c or None, self.beta
        changed = copy.copy(self)
        vars(changed).pop("fingerprint", None)
        changed._set_goal(c, beta, self.budget if budget is None else budget)
        return changed

    @property
    def failure_cost(self) -> float:
        """What an episode that misses `beta` costs in all."""
        return float(self.budget * self.price_table.max() + 1)

    def source_index(self, source: int | str) -> int:
        """The action that reads a source given by index or by name."""
        if isinstance(source, str):
            if source not in self.source_names:
                raise ValueError(checks.unknown("source", source, self.source_names))
            return self.source_names.index(source)
        return checks.whole("a source's index", source, 0, self.stop - 1)

    def taught(self, counts: Ints) -> Ints:
        """Readings by source, without the repeats of `once` sources, which teach nothing."""
        return np.where(self.once, np.minimum(counts, 1), counts)

    def draw_theta(self, episode_keys: Keys) -> Floats:
        """m×n: the truth of each episode."""
        parts = (np.full(len(episode_keys), part) for part in range(self.prior.size))
        levels = [chance.uniforms(episode_keys, chance.FOR_THETA, part) for part in parts]
        return self.prior.sample(np.array(levels))

    def draw_truth(self, episode_keys: Keys, parameters: Floats) -> Floats:
        """Each episode's θ. Fills in the `parameters` that its readings are drawn from."""
        theta, first = self.draw_theta(episode_keys), self.sensors.first_parameter
        for source, model in enumerate(self.models):
            parameters[first[source] : first[source + 1]] = model.checked_parameters(theta)
        return theta

    def checked_theta(self, theta: ArrayLike, count: int) -> Floats:
        """m×1 or m×count, from a user's one θ or one for each of `count` episodes."""
        size = self.prior.size
        try:
            values = np.array(theta, float)
        except (TypeError, ValueError):
            raise TypeError(f"theta must be numbers, not {theta!r}") from None
        shapes = [(size,), (1, size), (count, size), *([(), (count,)] if size == 1 else [])]
        if values.shape not in shapes:
            raise ValueError(
                f"theta must have shape ({size},), or ({count}, {size}) to give one for each "
                f"episode; not {values.shape}"
            )
        values = values.reshape(-1, size)
        possible = np.isfinite(values) & (values >= self.prior.lower) & (values <= self.prior.upper)
        if not possible.all():
            row, part = np.argwhere(~possible)[0]
            raise ValueError(
                f"theta = {values[row, part]} is outside the prior's support, "
                f"{self.prior.lower[part]} to {self.prior.upper[part]}"
            )
        return values.T.copy()

    def parameters(self, theta: Floats) -> Floats:
        """All sources' parameters, one after the other, for each column of θ."""
        return np.concatenate([model.checked_parameters(theta) for model in self.models])

    def check_reading(self, source: int, reading: object) -> float:
        model = self.models[source]
        if isinstance(reading, np.ndarray) and reading.size == 1:
            reading = reading.item()
        if not isinstance(reading, numbers.Real | np.bool_):
            raise TypeError(f"a reading of {model.label} must be a number, not {reading!r}")
        value = float(reading)
        if not abs(value) < 1e100 or not model.can_give(value):
            raise ValueError(f"{model.label} cannot give the reading {reading}")
        return value

    @functools.cached_property
    def central_box(self) -> Floats:
        """m×2: the prior's central 1−10⁻⁶, within which the likelihood's peak is sought."""
        return self.prior.central_box(1e-6)

    @functools.cached_property
    def sensors(self) -> Sensors:
        samples = [model.parameters(self.probes[:, :1]) for model in self.models]
        terms = [model.terms(sample) for model, sample in zip(self.models, samples, strict=True)]
        return Sensors(
            needs_scipy=any(model.code == SCIPY for model in self.models),
            family=np.array([model.code for model in self.models]),
            first_parameter=np.cumsum([0, *map(len, samples)]),
            first_term=np.cumsum([0, *map(len, terms)]),
            constant=np.array([model.constant for model in self.models]),
        )

    @functools.cached_property
    def compiled_sensors(self) -> Sensors:
        """`sensors`, as an argument for compiled code."""
        return cast(Sensors, Ref(self.sensors))

    @functools.cached_property
    def fisher(self) -> Fisher:
        return Fisher(self.prior, self.models, self.probes)

    @functools.cached_property
    def model_fingerprint(self) -> str:
        """Identifies the prior and the sources by their behaviour, whatever c, beta and budget."""
        return digest_of(self._behaviour())

    def _behaviour(self) -> Iterator[ArrayLike | str]:
        yield from self.probes
        yield from (self.weights, self.once, self.price_table)
        for model in self.models:
            parameters = model.parameters(self.probes)
            yield from (model.family.name, model.support, *parameters)
            if model.code == SCIPY:  # users' own families may share a name
                yield model.quantile(np.array([[0.01], [0.3], [0.6], [0.99]]), parameters[:, :4])

    @functools.cached_property
    def fingerprint(self) -> str:
        """Identifies the problem by its behaviour, for caches, logs and policies."""
        return digest_of([self.model_fingerprint, self.c, self.beta or 0, self.budget])

    def require_trained_on(self, fingerprint: str, description: str, remedy: str) -> None:
        """Refuse a learned agent that has this other problem's fingerprint and description."""
        if fingerprint != self.fingerprint:
            differs = ", whose prior or sources differ" if str(self) == description else ""
            raise ValueError(
                f"this policy was trained on {description} and does not fit {self}{differs}: "
                f"{remedy}"
            )

    def __copy__(self) -> Self:
        twin = object.__new__(type(self))
        vars(twin).update(vars(self))
        return twin

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        return self

    def __getstate__(self) -> bytes:
        """Plain pickle, as used by spawned workers, cannot hold the user's lambdas."""
        kept = {name: value for name, value in vars(self).items() if name != "fisher"}
        return bytes(cloudpickle.dumps(kept))

    def __setstate__(self, state: bytes) -> None:
        vars(self).update(cloudpickle.loads(state))

    def __repr__(self) -> str:
        return f"<Problem {self}>"

    def __str__(self) -> str:
        goal = f"c={self.c:g}" if self.beta is None else f"beta={self.beta:g}"
        return f"{self.name} ({goal}, budget={self.budget})"


def _checked_sources(sources: Iterable[Source]) -> tuple[Source, ...]:
    given = sources if isinstance(sources, Iterable) else [sources]
    listed = tuple(itertools.islice(given, MAX_SOURCES + 1))
    if not listed:
        raise ValueError("a problem needs at least one source")
    if len(listed) > MAX_SOURCES:
        raise ValueError(f"a problem may have {MAX_SOURCES:,} sources at most: merge similar ones")
    for index, source in enumerate(listed):
        if not isinstance(source, Source):
            raise TypeError(f"source {index} must be a Source or a LinearSource, not {source!r}")
    return listed


def _checked_weights(weights: ArrayLike | None, size: int) -> Floats:
    values = np.ones(size) if weights is None else np.array(weights, float, ndmin=1)
    if values.shape != (size,):
        raise ValueError(f"weights must have one value for each of θ's {size} parts: {values}")
    if not (np.isfinite(values).all() and values.min() >= 0 and values.any()):
        raise ValueError(f"weights must be finite, none negative and not all 0: {values}")
    return values
