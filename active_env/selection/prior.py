"""The prior of a field: a mixture of the candidates' curves."""

from collections.abc import Iterable
from typing import NoReturn

import numpy as np
from numpy.typing import ArrayLike

from active_env import chance
from active_env.arrays import Floats, Keys
from active_env.problem.priors import Prior
from active_env.selection.candidates import Candidate
from active_env.selection.locations import one_each

MAX_MODELS = 16


class FieldPrior(Prior):
    """θ is the field's value at each of the K×d `locations`."""

    is_vector, is_normal = True, False

    def __init__(
        self, models: Iterable[Candidate], model_prior: ArrayLike | None, locations: Floats
    ) -> None:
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
        self.names = tuple(m.name or f"model {i}" for i, m in enumerate(self.candidates))
        if len(set(self.names)) < count:
            twice = max(self.names, key=self.names.count)
            raise ValueError(f"two models are named {twice!r}: give each its own name")
        self.curves = tuple(
            model.place(locations, f"the model {name!r}")
            for name, model in zip(self.names, self.candidates, strict=True)
        )
        given = 1 / count if model_prior is None else model_prior
        chances = one_each("model_prior", given, count, "models")
        if chances.min() <= 0 or abs(chances.sum() - 1) > 1e-6:
            raise ValueError(f"model_prior must be positive and add up to 1, not {chances}")
        self.chances: Floats = chances / chances.sum()
        self.size, self.mean = len(locations), self.chances @ [one.mean for one in self.curves]
        pairs = zip(np.sqrt(self.chances), self.curves, strict=True)
        self.root = np.vstack([w * np.vstack([one.root, one.mean - self.mean]) for w, one in pairs])
        self.covariance = self.root.T @ self.root
        self.sd = self.spread = np.sqrt(np.diag(self.covariance))
        self.lower, self.upper = np.full(self.size, -1e100), np.full(self.size, 1e100)
        self.probes = self.draw(chance.episode_keys(np.zeros(8, np.uint64), np.arange(8)))
        self.digest = repr([curves.digest() for curves in self.curves])

    def draw(self, episode_keys: Keys) -> Floats:
        return self.draw_with_model(episode_keys)[:-2]

    def draw_with_model(self, episode_keys: Keys) -> Floats:
        """(K + 2)×n: each episode's field, then its model, then a uniform number for its drift."""
        truth = np.empty((self.size + 2, len(episode_keys)))
        pick, truth[-1] = chance.uniform_table(episode_keys, chance.FOR_THETA, np.arange(2))
        truth[-2] = np.searchsorted(self.chances.cumsum()[:-1], pick)
        for model, curves in enumerate(self.curves):
            if len(chosen := np.flatnonzero(truth[-2] == model)):
                place = episode_keys[chosen], chance.FOR_THETA, 2 + np.arange(curves.size)
                truth[:-2, chosen] = curves.sample(chance.uniform_table(*place))
        return truth

    def log_density(self, theta: Floats) -> Floats:
        """Any field may be given as the truth."""
        return np.zeros(theta.shape[1])

    def quantiles(self, levels: Floats) -> NoReturn:
        raise ValueError("a field's prior mixes its models: use state.quantile before any reading")
