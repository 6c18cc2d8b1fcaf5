"""An autoencoder whose latent is the harmonics of a feature volume, so that ρ(g) turns the volume.

The channels come in slots of `features` each. The last slot is no part of the volume: its first
rows hold what belongs to the whole scene, such as the backdrop and the light.
"""

import einops
import flax.linen as nn
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from rlf_jax.groups import SO2, SO3
from rlf_jax.groups.base import Latents
from rlf_jax.multiview import harmonics, hourglass
from rlf_jax.multiview.hourglass import Hourglass
from rlf_jax.networks.autoencoder import LATENT_SCALE, Coder, flat
from rlf_jax.networks.layers import Maps, from_cells, to_cells
from rlf_jax.resampling import resized

Volumes = Float[Array, "batch features depth height width"]
_SCENE_ROWS = 9


class _Field(Coder):
    group: SO2 | SO3 = SO2(8)
    elevation: float = 30.0
    cells: int = 16
    patch: int = 2
    features: int = 8
    widths: tuple[int, ...] = (48, 64, 96)
    blocks: int = 1

    @property
    def slots(self) -> int:
        return self.latent_shape[1] // self.features - 1

    @property
    def scene_rows(self) -> int:
        return min(_SCENE_ROWS, self.group.dim)

    @property
    def basis(self) -> harmonics.Basis:
        return harmonics.basis(self.group, self.elevation, self.cells, self.slots)

    def to_harmonics(self, volumes: Volumes) -> Latents:
        functions, places = self.basis
        found = volumes.reshape(-1, self.cells**3) @ functions.astype(self.dtype)
        packed = jnp.zeros((self.group.dim * self.slots, len(found)), found.dtype)
        packed = packed.at[places].set(found.T, indices_are_sorted=True, unique_indices=True)
        return einops.rearrange(packed, "(r s) (b f) -> b r (s f)", s=self.slots, f=self.features)

    def to_volumes(self, z: Latents) -> Volumes:
        functions, places = self.basis
        packed = einops.rearrange(z, "b r (s f) -> (r s) (b f)", f=self.features)
        volumes = packed[places].T.astype(self.dtype) @ functions.T.astype(self.dtype)
        return volumes.reshape(len(z), self.features, *3 * (self.cells,))


class FieldEncoder(_Field):
    """It starts from the silhouette and the colours, drawn out along the line of sight."""

    @nn.compact
    def __call__(self, images: Maps) -> Latents:
        images = resized(images, self.cells * self.patch)
        backdrop = jnp.concatenate([images[:, 0], images[:, :, 0], images[:, :, -1]], 1).mean(1)
        images -= backdrop[:, None, None]
        silhouette = 1.5 * jnp.tanh(4 * jnp.square(images).mean(axis=-1, keepdims=True))
        seen = jnp.concatenate([silhouette, images], axis=-1)

        x = hourglass.with_positions(to_cells(seen, self.patch))
        trunk = Hourglass(self.dtype, self.rematerialise, self.widths, self.blocks)
        x, bottom = trunk(self.dense(self.widths[0])(x), backdrop / 4)
        x = self.dense(self.features * self.cells)(jnp.concatenate([x, nn.silu(x)], axis=-1))
        x = einops.rearrange(x, "b h w (f d) -> b f d h w", f=self.features)
        drawn = jnp.moveaxis(_widened(resized(seen, self.cells), self.features), -1, 1)
        z = self.to_harmonics(x / 2 + drawn[:, :, None])

        # The first numbers of the scene are the backdrop's colour, which no turn changes.
        learnt = self.dense(self.scene_rows * self.features - backdrop.shape[1])
        scene = jnp.concatenate([backdrop, learnt(flat(self.dense(16)(bottom)))], axis=-1)
        scene = _widened(scene, self.group.dim * self.features)
        return LATENT_SCALE * jnp.concatenate([z, scene.reshape(*z.shape[:2], -1)], axis=-1)


class FieldDecoder(_Field):
    """It starts from the volume's own colours in front of the backdrop."""

    @nn.compact
    def __call__(self, z: Latents) -> Maps:
        z, (size, _, colours) = z / LATENT_SCALE, self.image_shape
        volumes = self.to_volumes(z[..., : -self.features])
        scene = flat(z[:, : self.scene_rows, -self.features :])
        context, seen = nn.silu(self.dense(32)(scene)), _composited(volumes)

        columns = einops.rearrange(volumes, "b f d h w -> b h w (f d)")
        x = self.dense(self.widths[0])(hourglass.with_positions(seen))
        x += self.dense(self.widths[0])(columns) / 2
        x += self.dense(self.widths[0])(context)[:, None, None] / 2
        trunk = Hourglass(self.dtype, self.rematerialise, self.widths, self.blocks, symmetric=False)
        x, _ = trunk(x, context / 4)
        x = self.block(hourglass.ConvBlock, "last")(x)
        x = self.dense(self.patch**2 * colours, kernel_init=nn.initializers.zeros)(x)
        x = from_cells(x, self.patch)
        x += resized(seen[..., :colours], x.shape[1]) + scene[:, None, None, :colours]
        return resized(x, size, "cubic")


def _widened(x: Array, channels: int) -> Array:
    return jnp.pad(x, [*(x.ndim - 1) * [(0, 0)], (0, channels - x.shape[-1])])


def _composited(volumes: Volumes) -> Maps:
    """What the camera sees if feature 0 is a density: the features, the opacity and the depth."""
    cells = volumes.shape[2]
    density = nn.softplus(4 * volumes[:, 0] - 4)
    in_front = jnp.einsum("ed,bdhw->behw", np.tri(cells, k=-1, dtype=density.dtype), density)
    shares = jnp.exp(-in_front) * (1 - jnp.exp(-density))
    depths = np.linspace(2, -2, cells, dtype=density.dtype)[None, :, None, None]
    seen = (shares[:, None] * volumes[:, 1:]).sum(axis=2)
    shape = jnp.stack([2 * shares.sum(axis=1), (shares * depths).sum(axis=1)], axis=1)
    return einops.rearrange(jnp.concatenate([seen, shape], axis=1), "b f h w -> b h w f")
