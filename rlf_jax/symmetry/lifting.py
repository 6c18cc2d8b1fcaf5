"""Equivariant features from a network that is not equivariant."""

import math
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Float

from rlf_jax import resampling
from rlf_jax.groups import Cyclic, Dihedral

Grid = Float[Array, "_height _width channels"]


def lift(
    extract: Callable[[Grid], Any],
    group: Cyclic | Dihedral,
    picture: ArrayLike,
    *,
    side: int | None = None,
) -> Any:
    """The feature map F[x, g] = extract(g⁻¹·picture)[g⁻¹x], for which lift(g·I) = g·lift(I).

    That is exact for the symmetries of the pixel grid, and holds up to resampling for the rest.

    Args:
        extract: Any JAX function from one square picture to `[cells, cells, channels]` that
            cover it, or to a pytree of such arrays. It runs once for each element of the group.
        group: The turns, or the turns and mirrors.
        picture: `[height, width, channels]`.
        side: The side of the square that `extract` gets, in which the picture is centred and
            continued by its edge. By default, it is the least that holds every turned copy.

    Returns:
        `[rows, columns, group.dim, channels]` for each array: the cells that lie on the picture.

    >>> lift(lambda copy: jnp.cumsum(copy, axis=1), Dihedral(4), jnp.ones((6, 8, 3))).shape
    (6, 8, 8, 3)
    """
    pixels = jnp.asarray(picture)
    if pixels.ndim != 3:
        raise ValueError(f"expected a picture [H, W, channels], got {pixels.shape}")
    pixels = pixels.astype(jnp.promote_types(pixels.dtype, jnp.float32))
    height, width = pixels.shape[:2]
    matrices = group.plane_matrices()
    square = side or math.ceil((np.abs(matrices) @ [width, height]).max())

    def of_one_copy(matrix: Array) -> Any:
        def turned_back(cells: Grid) -> Grid:
            if cells.ndim != 3 or cells.shape[0] != cells.shape[1]:
                raise ValueError(f"extract must give [cells, cells, channels], got {cells.shape}")
            rows, columns = (max(round(x * len(cells) / square), 1) for x in (height, width))
            return _sampled(cells, matrix.T, rows, columns)

        return jax.tree.map(turned_back, extract(_sampled(pixels, matrix, square, square)))

    # One copy at a time stays in the processor's cache, and is faster than a batch.
    copies = jax.lax.map(of_one_copy, jnp.asarray(matrices, jnp.float32))
    return jax.tree.map(lambda maps: jnp.moveaxis(maps, 0, 2), copies)


def _sampled(grid: Grid, matrix: Float[Array, "2 2"], rows: int, columns: int) -> Grid:
    """x ↦ grid[matrix·x], bilinearly, with both grids centred on the origin and y up."""
    x, y = np.meshgrid(np.arange(columns) - (columns - 1) / 2, (rows - 1) / 2 - np.arange(rows))
    column = (grid.shape[1] - 1) / 2 + matrix[0, 0] * x + matrix[0, 1] * y
    row = (grid.shape[0] - 1) / 2 - matrix[1, 0] * x - matrix[1, 1] * y
    return resampling.bilinear(grid, row, column)
