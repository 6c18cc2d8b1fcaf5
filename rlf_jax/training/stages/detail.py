"""Stage 4, which is ours and optional: the sources' own pixels, carried into the decoded view."""

import dataclasses
from typing import Any

import jax
import jax.numpy as jnp
from jaxtyping import PRNGKeyArray

from rlf_jax.config.settings import Loss
from rlf_jax.model import Model
from rlf_jax.multiview.detail import DetailInputs, DetailNetwork
from rlf_jax.training import objectives
from rlf_jax.training.stages import base
from rlf_jax.training.stages.base import Stage, Statistics, Weights

_LOG_ABOVE = 3e-4  # About 35 dB.


@dataclasses.dataclass
class DetailStage(Stage):
    loss: Loss
    network: DetailNetwork

    name = "detail"
    method = "detail"
    section = "detail"
    shaped_by = ("detail.width", "detail.corrected")
    stream = 4
    is_carried_over = True

    @property
    def objective(self) -> objectives.Objective:
        # Without the logarithm, the near views would hardly count beside the far ones.
        loss = dataclasses.replace(base.pixel_loss(self.loss), log_above=_LOG_ABOVE)
        return base.configured(objectives.detail, pixel_loss=loss)

    def start(self, key: PRNGKeyArray, model: Model, statistics: Statistics) -> Weights:
        return {"params": _initial_params(key, model.replace(detail=self.network))}

    def install(self, model: Model, weights: Weights) -> Model:
        return model.replace(detail=self.network, detail_params=weights["params"])


@jax.jit
def _initial_params(key: PRNGKeyArray, model: Model) -> Any:
    assert model.detail is not None
    pictures = jnp.zeros((1, 2, *model.image_shape))
    inputs = DetailInputs(pictures[:, 0], pictures, jnp.zeros((1, 2, 3, 3)), jnp.zeros((1, 2)))
    return model.detail.init(key, inputs)["params"]
