"""An autoencoder for CPUs: one layer on overlapping patches, then gated dense layers.

The patch layers are strided convolutions written as matrix products, since XLA differentiates
those several times faster on a CPU.
"""

import flax.linen as nn
import jax.numpy as jnp

from rlf_jax.groups.base import Latents
from rlf_jax.networks.autoencoder import LATENT_SCALE, Coder, flat
from rlf_jax.networks.layers import Maps, Vectors, from_cells, to_cells


class _PatchMLP(Coder):
    patch: int = 4
    features: int = 32
    width: int = 256
    depth: int = 3
    shortcut: bool = False

    def trunk(self, x: Vectors) -> Vectors:
        return self.gated(self.dense(self.width)(x), self.depth)

    def mix_neighbours(self, x: Maps, features: int) -> Maps:
        """A 2 x 2 convolution without padding."""
        x = jnp.concatenate([x[:, :-1, :-1], x[:, 1:, :-1], x[:, :-1, 1:], x[:, 1:, 1:]], axis=-1)
        return self.dense(features)(x.reshape(-1, x.shape[-1])).reshape(*x.shape[:-1], features)

    def linear(self, x: Vectors, features: int) -> Vectors:
        return self.dense(features, kernel_init=nn.initializers.zeros, name="shortcut")(x)


class PatchEncoder(_PatchMLP):
    @nn.compact
    def __call__(self, images: Maps) -> Latents:
        margin = self.patch // 2, self.patch - self.patch // 2
        x = jnp.pad(images, ((0, 0), margin, margin, (0, 0)))
        x = to_cells(x, self.patch)
        z = self.to_latent(self.trunk(flat(nn.silu(self.mix_neighbours(x, self.features)))))
        if self.shortcut:
            z += self.linear(flat(images), flat(z).shape[1]).reshape(z.shape)
        return LATENT_SCALE * z


class PatchDecoder(_PatchMLP):
    @nn.compact
    def __call__(self, z: Latents | Vectors) -> Maps:
        size, _, colours = self.image_shape
        side, rows = size // self.patch, flat(z) / LATENT_SCALE
        x = self.dense(side**2 * self.features)(self.trunk(rows))
        x = nn.silu(x).reshape(len(z), side, side, self.features)
        x = jnp.pad(x, ((0, 0), (1, 1), (1, 1), (0, 0)))
        x = self.mix_neighbours(x, self.patch**2 * colours)
        x = from_cells(x, self.patch)
        inside = slice(self.patch // 2, self.patch // 2 + size)
        images = x[:, inside, inside]
        if self.shortcut:
            images += self.linear(rows, size * size * colours).reshape(images.shape)
        return images
