"""Stage 2: the flow that carries a rotated latent toward the true view's."""

from typing import Any

import jax
from jaxtyping import PRNGKeyArray

from rlf_jax.config import build
from rlf_jax.config.settings import Settings
from rlf_jax.flow.corrector import Corrector, Scales
from rlf_jax.model import Model
from rlf_jax.training import objectives
from rlf_jax.training.stages import base
from rlf_jax.training.stages.autoencoder import Autoencoder
from rlf_jax.training.stages.base import Stage, Statistics, Weights


class Correction(Stage):
    name = "flow"
    method = "flow"
    needs = (Autoencoder,)
    section = "flow"
    shaped_by = ("flow.objective", "flow.sees_", "flow.sigma", "velocity.", "own.velocity")
    stream = 1
    reads_images = False

    def __init__(self, settings: Settings) -> None:
        super().__init__(settings)
        self._bare, flow = build.corrector(settings), settings.flow
        self.objective = base.configured(
            objectives.flow_matching, sigma=flow.sigma, regression=flow.objective == "regression"
        )

    def start(self, key: PRNGKeyArray, model: Model, statistics: Statistics) -> Weights:
        scales = statistics.latent_scales(model)
        params = _initial_params(key, model, self._bare.replace(scales=scales))
        return {"params": params, "scales": scales._asdict()}

    def install(self, model: Model, weights: Weights) -> Model:
        scales = Scales(**weights["scales"])
        return model.replace(corrector=self._bare.replace(params=weights["params"], scales=scales))


@jax.jit
def _initial_params(key: PRNGKeyArray, model: Model, corrector: Corrector) -> Any:
    return corrector.initialised(key, model.flow_context(model.group.identity()[None])).params
