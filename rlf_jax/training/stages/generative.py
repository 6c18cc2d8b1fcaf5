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
from rlf_jax.training.stages.base import Stage, Statistics, Weights


class BaseGenerative(Stage):
    name = method = "base_generative"
    needs: tuple[str, ...] = ("autoencoder", "decoder_base")
    section = "generative"
    shaped_by = ("generative.width",)
    stream = 5

    def start(
        self, key: PRNGKeyArray, model: Model, settings: Settings, statistics: Statistics
    ) -> Weights:
        bare = model.replace(corrector=None, generative=build.generative(settings))
        return {"params": _initial_params(key, bare)}

    def install(self, model: Model, weights: Weights, settings: Settings) -> Model:
        network = build.generative(settings)
        return model.replace(generative=network, generative_params=weights["params"])

    def objective(self, settings: Settings) -> objectives.Objective:
        return objectives.generative

    def is_used(self, settings: Settings) -> bool:
        return settings.generative.is_used


class FlowGenerative(BaseGenerative):
    """It keeps the baseline's start and stream, so that the correction is all that differs."""

    name = method = "flow_generative"
    needs = ("autoencoder", "flow", "decoder_flow")


@jax.jit
def _initial_params(key: PRNGKeyArray, model: Model) -> Any:
    assert model.generative is not None
    pictures, z = jnp.zeros((1, *model.image_shape)), jnp.zeros((1, *model.decoder.latent_shape))
    given = Given(pictures, pictures, z, model.group.features(model.group.identity()[None]))
    return model.generative.init(key, pictures, jnp.zeros(1), given)["params"]
