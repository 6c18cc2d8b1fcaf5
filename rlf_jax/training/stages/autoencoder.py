"""Stage 1: an encoder and a decoder, between which the group acts."""

import functools

import jax
from jaxtyping import PRNGKeyArray

from rlf_jax.config import build
from rlf_jax.config.settings import READING_FIELDS, Fusion, Settings
from rlf_jax.model import Model, PixelScales
from rlf_jax.training import objectives
from rlf_jax.training.stages import base
from rlf_jax.training.stages.base import Stage, Statistics, Weights

_FIRST_POWER = 0.7  # Between the mean, at 0, and linear interpolation, at 1.


class Autoencoder(Stage):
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

    def __init__(self, settings: Settings) -> None:
        super().__init__(settings)
        self._bare = functools.partial(build.model, settings)  # The pictures decide its colours.
        self._fusion = initial_fusion(settings.fusion, settings.latent.channels)
        self.objective = base.configured(
            objectives.autoencoder,
            equivariance_weight=settings.loss.equivariance_weight,
            pixel_loss=base.pixel_loss(settings.loss),
        )

    def start(self, key: PRNGKeyArray, model: None, statistics: Statistics) -> Weights:
        pixels = statistics.pixel_scales()
        params = _initial_params(key, self._bare(pixels)) | self._fusion
        return {"params": params, "pixels": pixels._asdict()}

    def install(self, model: None, weights: Weights) -> Model:
        bare = self._bare(PixelScales(**weights["pixels"]))
        return objectives.with_autoencoder(bare, weights["params"])

    @classmethod
    def is_shaped_by(cls, field: str) -> bool:
        return not field.startswith(READING_FIELDS) and super().is_shaped_by(field)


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
