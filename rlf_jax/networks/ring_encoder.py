"""An encoder that is equivariant to turns of the image plane before any training."""

import flax.linen as nn
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from rlf_jax.groups import Cyclic
from rlf_jax.groups.base import Latents
from rlf_jax.networks.autoencoder import LATENT_SCALE, Coder
from rlf_jax.networks.group_conv import GroupConv, LiftingConv, group_pool, spatial_pool
from rlf_jax.networks.layers import Maps

_RING_WIDTH = 0.6


class RingEncoder(Coder):
    """Group convolutions, averaged over the group and projected on rings x exp(imφ).

    It suits `SO2` latents of pictures that turn about their centre, and no other rotation.
    """

    rotations: int = 8
    features: int = 4

    @nn.compact
    def __call__(self, images: Maps) -> Latents:
        group, (dim, channels) = Cyclic(self.rotations), self.latent_shape
        x = nn.silu(LiftingConv(group, self.features, dtype=self.dtype)(images))
        x = nn.silu(GroupConv(group, self.features, 3, dtype=self.dtype)(spatial_pool(x)))
        rings = jnp.concatenate([_on_rings(m, dim // 2) for m in (images, group_pool(x))], axis=-1)
        # Each degree mixes its own rings alone, with complex weights, which commute with turns.
        mix = nn.initializers.variance_scaling(0.5, "fan_in", "normal", batch_axis=(0, 1))
        a, b = self.param("mix", mix, (2, dim // 2 + 1, rings.shape[-1], channels))
        weights = jnp.stack([jnp.stack([a, b]), jnp.stack([-b, a])]).astype(self.dtype)
        z = jnp.einsum("bmpk,pqmkc->bmqc", rings, weights).reshape(len(images), -1, channels)
        return LATENT_SCALE * jnp.concatenate([z[:, :1], z[:, 2:]], axis=1)


def _on_rings(maps: Maps, max_degree: int) -> Float[Array, "batch degrees 2 features"]:
    side = maps.shape[1]
    down, right = np.indices((side, side)) - (side - 1) / 2
    distance, angle = np.hypot(down, right), np.arctan2(-down, right)
    radii, degrees = np.arange(side // 2) + 0.25, np.arange(max_degree + 1)
    rings = np.exp(-0.5 * ((distance - radii[:, None, None]) / _RING_WIDTH) ** 2)
    rings /= np.linalg.norm(rings, axis=(1, 2), keepdims=True)
    phases = degrees[:, None, None] * angle
    waves = (
        np.stack([np.cos(phases), np.sin(phases)], 1)
        * ((distance > 0) | (degrees == 0)[:, None, None])[:, None]
    )
    # A ring of few pixels would alias the high degrees.
    carried = degrees[:, None] <= 2.5 * radii
    basis = np.einsum("mphw,rhw,mr->mprhw", waves, rings, carried).astype(maps.dtype)
    return jnp.einsum("mprhw,bhwc->bmprc", basis, maps).reshape(len(maps), len(degrees), 2, -1)
