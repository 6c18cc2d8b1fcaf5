"""Where each cell of a result comes from. Points are (x, y), in cells from the top left corner."""

from typing import Any

import flax.struct
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float

from rlf_jax.groups.similarity import Origins
from rlf_jax.networks.layers import Maps
from rlf_jax.resampling import bilinear

Grid = tuple[int, int]  # Height, then width.

_SNAP = 1e-3  # In cells. cos(π/2) is not 0 in floating point, and a quarter turn must be exact.


class Warp(flax.struct.PyTreeNode):
    """An affine map for each row of a batch, from the result's `grid` back to the source.

    Attributes:
        corner: Of the box that is shown of the source. Beyond it, the box continues as its mirror
            image.
        sides: Of that box.
    """

    linear: Float[Array | np.ndarray, "batch 2 2"]
    offset: Float[Array | np.ndarray, "batch 2"]
    corner: Float[Array | np.ndarray, "batch 2"]
    sides: Float[Array | np.ndarray, "batch 2"]
    grid: Grid = flax.struct.field(pytree_node=False)

    def origins(self, fineness: int = 1) -> Origins:
        """With a `fineness`, both grids have that many times as many cells each way."""
        down, across = np.indices(fineness * np.array(self.grid), np.float32)[:, None, ..., None]
        offset, corner, sides = (
            fineness * x[:, None, None] for x in (self.offset, self.corner, self.sides)
        )
        linear = self.linear[:, None, None]
        points: Any = linear[..., 0] * (across + 0.5) + linear[..., 1] * (down + 0.5) + offset
        slack = jax.lax.stop_gradient(jnp.round(2 * points) / 2 - points)
        points = points + jnp.where(jnp.abs(slack) < _SNAP, slack, 0)
        copy = jnp.floor((points - corner) / sides)
        is_mirrored, inside = copy % 2 == 1, points - copy * sides
        indices = jnp.where(is_mirrored, 2 * corner + sides - inside, inside) - 0.5
        mirrors = jnp.where(is_mirrored, -1.0, 1.0)
        return Origins(indices[..., 1], indices[..., 0], mirrors, (copy == 0).all(axis=-1))

    def moved(self, z: Maps, fineness: int = 1) -> Float[Array, "batch rows columns channels"]:
        """ρ(g) z, the grid alone: the cells are read bilinearly, and are not corrected."""
        rows, columns, *_ = self.origins(fineness)
        return jax.vmap(bilinear)(z, rows, columns)

    @property
    def valid(self) -> Bool[Array, "batch height width"]:
        return self.origins().valid
