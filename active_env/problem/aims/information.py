"""Learn as much of θ as the readings can tell, with no decision at the end."""

from collections.abc import Iterator

import numpy as np

from active_env.arrays import Floats, Ints
from active_env.problem.aims.base import Aim, Posteriors

_PRIOR_SHARE = 1e-9  # of q, which bounds the loss where a posterior has missed θ


class Information(Aim):
    """C is −KL(posterior ‖ prior) in nats, so `c` is what one nat is worth.

    Nothing is decided: `decision` has no columns. The loss is −log(q(θ) / prior(θ)), where q is a
    normalised density that is built from the readings alone. So the mean of −loss is a lower bound
    on the information gained, whatever the posterior gets wrong.
    """

    baselines = ("MaxInformation",)
    can_be_negative = True

    def behaviour(self, probes: Floats) -> Iterator[str]:
        yield "information"

    def cost(self, belief: Posteriors, rows: Ints) -> Floats:
        return 0.0 - np.maximum(belief.information(rows), 0)

    def decision(self, belief: Posteriors, rows: Ints) -> Floats:
        return np.empty((len(rows), 0))

    def loss(self, belief: Posteriors, rows: Ints, theta: Floats) -> Floats:
        ratios = belief.log_ratio(rows, theta) + np.log1p(-_PRIOR_SHARE)
        with np.errstate(invalid="ignore"):  # NaN for a θ that the prior does not have
            return np.asarray(-np.logaddexp(ratios, np.log(_PRIOR_SHARE)))

    def gain(self, belief: Posteriors, rows: Ints) -> Floats:
        return belief.information_gain(rows)
