"""The paper's RotatedMNIST autoencoder: 4 x 4 convolutions of stride 2, and one dense layer."""

from typing import ClassVar

import einops
import flax.linen as nn
import jax.numpy as jnp
import numpy as np

from rlf_jax.groups.base import Latents
from rlf_jax.networks.autoencoder import Coder, flat
from rlf_jax.networks.layers import Layer, Maps


class PlainConvEncoder(Coder):
    widths: tuple[int, ...] = (32, 64)

    @nn.compact
    def __call__(self, images: Maps) -> Latents:
        x = images
        for width in self.widths:
            x = nn.relu(self.conv(width, size=4, stride=2)(x))
        return self.to_latent(flat(x))


class PlainConvDecoder(Coder):
    standardised: ClassVar[bool] = False

    widths: tuple[int, ...] = (32, 64)

    @nn.compact
    def __call__(self, z: Latents) -> Maps:
        side = self.image_shape[0] // 2 ** len(self.widths)
        x = self.dense(side**2 * self.widths[-1])(flat(z)).reshape(-1, side, side, self.widths[-1])
        for index, width in enumerate((*self.widths[-2::-1], self.image_shape[2])):
            # Stored weights go by this name.
            x = Doubling(self.dtype, features=width, name=f"ConvTranspose_{index}")(nn.relu(x))
        return nn.sigmoid(x)


class Doubling(Layer):
    """`nn.ConvTranspose(features, (4, 4), (2, 2))`, on the same weights, as one matrix product.

    On a CPU, XLA takes some forty times as long for that layer's weight gradient as for the layer.
    """

    features: int = 32

    @nn.compact
    def __call__(self, x: Maps) -> Maps:
        shape = (4, 4, x.shape[-1], self.features)
        kernel = self.param("kernel", nn.initializers.lecun_normal(), shape)
        bias = self.param("bias", nn.initializers.zeros, (self.features,))
        # Each cell paints 4 x 4 pixels, whose quarters overlap those of its neighbours.
        matrix = einops.rearrange(kernel[::-1, ::-1], "(a p) (b q) i o -> i (a b p q o)", p=2, q=2)
        painted = x.reshape(-1, x.shape[-1]).astype(self.dtype) @ matrix.astype(self.dtype)
        quarters = jnp.split(painted.reshape(*x.shape[:-1], 16 * self.features), 4, axis=-1)
        first, *rest = (
            jnp.pad(quarter, ((0, 0), (down, 1 - down), (right, 1 - right), (0, 0)))
            for quarter, (down, right) in zip(quarters, np.ndindex(2, 2), strict=True)
        )
        pixels = einops.rearrange(sum(rest, first), "b h w (p q c) -> b (h p) (w q) c", p=2, q=2)
        return pixels[:, 1:-1, 1:-1] + bias.astype(self.dtype)[None, None, None]
