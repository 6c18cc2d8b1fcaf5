"""Stage 4, which is ours and optional: the sources' own pixels, carried into the decoded view."""

import dataclasses
from typing import Any

import jax
import jax.numpy as jnp
from jaxtyping import PRNGKeyArray

from rlf_jax.config import build
from rlf_jax.config.settings import Settings
from rlf_jax.model import Model
from rlf_jax.multiview.detail import DetailInputs
from rlf_jax.training import objectives
from rlf_jax.training.stages import base
from rlf_jax.training.stages.base import Stage, Statistics, Weights

_LOG_ABOVE = 3e-4  # About 35 dB.


class DetailStage(Stage):
    name = "detail"
    method = "detail"
    needs = ("autoencoder", "flow", "decoder_base", "decoder_flow")
    section = "detail"
    shaped_by = ("detail.width", "detail.corrected")
    stream = 4
    is_carried_over = True

    def start(
        self, key: PRNGKeyArray, model: Model, settings: Settings, statistics: Statistics
    ) -> Weights:
        return {"params": _initial_params(key, model.replace(detail=build.detail(settings)))}

    def install(self, model: Model, weights: Weights, settings: Settings) -> Model:
        return model.replace(detail=build.detail(settings), detail_params=weights["params"])

    def objective(self, settings: Settings) -> objectives.Objective:
        # Without the logarithm, the near views would hardly count beside the far ones.
        loss = dataclasses.replace(base.pixel_loss(settings), log_above=_LOG_ABOVE)
        return base.configured(objectives.detail, pixel_loss=loss)

    def builds_on(self, settings: Settings) -> tuple[str, ...]:
        later = ("flow", "decoder_flow") if settings.detail.corrected else ("decoder_base",)
        return ("autoencoder", *later)

    def is_used(self, settings: Settings) -> bool:
        return settings.detail.is_used


@jax.jit
def _initial_params(key: PRNGKeyArray, model: Model) -> Any:
    assert model.detail is not None
    pictures = jnp.zeros((1, 2, *model.image_shape))
    inputs = DetailInputs(pictures[:, 0], pictures, jnp.zeros((1, 2, 3, 3)), jnp.zeros((1, 2)))
    return model.detail.init(key, inputs)["params"]
