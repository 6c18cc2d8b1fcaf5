"""Makes a cheap decoder of a steerer's lifting layers, to tell which errors would show."""

import flax.linen as nn
import jax.numpy as jnp
from jaxtyping import Array, Float

from rlf_jax.networks.layers import Layer, Maps
from rlf_jax.steering.networks import Block

_POOLED = 8


class PixelHead(Layer):
    """From a cell's features to its `pixels` x `pixels` colours, less mid-grey."""

    pixels: int = 8

    @nn.compact
    def __call__(self, x: Maps) -> Float[Array, "batch height width colours"]:
        # Through a decoder's GroupNorm, a few outlying cells can set the contrast of a whole
        # picture. So the energies and the peaks of the whole map scale and shift every cell.
        zeros = nn.initializers.zeros
        spread, peaked = jnp.split(self.dense(2 * _POOLED)(x), 2, axis=-1)
        energies = jnp.log(1e-3 + jnp.square(spread).mean(axis=(1, 2), keepdims=True))
        peaks = nn.logsumexp(peaked, (1, 2), 1 / (x.shape[1] * x.shape[2]), keepdims=True)
        both = self.dense(2 * x.shape[-1], kernel_init=zeros)(
            jnp.concatenate([energies, peaks], -1)
        )
        gain, bias = jnp.split(both, 2, axis=-1)
        x = self.block(Block, "block", size=1)(x * (1 + gain) + bias)
        return self.dense(3 * self.pixels**2, kernel_init=zeros)(x) / 4
