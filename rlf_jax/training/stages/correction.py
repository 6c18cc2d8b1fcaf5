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
from rlf_jax.training.stages.base import Stage, Statistics, Weights


class Correction(Stage):
    name = "flow"
    method = "flow"
    needs = ("autoencoder",)
    section = "flow"
    shaped_by = ("flow.objective", "flow.sees_", "flow.sigma", "velocity.", "own.velocity")
    stream = 1
    reads_images = False

    def start(
        self, key: PRNGKeyArray, model: Model, settings: Settings, statistics: Statistics
    ) -> Weights:
        scales = statistics.latent_scales(model)
        params = _initial_params(key, model, build.corrector(settings, scales))
        return {"params": params, "scales": scales._asdict()}

    def install(self, model: Model, weights: Weights, settings: Settings) -> Model:
        corrector = build.corrector(settings, Scales(**weights["scales"]))
        return model.replace(corrector=corrector.replace(params=weights["params"]))

    def objective(self, settings: Settings) -> objectives.Objective:
        regression = settings.flow.objective == "regression"
        return base.configured(
            objectives.flow_matching, sigma=settings.flow.sigma, regression=regression
        )


@jax.jit
def _initial_params(key: PRNGKeyArray, model: Model, corrector: Corrector) -> Any:
    return corrector.initialised(key, model.flow_context(model.group.identity()[None])).params
