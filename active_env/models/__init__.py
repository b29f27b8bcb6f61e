"""How each source's readings depend on θ: a `Source`, checked against a prior."""

from active_env.arrays import Floats
from active_env.models.base import Model
from active_env.models.continuous import GammaModel, NoiseModel, NormalModel
from active_env.models.discrete import FiniteModel, PoissonModel, TrialsModel
from active_env.source import Source

__all__ = ["FiniteModel", "GammaModel", "Model", "NormalModel", "make_model"]


def make_model(source: Source, label: str, theta_is_vector: bool, probes: Floats) -> Model:
    """The fastest kind of model that fits the source, after checking it at the probes of θ."""
    general = Model(source, label, theta_is_vector)
    general.study(probes)
    for kind in (FiniteModel, NormalModel, GammaModel, PoissonModel, TrialsModel, NoiseModel):
        if kind.fits(general):
            return kind(general)
    return general
