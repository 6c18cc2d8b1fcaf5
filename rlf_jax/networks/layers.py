"""Blocks that several networks share."""

from typing import Any

import einops
import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

Tokens = Float[Array, "batch _tokens _width"]
Maps = Float[Array, "batch _height _width _channels"]
Vectors = Float[Array, "batch _width"]
Heads = Float[Array, "batch tokens heads head_size"]


class Layer(nn.Module):
    """A module with float32 weights that computes in `dtype`.

    With `rematerialise`, its blocks are recomputed in the backward pass to save memory.
    """

    dtype: Any = jnp.float32
    rematerialise: bool = False

    def dense(self, features: int, **options: Any) -> nn.Dense:
        return nn.Dense(features, dtype=self.dtype, **options)

    def conv(self, features: int, size: int = 3, stride: int = 1, **options: Any) -> nn.Conv:
        return nn.Conv(features, (size, size), stride, dtype=self.dtype, **options)

    def block(self, kind: type["Layer"], name: str, **fields: Any) -> "Layer":
        # The name is explicit, so that rematerialising does not rename the weights.
        return (nn.remat(kind) if self.rematerialise else kind)(self.dtype, name=name, **fields)

    def gated(self, x: Vectors, depth: int) -> Vectors:
        for index in range(depth):
            x = self.block(GatedBlock, f"block_{index}")(x)
        return x


class SelfAttention(Layer):
    heads: int = 8
    head_size: int = 64

    @nn.compact
    def __call__(self, x: Tokens) -> Tokens:
        projected = self.dense(3 * self.heads * self.head_size)(x)
        query, key, value = einops.rearrange(
            projected, "b n (x h d) -> x b n h d", x=3, h=self.heads
        )
        mixed = _attend(query, key, value)
        return self.dense(x.shape[-1])(einops.rearrange(mixed, "b n h d -> b n (h d)"))


class TransformerBlock(Layer):
    heads: int = 8
    hidden: int = 512

    @nn.compact
    def __call__(self, x: Tokens) -> Tokens:
        width = x.shape[-1]
        attention = SelfAttention(self.dtype, heads=self.heads, head_size=width // self.heads)
        x = x + attention(nn.LayerNorm(dtype=self.dtype)(x))
        hidden = nn.gelu(self.dense(self.hidden)(nn.LayerNorm(dtype=self.dtype)(x)))
        return x + self.dense(width)(hidden)


class GatedBlock(Layer):
    """A residual SwiGLU layer, which starts as the identity."""

    @nn.compact
    def __call__(self, x: Vectors) -> Vectors:
        width = x.shape[-1]
        gate, value = jnp.split(self.dense(2 * width)(nn.RMSNorm(dtype=self.dtype)(x)), 2, axis=-1)
        return x + self.dense(width, kernel_init=nn.initializers.zeros)(nn.silu(gate) * value)


class ResidualBlock(Layer):
    """Two 3 x 3 convolutions around a shortcut; `context` shifts the features between them."""

    width: int = 64

    @nn.compact
    def __call__(self, x: Maps, context: Vectors | None = None) -> Maps:
        hidden = self.conv(self.width)(nn.silu(group_norm(x, self.dtype)))
        hidden = group_norm(hidden, self.dtype)
        if context is not None:
            hidden = hidden + self.dense(self.width)(context)[:, None, None]
        hidden = self.conv(self.width, kernel_init=nn.initializers.zeros)(nn.silu(hidden))
        return hidden + (x if x.shape[-1] == self.width else self.dense(self.width)(x))


class AttentionBlock(Layer):
    """Residual self-attention over the cells of a feature map."""

    heads: int = 8
    head_size: int = 64

    @nn.compact
    def __call__(self, x: Maps) -> Maps:
        tokens = einops.rearrange(group_norm(x, self.dtype), "b h w c -> b (h w) c")
        attention = SelfAttention(self.dtype, heads=self.heads, head_size=self.head_size)
        return x + attention(tokens).reshape(x.shape)


def _attend(query: Heads, key: Heads, value: Heads) -> Heads:
    """Attention, by the fastest kernel that this device can also differentiate."""
    capability = _cuda_capability()
    if 0 < capability < 8:
        # JAX asks for a bfloat16 product by name, and XLA has none before Ampere.
        wide = (x.astype(jnp.float32) for x in (query, key, value))
        return jax.nn.dot_product_attention(*wide).astype(query.dtype)
    if capability and _can_fuse(query):
        return _fused(query, key, value)
    return jax.nn.dot_product_attention(query, key, value)


def _cuda_capability() -> float:
    """0 for anything but an NVIDIA GPU."""
    device = jax.local_devices()[0]
    capability = getattr(device, "compute_capability", "") if device.platform == "gpu" else ""
    return float(capability) if capability[:1].isdigit() else 0  # AMD's read "gfx90a".


def _fused(query: Heads, key: Heads, value: Heads) -> Heads:
    return jax.nn.dot_product_attention(query, key, value, implementation="cudnn")


def _can_fuse(query: Heads) -> bool:
    """Asks JAX, whose conditions on dtype, shape and cuDNN's version change between releases."""
    _, tokens, _, head_size = query.shape
    # cuDNN's own limits on the backward pass, which would show only in compiling.
    if tokens == 1 or head_size > 128:
        return False
    shape = jax.ShapeDtypeStruct(query.shape, query.dtype)
    try:
        # Some refusals, such as that of an odd number of tokens, come only with a gradient.
        jax.eval_shape(jax.grad(lambda x: _fused(x, x, x).sum()), shape)
    except RuntimeError:  # Also NotImplementedError.
        return False
    return True


def group_norm(x: Maps, dtype: Any) -> Maps:
    return nn.GroupNorm(int(np.gcd(8, x.shape[-1])), dtype=dtype)(x)


def enlarged(x: Maps, side: int) -> Maps:
    """Each cell repeated 2 x 2, then cut to `side`: the way back from a stride of 2."""
    return einops.repeat(x, "b h w c -> b (h 2) (w 2) c")[:, :side, :side]


def sinusoids(positions: Float[Array, " n"], width: int, longest: float) -> Float[Array, "n width"]:
    """Sines and cosines at geometrically falling frequencies, from 1 to 1 / `longest`."""
    phases = positions[:, None] * np.geomspace(1, 1 / longest, (width + 1) // 2)[None]
    return jnp.concatenate([jnp.sin(phases), jnp.cos(phases)], axis=-1)[:, :width]


def to_cells(x: Maps, patch: int) -> Maps:
    return einops.rearrange(x, "b (h p) (w q) c -> b h w (p q c)", p=patch, q=patch)


def from_cells(x: Maps, patch: int) -> Maps:
    return einops.rearrange(x, "b h w (p q c) -> b (h p) (w q) c", p=patch, q=patch)
