"""Stage 2: the flow that carries a rotated latent toward the true view's."""

import dataclasses
from collections.abc import Callable
from typing import Any

import jax
from jaxtyping import PRNGKeyArray

from rlf_jax.config.settings import Flow
from rlf_jax.flow.corrector import Corrector, Scales
from rlf_jax.model import Model
from rlf_jax.training import objectives
from rlf_jax.training.stages import base
from rlf_jax.training.stages.base import Stage, Statistics, Weights


@dataclasses.dataclass
class Correction(Stage):
    plan: Flow
    bare: Callable[[], Corrector]  # Without weights or scales.

    name = "flow"
    method = "flow"
    section = "flow"
    shaped_by = ("flow.objective", "flow.sees_", "flow.sigma", "velocity.", "own.velocity")
    stream = 1
    reads_images = False

    @property
    def objective(self) -> objectives.Objective:
        sigma, regression = self.plan.sigma, self.plan.objective == "regression"
        return base.configured(objectives.flow_matching, sigma=sigma, regression=regression)

    def start(self, key: PRNGKeyArray, model: Model, statistics: Statistics) -> Weights:
        scales = statistics.latent_scales(model)
        params = _initial_params(key, model, self.bare().replace(scales=scales))
        return {"params": params, "scales": scales._asdict()}

    def install(self, model: Model, weights: Weights) -> Model:
        scales = Scales(**weights["scales"])
        return model.replace(corrector=self.bare().replace(params=weights["params"], scales=scales))


@jax.jit
def _initial_params(key: PRNGKeyArray, model: Model, corrector: Corrector) -> Any:
    return corrector.initialised(key, model.flow_context(model.group.identity()[None])).params
