"""Stage 3: the decoder, fine-tuned on corrected latents and, as the baseline, on uncorrected.

With `frozen_decoder`, one new decoder learns from true latents alone, and both methods use it.
"""

from typing import Any

import jax
from jaxtyping import PRNGKeyArray

from rlf_jax.config.settings import Schedule, Settings
from rlf_jax.model import Model
from rlf_jax.training import objectives
from rlf_jax.training.stages import base
from rlf_jax.training.stages.autoencoder import Autoencoder
from rlf_jax.training.stages.base import Stage, Statistics, Weights
from rlf_jax.training.stages.correction import Correction


class BaseDecoder(Stage):
    name = "decoder_base"
    method = "base_finetuned"
    needs: tuple[type[Stage], ...] = (Autoencoder,)
    section = "finetune"
    shaped_by: tuple[str, ...] = ("loss.reconstruction_weight", "frozen_decoder")
    stream = 2

    def __init__(self, settings: Settings) -> None:
        super().__init__(settings)
        self._is_new, pixel_loss = settings.frozen_decoder, base.pixel_loss(settings.loss)
        if self._is_new:
            self.objective = base.configured(objectives.true_latents, pixel_loss=pixel_loss)
        else:
            self.objective = base.configured(
                objectives.decoder,
                reconstruction_weight=settings.loss.reconstruction_weight,
                pixel_loss=pixel_loss,
            )

    def start(self, key: PRNGKeyArray, model: Model, statistics: Statistics) -> Weights:
        return {"params": _initial_params(key, model) if self._is_new else model.decoder_params}

    def install(self, model: Model, weights: Weights) -> Model:
        return model.replace(decoder_params=weights["params"])

    @classmethod
    def schedule(cls, settings: Settings) -> Schedule:
        # A new decoder needs as long as the first one had.
        return settings.autoencoder if settings.frozen_decoder else settings.finetune


class FlowDecoder(BaseDecoder):
    """It keeps the baseline's stream, so that their difference is the correction's alone."""

    name = "decoder_flow"
    method = "flow_finetuned"
    needs = (Autoencoder, Correction)
    shaped_by = (*BaseDecoder.shaped_by, "flow.solver")

    def __init__(self, settings: Settings) -> None:
        super().__init__(settings)
        self.takes_over = BaseDecoder.name if settings.frozen_decoder else None


@jax.jit
def _initial_params(key: PRNGKeyArray, model: Model) -> Any:
    return model.decoder.init(key, jax.numpy.zeros((1, *model.decoder.latent_shape)))["params"]
