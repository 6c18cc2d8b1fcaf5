"""ENR (Dupont et al., 2020): the latent is a grid of voxels, which is turned by resampling."""

import itertools

import einops
import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from rlf_jax.groups.base import EXACT
from rlf_jax.groups.rotations import Rotations
from rlf_jax.multiview.harmonics import voxels
from rlf_jax.multiview.hourglass import ConvBlock, Hourglass, with_positions
from rlf_jax.networks.layers import from_cells, to_cells
from rlf_jax.rivals.method import Method, Pictures

Volumes = Float[Array, "*batch depth height width features"]

_PATCH = 4  # Pixels along a voxel's side, as in the authors' model.


class ENR(Method):
    """Rotates a latent grid of voxels. It trains on pairs, with a pixel loss alone.

    2D convolutions, an inverse projection and 3D convolutions make the scene, which is cut to a
    ball and turned. The same steps in reverse draw it.

    Attributes:
        features: The number of features in each voxel.
        widths: The 2D convolutions' widths, at the voxels' resolution and at each halving of it.
        blocks: The number of 3D convolutions before the rotation, and after it.
    """

    suits = ("so3",)

    batch_size: int = 8
    features: int = 16
    widths: tuple[int, ...] = (48, 64)
    blocks: int = 1

    @nn.compact
    def predict(self, sources: Pictures, g: Rotations) -> Pictures:
        width, cells = self.widths[0], sources.shape[1] // _PATCH
        x = with_positions(to_cells(self.task.standardised(sources), _PATCH))
        x, _ = Hourglass(widths=self.widths)(nn.Dense(width)(x))
        x = nn.Dense(cells * self.features)(nn.silu(nn.Dense(2 * width)(x)))
        scene = self._in_3d(einops.rearrange(x, "b h w (d f) -> b d h w f", d=cells))

        # A cube's corners would leave the grid when it turns.
        ball = np.linalg.norm(voxels(cells), axis=-1, keepdims=True) <= 1
        scene = self._in_3d(jax.vmap(turned_volume)(scene * ball[None], g))

        x = with_positions(einops.rearrange(scene, "b d h w f -> b h w (d f)"))
        x = nn.Dense(width)(nn.silu(nn.Dense(2 * width)(x)))
        x, _ = Hourglass(widths=self.widths, symmetric=False)(x)
        x = ConvBlock()(from_cells(nn.Dense(4 * (width // 3))(x), 2))
        x = nn.Dense(4 * sources.shape[3], kernel_init=nn.initializers.zeros)(x)
        return self.task.restored(from_cells(x, 2))

    def _in_3d(self, x: Volumes) -> Volumes:
        """Residual 3 x 3 x 3 convolutions, as 2D ones on three slices, which a CPU runs faster."""
        for _ in range(self.blocks):
            padded = jnp.pad(x, ((0, 0), (1, 1), (0, 0), (0, 0), (0, 0)))
            slices = jnp.concatenate([padded[:, :-2], x, padded[:, 2:]], axis=-1)
            hidden = nn.silu(nn.Conv(self.features, (3, 3))(slices))
            x += nn.Dense(self.features, kernel_init=nn.initializers.zeros)(hidden)
        return x


def turned_volume(volume: Volumes, g: Rotations) -> Volumes:
    """What was at p is now at g p, by trilinear interpolation. Zeros come in from outside."""
    cells, rows = len(volume), volume.reshape(-1, volume.shape[3])
    x, y, z = jnp.matmul(voxels(cells).reshape(-1, 3), g, precision=EXACT).T
    places = (jnp.stack([1 - z, 1 - y, 1 + x], axis=-1)[None] * cells - 1) / 2
    corners = jnp.floor(places) + np.array(list(itertools.product((0, 1), repeat=3)))[:, None]
    is_inside = (corners >= 0) & (corners < cells)
    weights = jnp.prod((1 - jnp.abs(places - corners)) * is_inside, axis=-1, keepdims=True)
    # One lookup takes every feature of a corner, where map_coordinates takes one for each.
    depth, row, column = jnp.unstack(jnp.clip(corners, 0, cells - 1).astype(int), axis=-1)
    found = rows.at[(depth * cells + row) * cells + column].get(mode="promise_in_bounds")
    return (weights * found).sum(axis=0).reshape(volume.shape)
