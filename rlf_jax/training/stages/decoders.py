"""Stage 3: the decoder, fine-tuned on corrected latents and, as the baseline, on uncorrected.

With `frozen_decoder`, one new decoder learns from true latents alone, and both methods use it.
"""

import dataclasses
from typing import Any, ClassVar

import jax
from jaxtyping import PRNGKeyArray

from rlf_jax.config.settings import Loss
from rlf_jax.model import Model
from rlf_jax.training import objectives
from rlf_jax.training.stages import base
from rlf_jax.training.stages.base import Stage, Statistics, Weights


@dataclasses.dataclass
class BaseDecoder(Stage):
    loss: Loss
    is_new: bool

    name = "decoder_base"
    method = "base_finetuned"
    section = "finetune"
    shaped_by: ClassVar[tuple[str, ...]] = ("loss.reconstruction_weight", "frozen_decoder")
    stream = 2

    @property
    def objective(self) -> objectives.Objective:
        distance, weight = base.pixel_loss(self.loss), self.loss.reconstruction_weight
        if self.is_new:
            return base.configured(objectives.true_latents, pixel_loss=distance)
        return base.configured(
            objectives.decoder, reconstruction_weight=weight, pixel_loss=distance
        )

    def start(self, key: PRNGKeyArray, model: Model, statistics: Statistics) -> Weights:
        return {"params": _initial_params(key, model) if self.is_new else model.decoder_params}

    def install(self, model: Model, weights: Weights) -> Model:
        return model.replace(decoder_params=weights["params"])


class FlowDecoder(BaseDecoder):
    """It keeps the baseline's stream, so that their difference is the correction's alone."""

    name = "decoder_flow"
    method = "flow_finetuned"
    shaped_by = (*BaseDecoder.shaped_by, "flow.solver")

    @property
    def takes_over(self) -> str | None:
        return BaseDecoder.name if self.is_new else None


@jax.jit
def _initial_params(key: PRNGKeyArray, model: Model) -> Any:
    return model.decoder.init(key, jax.numpy.zeros((1, *model.decoder.latent_shape)))["params"]
