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
    cells = jnp.asarray(grid).reshape(height * width, -1)

    # One lookup takes every channel of a corner, where map_coordinates takes one for each.
    def corner(below: int, beside: int) -> Array:
        row = jnp.minimum(top.astype(jnp.int32) + below, height - 1)
        column = jnp.minimum(left.astype(jnp.int32) + beside, width - 1)
        return cells.at[row * width + column].get(mode="promise_in_bounds")

    a, b, c, d = corner(0, 0), corner(0, 1), corner(1, 0), corner(1, 1)
    right, down = (columns - left)[..., None], (rows - top)[..., None]
    return (1 - down) * (a + right * (b - a)) + down * (c + right * (d - c))


def bilinear_or_zero(
    grid: Float[Array, "height width channels"],
    rows: Float[Array, " *points"],
    columns: Float[Array, " *points"],
) -> Float[Array, "*points channels"]:
    """The same, for a grid that is surrounded by zeros."""
    return bilinear(jnp.pad(grid, ((1, 1), (1, 1), (0, 0))), rows + 1, columns + 1)


def resized(
    x: Float[Array, "... height width channels"], side: int, method: str = "linear"
) -> Float[Array, "... side side channels"]:
    return jax.image.resize(x, (*x.shape[:-3], side, side, x.shape[-1]), method)
