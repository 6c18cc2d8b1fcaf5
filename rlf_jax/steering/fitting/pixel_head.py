"""Makes a cheap decoder of a steerer's lifting layers, to tell which errors would show."""

import flax.linen as nn
from jaxtyping import Array, Float

from rlf_jax.networks.layers import Layer, Maps
from rlf_jax.steering.networks import Block, Pooling


class PixelHead(Layer):
    """From a cell's features to its `pixels` x `pixels` colours, less mid-grey."""

    pixels: int = 8

    @nn.compact
    def __call__(self, x: Maps) -> Float[Array, "batch height width colours"]:
        x = self.block(Block, "block", size=1)(Pooling()(x))
        return self.dense(3 * self.pixels**2, kernel_init=nn.initializers.zeros)(x) / 4
