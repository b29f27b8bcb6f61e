"""Tell a straight line from a sum of exponentials, with a sensor that pays to move.

The models differ only in their curvature, which shows at the two ends and in the middle, so an
agent trades the telling locations against the way between them. C is the posterior probability
that the likelier model is the wrong one, and θ is the true curve's value at each location.

    a₀ + a₁x  or  b₀ + b₁eˣ + b₂e⁻ˣ,  with equal chance;  each coefficient ~ N(0, 3²)
    y ~ N(the curve at x, 1),  21 locations x evenly on [−1, 1]
    price = 1 + travel·(x − x′)²,  where x′ is the last location, at first −1
"""

import numpy as np
from numpy.typing import ArrayLike

from active_env.problem import Problem
from active_env.selection import LinearModel, ModelSelection


def make(
    travel: float = 0.5,
    model_prior: ArrayLike | None = None,
    outliers: float = 0.0,
    drift: float = 0.0,
) -> Problem:
    return ModelSelection(
        models=[
            LinearModel(lambda x: [1, x], sd=3, name="line"),
            LinearModel(lambda x: [1, np.exp(x), np.exp(-x)], sd=3, name="exponentials"),
        ],
        locations=np.arange(-10, 11) / 10,
        noise=1,
        travel=travel,
        model_prior=model_prior,
        outliers=outliers,
        drift=drift,
        c=200,
        budget=100,
    )
