"""The generative decoder: a flow from noise to what the decoded view lacks.

The network predicts where the flow ends. At t = 0 it is shown no noise, so one step gives the mean
of all that the view may be, and more steps draw one of those views.
"""

from typing import Any, NamedTuple

import einops
import flax.linen as nn
import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, PRNGKeyArray, Scalar

from rlf_jax import flow
from rlf_jax.multiview.hourglass import with_positions
from rlf_jax.networks.autoencoder import flat
from rlf_jax.networks.layers import Layer, Maps, Vectors, from_cells, sinusoids, to_cells

Times = Float[Array, " batch"]

_NOISE = 0.2  # On pixels in [0, 1]. With less, a sample of few steps keeps some grain.
_CONTEXT, _HEADS = 64, 2


class Given(NamedTuple):
    """What a view is drawn from. `motion` is `group.features(g)`."""

    decoded: Maps
    source: Maps
    z: Float[Array, "batch dim channels"]
    motion: Vectors


class _Block(Layer):
    """Two convolutions beside a shortcut. `context` scales and shifts the features between them."""

    @nn.compact
    def __call__(self, x: Maps, context: Vectors) -> Maps:
        width, zeros = x.shape[-1], nn.initializers.zeros
        gain, shift = jnp.split(self.dense(2 * width, kernel_init=zeros)(context), 2, axis=-1)
        hidden = self.conv(width)(x) * (1 + gain[:, None, None]) + shift[:, None, None]
        return x + self.conv(width, kernel_init=zeros)(nn.silu(hidden))


class GenerativeDecoder(Layer):
    """A U-Net of two levels, on cells of 2 and 4 pixels. The lower one attends to the source."""

    width: int = 32
    solver_steps: int = 4

    @nn.compact
    def __call__(self, x_t: Maps, t: Times, given: Given) -> Maps:
        """The end of the flow that is at `x_t` at the time t."""
        z = flat(given.z)
        z /= jnp.sqrt(jnp.square(z).mean(axis=1, keepdims=True) + 1e-12)
        known = sinusoids(20 * t, 16, 20), z, given.motion
        context = nn.silu(sum(self.dense(_CONTEXT)(part) for part in known))
        # The best linear guess of the end, were it as large as the noise.
        seen = x_t * (t / (t**2 + (1 - t) ** 2))[:, None, None, None]

        pixels = jnp.concatenate([seen, _centred(given.decoded)], axis=-1)
        top = self.conv(self.width)(to_cells(pixels, 2))
        low = self.dense(2 * self.width)(with_positions(to_cells(nn.silu(top), 2)))
        low = self.block(_Block, "before")(low, context)
        low = self.block(_Block, "after")(low + self._from_source(low, given.source), context)
        top += from_cells(self.dense(4 * self.width)(low), 2) / 2
        top = self.block(_Block, "up")(top, context)

        found = self.dense(8 * x_t.shape[-1], kernel_init=nn.initializers.zeros)(top)
        guess, trust = jnp.split(from_cells(found, 2).astype(jnp.float32), 2, axis=-1)
        return guess + trust * seen

    def _from_source(self, x: Maps, source: Maps) -> Maps:
        width = x.shape[-1]
        cells = nn.silu(self.dense(width)(with_positions(to_cells(_centred(source), 4))))
        query, key, value = (
            einops.rearrange(self.dense(width)(maps), "b h w (n d) -> b (h w) n d", n=_HEADS)
            for maps in (x, cells, cells)
        )
        attended = nn.dot_product_attention(query, key, value).reshape(x.shape)
        return self.dense(width, kernel_init=nn.initializers.zeros)(attended)


def loss(
    network: GenerativeDecoder, params: Any, given: Given, target: Maps, noise: Maps, t: Times
) -> Scalar:
    """Equation 14 from the noise to the target's detail, with each time weighted by (1 - t)²."""
    detail = (target - given.decoded) / _NOISE
    x_t, _ = flow.path(noise, detail, t)
    end: Any = network.apply({"params": params}, x_t, t, given)
    return jnp.square(end - detail).mean()


def drawn(
    network: GenerativeDecoder,
    params: Any,
    given: Given,
    key: PRNGKeyArray | None,
    steps: int | None = None,
) -> Maps:
    """A sample of each view, or without a key the best guess."""

    def velocity(x_t: Maps, t: Times) -> Maps:
        end: Any = network.apply({"params": params}, x_t, t, given)
        return (end - x_t) / (1 - t)[:, None, None, None]

    if key is None:
        detail = flow.correct(velocity, jnp.zeros_like(given.decoded), steps=1)
    else:
        noise = jax.random.normal(key, given.decoded.shape)
        detail = flow.correct(velocity, noise, network.solver_steps if steps is None else steps)
    return jnp.clip(given.decoded + _NOISE * detail, 0, 1)


def _centred(pictures: Maps) -> Maps:
    return 4 * (pictures - pictures.mean(axis=(1, 2), keepdims=True))
