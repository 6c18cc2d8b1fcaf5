"""What every encoder and decoder is told about its two ends."""

import math
from typing import ClassVar

from jaxtyping import Array, Float

from rlf_jax.groups.base import Latents
from rlf_jax.networks.layers import Layer, Vectors

# Small latents keep the equivariance term from erasing them before they mean anything.
LATENT_SCALE = 0.1


class Coder(Layer):
    """An encoder or a decoder, between standardised square images and latents."""

    standardised: ClassVar[bool] = True  # False for a decoder whose images are on [0, 1].

    image_shape: tuple[int, int, int] = (32, 32, 3)
    latent_shape: tuple[int, int] = (17, 64)

    def to_latent(self, x: Vectors) -> Latents:
        flat = self.dense(math.prod(self.latent_shape), name="to_latent")(x)
        return flat.reshape(len(x), *self.latent_shape)


def flat(x: Float[Array, "batch ..."]) -> Vectors:
    return x.reshape(len(x), math.prod(x.shape[1:]))
