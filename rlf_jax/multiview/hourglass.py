"""A lean U-Net, with no normalisation, for the small maps of the field and of the detail stage."""

import flax.linen as nn
import jax.numpy as jnp
import numpy as np

from rlf_jax.networks.layers import Layer, Maps, Vectors, from_cells, to_cells


class ConvBlock(Layer):
    """Two 3 x 3 convolutions beside a shortcut. It starts as the identity."""

    @nn.compact
    def __call__(self, x: Maps) -> Maps:
        hidden = nn.silu(self.conv(x.shape[-1])(x))
        return x + self.conv(x.shape[-1], kernel_init=nn.initializers.zeros)(hidden)


class Hourglass(Layer):
    """Each of `widths` is a level of half the side. It returns the top one and the bottom one.

    Attributes:
        blocks: At the bottom. The other levels have one on the way up, and may have one before.
    """

    widths: tuple[int, ...] = (48, 64, 96)
    blocks: int = 1
    symmetric: bool = True

    @nn.compact
    def __call__(self, x: Maps, context: Vectors | None = None) -> tuple[Maps, Maps]:
        skipped = []
        for level, width in enumerate(self.widths[1:]):
            x = self.block(ConvBlock, f"down_{level}")(x) if self.symmetric else x
            skipped.append(x)
            x = self.dense(width)(to_cells(x, 2))
        if context is not None:
            x += self.dense(x[0].size)(context).reshape(x.shape)
        for index in range(self.blocks):
            x = self.block(ConvBlock, f"bottom_{index}")(x)
        bottom = x
        for level, beside in reversed(list(enumerate(skipped))):
            x = beside + from_cells(self.dense(4 * beside.shape[-1])(x), 2) / 2
            x = self.block(ConvBlock, f"up_{level}")(x)
        return x, bottom


def with_positions(x: Maps) -> Maps:
    """Two more channels, which say where each cell is."""
    positions = np.moveaxis(2 * np.indices(x.shape[1:3], np.float32) / x.shape[1] - 1, 0, -1)
    return jnp.concatenate([x, jnp.broadcast_to(positions, (*x.shape[:-1], 2))], axis=-1)
