"""A steerer's networks. All are convolutional, so one set of weights serves every grid.

pytorch/rlf_torch computes the same from the same files, and knows each layer by the name that Flax
gives it here, which follows the order in which the layers are made.
"""

from collections.abc import Sequence
from typing import NamedTuple

import flax.linen as nn
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from rlf_jax.networks.layers import Layer, Maps, from_cells, sinusoids, to_cells
from rlf_jax.steering.sizes import Sizes
from rlf_jax.steering.warps import Warp

_STILL = 0.03  # Radians or cells: the correction fades out within this of a whole-cell shift.
_POOLED = 8  # Energies that describe a whole map, and as many peaks.


class LocalMotion(NamedTuple):
    """What a warp does at each cell of the result.

    `features` holds the local linear map, and the position of the cell's origin between its four
    neighbours. `gate` falls to 0 where the cell is only copied, which needs no correction.
    """

    features: Float[Array, "batch height width 13"]
    gate: Float[Array, "batch height width 1"]

    @classmethod
    def of(cls, warp: Warp) -> "LocalMotion":
        rows, columns, mirrors, _ = warp.origins()
        back = mirrors[..., None] * warp.linear[:, None, None]
        d, b, c, a = jnp.unstack(back.reshape(*rows.shape, 4), axis=-1)
        area = a * d - b * c
        between = jnp.square(rows - jnp.round(rows)) + jnp.square(columns - jnp.round(columns))
        distance = (a / area - 1) ** 2 + (b**2 + c**2) / area**2 + (d / area - 1) ** 2 + between
        # The map from the source to the result, with its enlargement taken out.
        a, b, c, d = (x * jnp.sign(area) / jnp.sqrt(jnp.abs(area)) for x in (a, -b, -c, d))
        turn = [a, b, c, d, jnp.sign(area), jnp.abs(2 * b * d)]
        zoom = -2 * jnp.log(jnp.abs(area))
        phases = 2 * jnp.pi * jnp.stack([rows, columns])
        stretch = [2 * (a**2 + b**2 - c**2 - d**2), 4 * (a * c + b * d)]
        features = jnp.stack([*turn, zoom, *jnp.cos(phases), *jnp.sin(phases), *stretch], axis=-1)
        return cls(features, -jnp.expm1(-distance / _STILL**2)[..., None])


class Block(Layer):
    """Two convolutions beside a shortcut. `context` scales the features between them, by cell."""

    size: int = 3

    @nn.compact
    def __call__(
        self, x: Maps, context: Float[Array, "batch height width _"] | None = None
    ) -> Maps:
        width, zeros = x.shape[-1], nn.initializers.zeros
        hidden = self.conv(width, self.size)(x)
        if context is not None:
            hidden *= 1 + self.dense(width, kernel_init=zeros)(context)
        return x + self.conv(width, self.size, kernel_init=zeros)(nn.silu(hidden))


class Pooling(Layer):
    """Scales and shifts every cell by the energies and the peaks of the whole map.

    An autoencoder's GroupNorm does the like, so a few outlying cells can set the contrast of a
    whole picture.
    """

    @nn.compact
    def __call__(self, x: Maps) -> Maps:
        spread, peaked = jnp.split(self.dense(2 * _POOLED)(x), 2, axis=-1)
        energies = jnp.log(1e-3 + jnp.square(spread).mean(axis=(1, 2), keepdims=True))
        peaks = nn.logsumexp(peaked, (1, 2), 1 / (x.shape[1] * x.shape[2]), keepdims=True)
        spreading = self.dense(2 * x.shape[-1], kernel_init=nn.initializers.zeros)
        gain, bias = jnp.split(spreading(jnp.concatenate([energies, peaks], -1)), 2, axis=-1)
        return x * (1 + gain) + bias


class Correction(NamedTuple):
    residual: Float[Array, "batch height width channels"]  # To be added to ρ(g) z.
    gate: Float[Array, "batch height width 1"]
    context: Float[Array, "batch height width context"]  # What the network made of the motion.


class LiftedNetwork(Layer):
    """Lifts z to a finer grid, where resampling loses little; moves it there; and comes back down.

    Latents with more channels than `width` are taken for a transformer's tokens. Each of those
    already knows its neighbours and holds its own position, so the layers are as wide as a token,
    look at one cell, and are told where it now lies.
    """

    sizes: Sizes = Sizes()

    @nn.compact
    def __call__(
        self, z: Maps, warps: Sequence[Warp]
    ) -> tuple[Float[Array, "batch height width features"], list[Correction]]:
        """The features that are lifted, and a correction for each warp."""
        sizes, channels, zeros = self.sizes, z.shape[-1], nn.initializers.zeros
        are_tokens, fineness = channels > sizes.width, sizes.fineness
        width, size = (channels, 1) if are_tokens else (sizes.width, 3)
        features = self.conv(width if are_tokens else sizes.lifting_width or width, size)(z)
        for index in range(sizes.blocks[0]):
            features = self.block(Block, f"lifting_{index}", size=size)(features)
            if sizes.pooling and index == 0:
                features = Pooling(name="lifting_pooling")(features)
        lifted = from_cells(self.dense(fineness**2 * sizes.lifted_channels)(features), fineness)

        describe, merge = self.dense(sizes.context_width), self.dense(width)
        locate = self.dense(width) if are_tokens else None
        blocks = [self.block(Block, f"lowering_{n}", size=size) for n in range(sizes.blocks[1])]
        pooling = Pooling(name="lowering_pooling")
        lower = self.conv(channels, size, kernel_init=zeros)
        keep = self.dense(channels, kernel_init=zeros)

        def correction(warp: Warp) -> Correction:
            motion, plain = LocalMotion.of(warp), warp.moved(z)
            context = nn.silu(describe(motion.features))
            moved = to_cells(warp.moved(lifted, fineness), fineness)
            x = merge(jnp.concatenate([moved, plain, context], axis=-1))
            if locate:
                x += locate(_positions(warp.grid))
            for index, block in enumerate(blocks):
                x = block(x, context)
                if sizes.pooling and index == 0:
                    x = pooling(x)
            return Correction(
                motion.gate * (lower(x) + keep(context) * plain), motion.gate, context
            )

        return features, [correction(warp) for warp in warps]


class GridVelocity(Layer):
    """A velocity field v(x, t) on a grid, which is also told `known` at each cell."""

    width: int = 64
    context_width: int = 32
    blocks: int = 2

    @nn.compact
    def __call__(
        self, x: Maps, t: Float[Array, " batch"], known: Float[Array, "batch height width known"]
    ) -> Maps:
        time = self.dense(self.context_width)(sinusoids(20 * t, 16, 20))[:, None, None]
        context = nn.silu(time + self.dense(self.context_width)(known))
        hidden = self.conv(self.width)(x) + self.dense(self.width)(known)
        for index in range(self.blocks):
            hidden = self.block(Block, f"block_{index}")(hidden, context)
        zeros = nn.initializers.zeros
        gain = self.dense(x.shape[-1], kernel_init=zeros)(context)
        return self.conv(x.shape[-1], kernel_init=zeros)(hidden) + gain * x


def _positions(grid: tuple[int, ...]) -> Float[np.ndarray, "1 rows columns 256"]:
    """The 16 x 16 lowest cosines over the frame, whatever its number of cells."""
    down, across = (np.cos(np.pi * np.outer(np.arange(n) + 0.5, np.arange(16)) / n) for n in grid)
    return np.einsum("ik,jl->ijkl", down, across).reshape(1, *grid, -1).astype(np.float32)
