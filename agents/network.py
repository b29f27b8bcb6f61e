"""The learned agents' network, written once for NumPy (to act) and PyTorch (to train).

Two hidden layers read the situation. From them come the stop's logit and the coefficients with
which every source's own features are scored, so what is learned about one source holds for all.
Where sources are few, each also has an output of its own.
"""

from collections.abc import Mapping, Sequence
from types import ModuleType
from typing import Any, NamedTuple

from active_env.engine.features import Feature

FEW_SOURCES = 12
# Speeds up the outputs that must grow large: the stop's, and those that tell like sources apart.
SHARPNESS = 4.0
Array = Any  # of NumPy or of PyTorch


class Layout(NamedTuple):
    """An observation holds `general` features, then `per_source` for each of the `sources`."""

    general: int
    sources: int
    per_source: int

    @classmethod
    def of(cls, features: Sequence[Feature], sources: int) -> "Layout":
        general = sum(feature.source is None for feature in features)
        return cls(general, sources, (len(features) - general) // sources)

    @property
    def shares_all(self) -> bool:
        """Whether sources are known only by their features. One feature is too little for that."""
        return self.sources > FEW_SOURCES and self.per_source > 1

    @property
    def inputs(self) -> int:
        return self.general + self.per_source * (1 if self.shares_all else self.sources)

    @property
    def outputs(self) -> int:
        return 1 + self.per_source + (self.per_source if self.shares_all else self.sources)

    def by_source(self, observation: Array) -> Array:
        """n × feature × source."""
        blocks = observation[:, self.general :]
        return blocks.reshape(len(blocks), self.sources, self.per_source).swapaxes(1, 2)

    def situation(self, xp: ModuleType, observation: Array) -> Array:
        """The hidden layers' input. Of many sources it holds each feature's highest value."""
        if not self.shares_all:
            return observation
        highest = xp.amax(self.by_source(observation), axis=2)
        return xp.concatenate([observation[:, : self.general], highest], axis=1)


def layer_shapes(inputs: int, width: int, outputs: int) -> dict[str, tuple[int, ...]]:
    sizes, shapes = (inputs, width, width, outputs), dict[str, tuple[int, ...]]()
    for layer in range(3):
        shapes[f"weight{layer}"] = sizes[layer : layer + 2]
        shapes[f"bias{layer}"] = (sizes[layer + 1],)
    return shapes


def layers(weights: Mapping[str, Array], values: Array) -> Array:
    for layer in range(2):
        values = values @ weights[f"weight{layer}"] + weights[f"bias{layer}"]
        values = values.relu() if hasattr(values, "relu") else values.clip(min=0)
    return values @ weights["weight2"] + weights["bias2"]


def logits(
    xp: ModuleType, layout: Layout, weights: Mapping[str, Array], observation: Array
) -> Array:
    """n×(K+1), with `xp` as numpy or torch."""
    outputs = layers(weights, layout.situation(xp, observation))
    features = layout.by_source(observation)
    if layout.shares_all:
        features = xp.concatenate([features, features * features], axis=1)
    end = 1 + features.shape[1]
    scores = (outputs[:, 1:end, None] * features).sum(axis=1)
    scores = SHARPNESS * scores if layout.shares_all else scores + outputs[:, end:]
    # The stop competes with the best source, however sharp the scores have become.
    scores = scores - xp.amax(scores, axis=1, keepdims=True)
    return xp.concatenate([scores, SHARPNESS * outputs[:, :1]], axis=1)
