"""A steerer's networks. All are convolutional, so one set of weights serves every grid."""

from typing import NamedTuple

import flax.linen as nn
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from rlf_jax.groups.similarity import Affine, Similarity
from rlf_jax.networks.layers import Layer, Maps, from_cells, sinusoids, to_cells

GROUP = Similarity()
_CONTEXT = 32
_STILL = 0.03  # Radians or cells: the correction fades out within this of a whole-cell shift.


class Motion(NamedTuple):
    """What g does at each cell of the result.

    `features` holds the local linear map and the position of the cell's origin between its four
    neighbours. `gate` falls to 0 where the cell is only copied, which needs no correction.
    """

    features: Float[Array, "batch height width 11"]
    gate: Float[Array, "batch height width 1"]

    @classmethod
    def of(cls, g: Affine, grid: tuple[int, ...]) -> "Motion":
        rows, columns, mirrors, _ = GROUP.origins(g, grid)
        linear = g[:, None, None, :2, :2] * mirrors[..., None, :]
        a, b, c, d = jnp.unstack(linear.reshape(*rows.shape, 4), axis=-1)
        scale = jnp.hypot(b, d)
        phases = 2 * jnp.pi * jnp.stack([rows, columns])
        turn = [a / scale, b / scale, c / scale, d / scale, jnp.sign(a * d - b * c)]
        is_askew = jnp.abs(2 * b * d) / scale**2
        zoom = jnp.clip(4 * jnp.log(scale), -2.5, 2.5)
        features = jnp.stack([*turn, is_askew, zoom, *jnp.cos(phases), *jnp.sin(phases)], axis=-1)
        between = jnp.square(rows - jnp.round(rows)) + jnp.square(columns - jnp.round(columns))
        distance = (a - 1) ** 2 + b**2 + c**2 + (d - 1) ** 2 + between
        return cls(features, -jnp.expm1(-distance / _STILL**2)[..., None])


class Block(Layer):
    """Two convolutions beside a shortcut. `context` scales the features between them, by cell."""

    size: int = 3

    @nn.compact
    def __call__(self, x: Maps, context: Maps | None = None) -> Maps:
        width, zeros = x.shape[-1], nn.initializers.zeros
        hidden = self.conv(width, self.size)(x)
        if context is not None:
            hidden *= 1 + self.dense(width, kernel_init=zeros)(context)
        return x + self.conv(width, self.size, kernel_init=zeros)(nn.silu(hidden))


class Correction(NamedTuple):
    residual: Maps  # To be added to ρ(g) z.
    gate: Maps
    context: Maps  # What the network made of the motion at each cell.


class LiftedNetwork(Layer):
    """Lifts z to a finer grid, where resampling loses little; acts there; and comes back down.

    Latents with more channels than `width` are taken for a transformer's tokens. Each of those
    already knows its neighbours and holds its own position, so the layers are as wide as a token,
    look at one cell, and are told where it now lies.

    Attributes:
        blocks: Before the action, and after it.
        fineness: Cells of the lifted grid along the side of one latent cell.
        lifted_channels: In each of those cells.
    """

    width: int = 64
    blocks: tuple[int, ...] = (3, 3)
    fineness: int = 4
    lifted_channels: int = 8

    @nn.compact
    def __call__(self, z: Maps, g: Affine) -> Correction:
        are_tokens = z.shape[-1] > self.width
        width, size = (z.shape[-1], 1) if are_tokens else (self.width, 3)
        x = self.conv(width, size)(z)
        for index in range(self.blocks[0]):
            x = self.block(Block, f"lifting_{index}", size=size)(x)
        lifted = from_cells(self.dense(self.fineness**2 * self.lifted_channels)(x), self.fineness)
        moved = to_cells(GROUP.act(GROUP.on_finer_grid(g, self.fineness), lifted), self.fineness)

        motion, plain = Motion.of(g, z.shape[1:3]), GROUP.act(g, z)
        context = nn.silu(self.dense(_CONTEXT)(motion.features))
        x = self.dense(width)(jnp.concatenate([moved, plain, context], axis=-1))
        if are_tokens:
            x += self.dense(width)(_positions(z.shape[1:3]))
        for index in range(self.blocks[1]):
            x = self.block(Block, f"lowering_{index}", size=size)(x, context)
        found = self.conv(z.shape[-1], size, kernel_init=nn.initializers.zeros)(x)
        kept = self.dense(z.shape[-1], kernel_init=nn.initializers.zeros)(context)
        return Correction(motion.gate * (found + kept * plain), motion.gate, context)


class GridVelocity(Layer):
    """A velocity field v(x, t) on a grid, which is also told `known` at each cell."""

    width: int = 64
    blocks: int = 2

    @nn.compact
    def __call__(self, x: Maps, t: Float[Array, " batch"], known: Maps) -> Maps:
        time = self.dense(_CONTEXT)(sinusoids(20 * t, 16, 20))[:, None, None]
        context = nn.silu(time + self.dense(_CONTEXT)(known))
        hidden = self.conv(self.width)(x) + self.dense(self.width)(known)
        for index in range(self.blocks):
            hidden = self.block(Block, f"block_{index}")(hidden, context)
        zeros = nn.initializers.zeros
        gain = self.dense(x.shape[-1], kernel_init=zeros)(context)
        return self.conv(x.shape[-1], kernel_init=zeros)(hidden) + gain * x


class LinearSteerer(Layer):
    """A rival: a 5 x 5 convolution of ρ(g) z, whose kernel depends on the motion alone."""

    kernels: int = 16

    @nn.compact
    def __call__(self, z: Maps, g: Affine) -> Maps:
        motion, channels = Motion.of(g, z.shape[1:3]), z.shape[-1]
        shares = self.dense(self.kernels)(nn.silu(self.dense(2 * _CONTEXT)(motion.features)))
        each = self.conv(self.kernels * channels, 5, kernel_init=nn.initializers.zeros)
        found = each(GROUP.act(g, z)).reshape(*shares.shape, channels)
        return motion.gate * (shares[..., None] * found).sum(axis=-2)


def _positions(grid: tuple[int, ...]) -> Float[np.ndarray, "1 height width 256"]:
    """The 16 x 16 lowest cosines over the frame, whatever its number of cells."""
    down, across = (np.cos(np.pi * np.outer(np.arange(n) + 0.5, np.arange(16)) / n) for n in grid)
    return np.einsum("ik,jl->ijkl", down, across).reshape(1, *grid, -1).astype(np.float32)
