"""Stage 3: the decoder, fine-tuned on corrected latents and, as the baseline, on uncorrected."""

from jaxtyping import PRNGKeyArray

from rlf_jax.config.settings import Settings
from rlf_jax.model import Model
from rlf_jax.stages import base, objectives
from rlf_jax.stages.base import Stage, Statistics, Weights


class BaseDecoder(Stage):
    name = "decoder_base"
    method = "base_finetuned"
    needs: tuple[str, ...] = ("autoencoder",)
    section = "finetune"
    shaped_by: tuple[str, ...] = ("loss.reconstruction_weight",)
    stream = 2

    def start(
        self, key: PRNGKeyArray, model: Model, settings: Settings, statistics: Statistics
    ) -> Weights:
        return {"params": model.decoder_params}

    def install(self, model: Model, weights: Weights, settings: Settings) -> Model:
        return model.replace(decoder_params=weights["params"])

    def objective(self, settings: Settings) -> objectives.Objective:
        return base.configured(
            objectives.decoder,
            reconstruction_weight=settings.loss.reconstruction_weight,
            pixel_loss=base.pixel_loss(settings),
        )


class FlowDecoder(BaseDecoder):
    """It keeps the baseline's stream, so that their difference is the correction's alone."""

    name = "decoder_flow"
    method = "flow_finetuned"
    needs = ("autoencoder", "flow")
    shaped_by = (*BaseDecoder.shaped_by, "flow.solver")
