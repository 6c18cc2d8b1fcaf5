"""A cheap stand-in for the decoder, which tells a steerer which errors would show in a picture."""

import flax.linen as nn
import jax.numpy as jnp

from rlf_jax.networks.layers import Layer, Maps
from rlf_jax.steering.networks import Block

_BLOCKS, _POOLED = 4, 8


class SmallDecoder(Layer):
    """From standardised latents to each cell's `fineness` x `fineness` pixels, less mid-grey."""

    width: int = 96
    fineness: int = 4

    @nn.compact
    def __call__(self, z: Maps) -> Maps:
        x = self.conv(self.width)(z)
        for index in range(_BLOCKS):
            x = self.block(Block, f"block_{index}")(x)
            if index % 2 == 0:
                x = self.block(_Overview, f"overview_{index}")(x)
        return self.dense(3 * self.fineness**2, kernel_init=nn.initializers.zeros)(x) / 4


class _Overview(Layer):
    """Scales and shifts every cell by the energies and the peaks of the whole map.

    Through a decoder's GroupNorm, a few outlying cells can set the contrast of a whole picture.
    """

    @nn.compact
    def __call__(self, x: Maps) -> Maps:
        spread, peaked = jnp.split(self.dense(2 * _POOLED)(x), 2, axis=-1)
        energies = jnp.log(1e-3 + jnp.square(spread).mean(axis=(1, 2), keepdims=True))
        peaks = nn.logsumexp(peaked, (1, 2), 1 / (x.shape[1] * x.shape[2]), keepdims=True)
        both = self.dense(2 * x.shape[-1], kernel_init=nn.initializers.zeros)
        gain, bias = jnp.split(both(jnp.concatenate([energies, peaks], axis=-1)), 2, axis=-1)
        return x * (1 + gain) + bias
