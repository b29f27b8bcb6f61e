"""The problem of choosing among models of a field, with a sensor that pays to move."""

import functools
import operator
from collections.abc import Iterable, Iterator, Sequence
from typing import NoReturn

import numpy as np
from numpy.typing import ArrayLike
from scipy import stats

from active_env import chance
from active_env.arrays import Floats, Ints, Keys
from active_env.prior import Prior
from active_env.problem import Problem
from active_env.selection import locations as places
from active_env.selection.candidates import Candidate
from active_env.selection.curves import Curves, GaussianCurves, NonlinearCurves
from active_env.selection.world import Priors, World, new_priors
from active_env.source import Source

MAX_LOCATIONS = 1_000
MAX_MODELS = 16
MAX_SIGNAL_TO_NOISE = 1e12
# A curve that is given outright belongs to the model that a million readings a location would pick.
_SHARPNESS = 1e-3


class FieldPrior(Prior):
    """The moments of θ, the field's value at each location, over all candidates."""

    is_normal = False

    def __init__(self, curves: Sequence[Curves], model_prior: Floats) -> None:
        means = np.array([one.mean for one in curves])
        self.is_vector, self.size, self.mean = True, means.shape[1], model_prior @ means
        pairs = zip(np.sqrt(model_prior), curves, strict=True)
        self.root = np.vstack([w * np.vstack([one.root, one.mean - self.mean]) for w, one in pairs])
        self.covariance = self.root.T @ self.root
        self.sd = self.spread = np.sqrt(np.diag(self.covariance))
        self.lower, self.upper = np.full(self.size, -1e100), np.full(self.size, 1e100)

    def log_density(self, theta: Floats) -> Floats:
        """Any field may be given as the truth."""
        return np.zeros(theta.shape[1])

    def quantiles(self, levels: Floats) -> NoReturn:
        raise ValueError("a field's prior mixes its models: use state.quantile before any reading")


class ModelSelection(Problem):
    """Tell which of `models` explains a field, at the least prices paid + c × chance of error.

    θ is the field's value at each location. C is the posterior probability that the likeliest
    model is the wrong one.

    Args:
        models: two or more of `LinearModel`, `GaussianProcess` and `NonlinearModel`.
        locations: where the sensor can read, in the order of the actions: numbers or pairs.
        noise: the SD of a reading: one for all locations, or one each.
        c: the price of choosing the wrong model.
        beta: instead of `c`, the chance of error to reach with the fewest readings.
        budget: the most readings in an episode.
        model_prior: each model's prior probability; by default equal.
        price: of a reading, before travel: one for all locations, or one each.
        travel: a reading also costs this × the squared distance from the last one.
        start: where the sensor is at first; by default, at the first location.
        once: whether each location can be read only once. List one twice to read it twice.
        outliers: the share of wild readings.
        outlier_sd: the SD of a wild reading; by default 10 × `noise`.
        drift: the share of the field's prior variance that is renewed after each reading.
        location_names: for `Experiment.tell` and logs; by default, the coordinates.
        name: shown in tables.
    """

    prior: FieldPrior

    def __init__(
        self,
        models: Iterable[Candidate],
        locations: ArrayLike,
        *,
        noise: ArrayLike,
        c: float | None = None,
        beta: float | None = None,
        budget: int = 100,
        model_prior: ArrayLike | None = None,
        price: ArrayLike = 1.0,
        travel: float = 0.0,
        start: ArrayLike | None = None,
        once: bool = False,
        outliers: float = 0.0,
        outlier_sd: ArrayLike | None = None,
        drift: float = 0.0,
        location_names: Iterable[str] | None = None,
        name: str = "Custom",
    ) -> None:
        self._set_goal(c, beta, budget, name)
        self.locations = places.checked_points(locations, MAX_LOCATIONS)  # K×d
        count = len(self.locations)
        self.noise = places.checked_noise(noise, count)
        wild = 10 * self.noise if outlier_sd is None else outlier_sd
        self.outlier_sd = places.checked_noise(wild, count, "outlier_sd")
        if (self.outlier_sd <= self.noise).any():
            raise ValueError("outlier_sd must be above noise: it is the SD of a wild reading")
        self.outliers = checked_amount("outliers", outliers, 0.5)
        self.drift = checked_amount("drift", drift, 1)
        self.travel = checked_amount("travel", travel)
        self._set_models(models, model_prior)
        self.prior, self.weights = FieldPrior(self.curves, self.model_prior), np.ones(count)
        names = list(
            places.default_names(self.locations) if location_names is None else location_names
        )
        if len(names) != count:
            raise ValueError(f"{len(names)} location_names for {count} locations: give one each")
        prices = places.one_each("price", price, count, "locations")
        self._set_sources(
            [
                Source(
                    stats.norm,
                    loc=operator.itemgetter(k),
                    scale=self.noise[k],
                    name=names[k],
                    price=prices[k],
                    once=once,
                )
                for k in range(count)
            ],
            probes=self.draw_theta(chance.episode_keys(np.zeros(8, np.uint64), np.arange(8))),
        )
        self.start = self.locations[0]
        if start is not None:
            self.start = places.one_each("start", start, len(self.start), "coordinates")
        # From the start, then from each location.
        origins = np.vstack([self.start, self.locations])
        self.squared_distances = places.squared_distances(origins, self.locations)
        if self.travel:
            self.price_table = prices + self.travel * self.squared_distances

    def _set_models(self, models: Iterable[Candidate], model_prior: ArrayLike | None) -> None:
        self.candidates = tuple(models) if isinstance(models, Iterable) else (models,)
        count = len(self.candidates)
        for index, model in enumerate(self.candidates):
            if not isinstance(model, Candidate):
                raise TypeError(
                    f"model {index} must be a LinearModel, a GaussianProcess or a NonlinearModel, "
                    f"not {model!r}"
                )
        if not 2 <= count <= MAX_MODELS:
            raise ValueError(
                f"model selection needs from 2 to {MAX_MODELS} models, not {count}; "
                "to estimate the parameters of one, use Problem"
            )
        self.model_names = tuple(m.name or f"model {i}" for i, m in enumerate(self.candidates))
        if len(set(self.model_names)) < count:
            twice = max(self.model_names, key=self.model_names.count)
            raise ValueError(f"two models are named {twice!r}: give each its own name")
        self.curves = tuple(
            model.place(self.locations, f"the model {name!r}")
            for name, model in zip(self.model_names, self.candidates, strict=True)
        )
        for name, curves in zip(self.model_names, self.curves, strict=True):
            if self.drift and isinstance(curves, NonlinearCurves):
                raise ValueError(
                    f"the nonlinear model {name!r} cannot drift: use drift=0, or only "
                    "LinearModel and GaussianProcess"
                )
            is_wide = (np.abs(curves.root) > MAX_SIGNAL_TO_NOISE * self.noise).any()
            if is_wide and isinstance(curves, GaussianCurves):
                raise ValueError(
                    f"the prior of the model {name!r} is over {MAX_SIGNAL_TO_NOISE:g} times as "
                    "wide as the noise, which rounding would swamp: narrow it"
                )
        given = 1 / count if model_prior is None else model_prior
        chances = places.one_each("model_prior", given, count, "models")
        if chances.min() <= 0 or abs(chances.sum() - 1) > 1e-6:
            raise ValueError(f"model_prior must be positive and add up to 1, not {chances}")
        self.model_prior: Floats = chances / chances.sum()

    def draw_theta(self, episode_keys: Keys) -> Floats:
        return self.draw_truth(episode_keys, np.empty((len(self.locations) + 2, len(episode_keys))))

    def draw_truth(self, episode_keys: Keys, parameters: Floats) -> Floats:
        def levels(keys: Keys, numbers: Ints) -> Floats:
            every = np.tile(keys, len(numbers)), chance.FOR_THETA, numbers.repeat(len(keys))
            return chance.uniforms(*every).reshape(len(numbers), len(keys))

        pick, parameters[-1] = levels(episode_keys, np.arange(2))
        parameters[-2] = np.searchsorted(self.model_prior.cumsum()[:-1], pick)
        for model, curves in enumerate(self.curves):
            if len(chosen := np.flatnonzero(parameters[-2] == model)):
                numbers = 2 + np.arange(curves.size)
                parameters[:-2, chosen] = curves.sample(levels(episode_keys[chosen], numbers))
        return parameters[:-2]

    def nearest_model(self, theta: Floats) -> Ints:
        """For K×n curves, the model that a million readings of each location would choose."""
        scores = [one.log_density(theta, _SHARPNESS * self.noise) for one in self.curves]
        return np.asarray((np.transpose(scores) + np.log(self.model_prior)).argmax(axis=1))

    def parameters(self, theta: Floats) -> Floats:
        return np.vstack([theta, self.nearest_model(theta)])

    @functools.cached_property
    def compiled_priors(self) -> Priors:
        """A nonlinear model has no rows there."""
        return self.as_priors(
            [
                one if isinstance(one, GaussianCurves) else GaussianCurves(one.mean, one.root[:0])
                for one in self.curves
            ]
        )

    def as_priors(self, curves: Sequence[GaussianCurves]) -> Priors:
        """These curves under the problem's noise, outliers and drift."""
        return new_priors(
            curves, np.array([self.noise, self.outlier_sd]), self.outliers, self.drift
        )

    @functools.cached_property
    def sensors(self) -> World:  # type: ignore[override]
        return World(False, np.array([0, self.stop + 2]), self.stop, self.compiled_priors)

    @property
    def fisher(self) -> NoReturn:
        raise ValueError(
            "Fisher information has no meaning in model selection: use an agent such as BoxHill, "
            "TOptimal, Myopic or Greedy"
        )

    def _definition(self) -> Iterator[str]:
        yield from (curves.digest() for curves in self.curves)

    def _behaviour(self) -> Iterator[ArrayLike | str]:
        yield "model selection"
        yield from (*self.locations.T, self.once, self.price_table, self.squared_distances[0])
        yield from (self.noise, self.outliers, self.outliers * self.outlier_sd, self.drift)
        for chance_of_model, curves in zip(self.model_prior, self.curves, strict=True):
            yield from (chance_of_model, *curves.behaviour())


def checked_amount(name: str, value: object, most: float = np.inf) -> float:
    number = places.finite(name, value)
    if number.ndim or not 0 <= number <= most:
        wanted = "a number, 0 or more" if most == np.inf else f"a share from 0 to {most}"
        raise ValueError(f"{name} must be {wanted}, not {value}")
    return float(number)
