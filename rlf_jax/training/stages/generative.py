"""An optional last stage: a generative decoder behind each of the two fine-tuned ones."""

from typing import Any

import jax
import jax.numpy as jnp
from jaxtyping import PRNGKeyArray

from rlf_jax.config import build
from rlf_jax.config.settings import Settings
from rlf_jax.model import Model
from rlf_jax.multiview.generative import Given
from rlf_jax.training import objectives
from rlf_jax.training.stages.autoencoder import Autoencoder
from rlf_jax.training.stages.base import Stage, Statistics, Weights
from rlf_jax.training.stages.correction import Correction
from rlf_jax.training.stages.decoders import BaseDecoder, FlowDecoder


class BaseGenerative(Stage):
    name = method = "base_generative"
    needs: tuple[type[Stage], ...] = (Autoencoder, BaseDecoder)
    section = "generative"
    shaped_by = ("generative.width",)
    stream = 5

    def __init__(self, settings: Settings) -> None:
        super().__init__(settings)
        self._network, self.objective = build.generative(settings), objectives.generative

    def start(self, key: PRNGKeyArray, model: Model, statistics: Statistics) -> Weights:
        bare = model.replace(corrector=None, generative=self._network)
        return {"params": _initial_params(key, bare)}

    def install(self, model: Model, weights: Weights) -> Model:
        return model.replace(generative=self._network, generative_params=weights["params"])


class FlowGenerative(BaseGenerative):
    """It keeps the baseline's start and stream, so that the correction is all that differs."""

    name = method = "flow_generative"
    needs = (Autoencoder, Correction, FlowDecoder)


@jax.jit
def _initial_params(key: PRNGKeyArray, model: Model) -> Any:
    assert model.generative is not None
    pictures, z = jnp.zeros((1, *model.image_shape)), jnp.zeros((1, *model.decoder.latent_shape))
    given = Given(pictures, pictures, z, model.group.features(model.group.identity()[None]))
    return model.generative.init(key, pictures, jnp.zeros(1), given)["params"]
