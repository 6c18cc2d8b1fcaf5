"""Stage 1: an encoder and a decoder, between which the group acts."""

import dataclasses
from collections.abc import Callable

import jax
from jaxtyping import PRNGKeyArray

from rlf_jax.config.settings import Fusion, Loss
from rlf_jax.model import Model, PixelScales
from rlf_jax.training import objectives
from rlf_jax.training.stages import base
from rlf_jax.training.stages.base import Stage, Statistics, Weights

_FIRST_POWER = 0.7  # Between the mean, at 0, and linear interpolation, at 1.


@dataclasses.dataclass
class Autoencoder(Stage):
    loss: Loss
    fusion: Fusion
    bare: Callable[[PixelScales], Model]  # Without weights. The pictures decide its colours.

    name = "autoencoder"
    method = "base"
    section = "autoencoder"
    shaped_by = (
        *("seed", "init_from", "start_from", "data.", "augment.", "latent.", "network."),
        "fusion.",
        *("run.dtype", "own.encoder", "own.decoder", "own.group"),
        *("loss.equivariance_weight", *base.PIXEL_LOSS_FIELDS),
    )
    stream = 0
    is_carried_over = True

    @property
    def objective(self) -> objectives.Objective:
        return base.configured(
            objectives.autoencoder,
            equivariance_weight=self.loss.equivariance_weight,
            pixel_loss=base.pixel_loss(self.loss),
        )

    def start(self, key: PRNGKeyArray, model: None, statistics: Statistics) -> Weights:
        bare = self.bare(statistics.pixel_scales())
        fusion = initial_fusion(self.fusion, bare.encoder.latent_shape[1])
        return {"params": _initial_params(key, bare) | fusion, "pixels": bare.pixels._asdict()}

    def install(self, model: None, weights: Weights) -> Model:
        bare = self.bare(PixelScales(**weights["pixels"]))
        return objectives.with_autoencoder(bare, weights["params"])


def initial_fusion(fusion: Fusion, channels: int) -> Weights:
    if fusion.sources == 1 or not fusion.weighted:
        return {}
    return {"fusion": jax.numpy.full(channels, _FIRST_POWER, "float32")}


@jax.jit
def _initial_params(key: PRNGKeyArray, model: Model) -> Weights:
    shapes = {"encoder": model.image_shape, "decoder": model.decoder.latent_shape}
    return {
        side: getattr(model, side).init(own_key, jax.numpy.zeros((1, *shape)))["params"]
        for (side, shape), own_key in zip(shapes.items(), jax.random.split(key), strict=True)
    }
