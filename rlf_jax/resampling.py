"""Reading pictures and feature maps between their pixels."""

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float


def bilinear(
    grid: Float[Array, "height width channels"],
    rows: Float[Array, " *points"],
    columns: Float[Array, " *points"],
) -> Float[Array, "*points channels"]:
    """The values at fractional indices. Beyond its edge, the grid continues as its edge.

    >>> bilinear(jnp.array([[[0.0], [4.0]]]), jnp.zeros(2), jnp.array([0.25, 9.0])).tolist()
    [[1.0], [4.0]]
    """
    height, width = grid.shape[:2]
    rows, columns = jnp.clip(rows, 0, height - 1), jnp.clip(columns, 0, width - 1)
    top, left = (jax.lax.stop_gradient(jnp.floor(p)) for p in (rows, columns))
    # The four corners side by side take one lookup, where map_coordinates takes four a channel.
    padded = jnp.pad(grid, ((0, 1), (0, 1), (0, 0)), "edge")
    corners = jnp.stack([padded[:-1, :-1], padded[:-1, 1:], padded[1:, :-1], padded[1:, 1:]], -2)
    index = top.astype(jnp.int32) * width + left.astype(jnp.int32)
    found = corners.reshape(height * width, 4, -1).at[index].get(mode="promise_in_bounds")
    right, down = (columns - left)[..., None], (rows - top)[..., None]
    a, b, c, d = jnp.unstack(found, axis=-2)
    return (1 - down) * (a + right * (b - a)) + down * (c + right * (d - c))


def resized(
    x: Float[Array, "... height width channels"], side: int, method: str = "linear"
) -> Float[Array, "... side side channels"]:
    return jax.image.resize(x, (*x.shape[:-3], side, side, x.shape[-1]), method)
