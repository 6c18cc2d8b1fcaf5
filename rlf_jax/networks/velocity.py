"""Velocity fields v(z, t, context, start). Each is zero at first, so it changes nothing."""

import math

import einops
import flax.linen as nn
import jax.numpy as jnp
from jaxtyping import Array, Float

from rlf_jax.groups.base import Latents
from rlf_jax.networks.autoencoder import flat
from rlf_jax.networks.layers import (
    AttentionBlock,
    Layer,
    ResidualBlock,
    TransformerBlock,
    Vectors,
    enlarged,
    group_norm,
    sinusoids,
)

Times = Float[Array, " batch"]
_TIME_FEATURES = 16
_ZEROS = nn.initializers.zeros


class _Field(Layer):
    width: int = 128

    def embed(self, t: Times, context: Vectors | None) -> Vectors:
        features = sinusoids(30 * t, _TIME_FEATURES, longest=30)
        if context is not None:
            features = jnp.concatenate([features, context], axis=-1)
        return self.dense(self.width, name="embed")(features)


def _beside(z: Latents, start: Latents | None) -> Array:
    return z if start is None else jnp.concatenate([z, start], axis=-1)


class TransformerVelocity(_Field):
    """The paper's SO(2) field, with one token for each row of the latent.

    It has 0.8M weights at `width` 128, and 2.1M at 256.
    """

    depth: int = 4
    heads: int = 8
    hidden: int = 512

    @nn.compact
    def __call__(
        self, z: Latents, t: Times, context: Vectors | None = None, start: Latents | None = None
    ) -> Latents:
        rows = self.param("rows", nn.initializers.normal(0.5), (1, z.shape[1], self.width))
        x = self.dense(self.width)(_beside(z, start)) + rows.astype(self.dtype)
        x += self.embed(t, context)[:, None]
        for index in range(self.depth):
            x = self.block(
                TransformerBlock, f"block_{index}", heads=self.heads, hidden=self.hidden
            )(x)
        return self.dense(z.shape[-1], kernel_init=_ZEROS)(nn.LayerNorm(dtype=self.dtype)(x))


class UNetVelocity(_Field):
    """The paper's SO(3) field: four residual blocks, on the (L + 1)² rows laid out as a square."""

    heads: int = 8
    head_size: int = 64

    @nn.compact
    def __call__(
        self, z: Latents, t: Times, context: Vectors | None = None, start: Latents | None = None
    ) -> Latents:
        side = math.isqrt(z.shape[1])
        embedding = nn.silu(self.embed(t, context))

        def residual(name: str) -> Layer:
            return self.block(ResidualBlock, name, width=self.width)

        # The cells are different harmonics, not places, so each needs its own identity.
        cells = self.param("cells", nn.initializers.normal(0.5), (1, side, side, self.width))
        x = self.conv(self.width)(
            einops.rearrange(_beside(z, start), "b (h w) c -> b h w c", h=side)
        )
        fine = residual("down")(x + cells.astype(self.dtype), embedding)
        x = residual("middle_in")(self.conv(self.width, stride=2)(fine), embedding)
        x = self.block(AttentionBlock, "attention", heads=self.heads, head_size=self.head_size)(x)
        x = enlarged(residual("middle_out")(x, embedding), side)
        x = residual("up")(jnp.concatenate([x, fine], axis=-1), embedding)
        x = self.conv(z.shape[-1], kernel_init=_ZEROS)(nn.silu(group_norm(x, self.dtype)))
        return x.reshape(z.shape)


class MLPVelocity(_Field):
    """Gated dense layers on the flattened latent, of any shape. The fastest field on a CPU."""

    depth: int = 2

    @nn.compact
    def __call__(
        self,
        z: Float[Array, "batch ..."],
        t: Times,
        context: Vectors | None = None,
        start: Latents | None = None,
    ) -> Float[Array, "batch ..."]:
        rows, embedding = flat(z), self.embed(t, context)
        x = self.gated(self.dense(self.width)(flat(_beside(z, start))) + embedding, self.depth)
        # The hidden layers may be narrower than the latent, so shrinking has its own way through.
        gain = self.dense(rows.shape[1], kernel_init=_ZEROS, name="gain")(embedding)
        return (self.dense(rows.shape[1], kernel_init=_ZEROS)(x) + gain * rows).reshape(z.shape)
