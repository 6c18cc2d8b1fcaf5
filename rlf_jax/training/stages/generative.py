"""An optional last stage: a generative decoder behind each of the two fine-tuned ones."""

import dataclasses
from typing import Any

import jax
import jax.numpy as jnp
from jaxtyping import PRNGKeyArray

from rlf_jax.model import Model
from rlf_jax.multiview.generative import GenerativeDecoder, Given
from rlf_jax.training import objectives
from rlf_jax.training.stages.base import Stage, Statistics, Weights


@dataclasses.dataclass
class BaseGenerative(Stage):
    network: GenerativeDecoder

    name = method = "base_generative"
    section = "generative"
    shaped_by = ("generative.width",)
    stream = 5

    @property
    def objective(self) -> objectives.Objective:
        return objectives.generative

    def start(self, key: PRNGKeyArray, model: Model, statistics: Statistics) -> Weights:
        bare = model.replace(corrector=None, generative=self.network)
        return {"params": _initial_params(key, bare)}

    def install(self, model: Model, weights: Weights) -> Model:
        return model.replace(generative=self.network, generative_params=weights["params"])


class FlowGenerative(BaseGenerative):
    """It keeps the baseline's start and stream, so that the correction is all that differs."""

    name = method = "flow_generative"


@jax.jit
def _initial_params(key: PRNGKeyArray, model: Model) -> Any:
    assert model.generative is not None
    pictures, z = jnp.zeros((1, *model.image_shape)), jnp.zeros((1, *model.decoder.latent_shape))
    given = Given(pictures, pictures, z, model.group.features(model.group.identity()[None]))
    return model.generative.init(key, pictures, jnp.zeros(1), given)["params"]
