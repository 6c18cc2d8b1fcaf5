"""Carrying a source's pixels to another view. Positions run from -1 to 1, with y up."""

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from rlf_jax.groups import SO2, SO3, rotations
from rlf_jax.groups.rotations import Rotations

Picture = Float[Array, "side side colours"]
Positions = Float[Array, "... side side"]


def orbit_camera(elevation: float) -> Float[np.ndarray, "3 3"]:
    """The object-to-camera rotation at azimuth 0, and this many degrees above the horizon."""
    cos, sin = np.cos(np.radians(elevation)), np.sin(np.radians(elevation))
    return np.array([[0, 1, 0], [-sin, 0, cos], [cos, 0, sin]])


def seen_by_camera(group: SO2 | SO3, g: Array, elevation: float) -> Rotations:
    """The rotation of the object in the camera's axes. An SO(2) orbit is at `elevation` degrees."""
    if isinstance(group, SO3):
        return g
    camera = orbit_camera(elevation).astype(np.float32)
    return jnp.einsum("ij,...jk,lk->...il", camera, rotations.about_axis("z", -g), camera)


def origins(rotation: Float[Array, "3 3"], depths: Positions) -> tuple[Positions, Positions]:
    """Where the source shows the point at each pixel's depth, through a long lens."""
    side = depths.shape[-1]
    steps = (2 * np.arange(side, dtype=np.float32) + 1) / side - 1
    x, y = (np.broadcast_to(grid, depths.shape) for grid in np.meshgrid(steps, -steps))
    across, up = (x * a + y * b + depths * c for a, b, c in rotation.T[:2])
    return across, up


def sampled(picture: Picture, x: Positions, y: Positions) -> Float[Array, "... side side colours"]:
    """Bilinearly. Beyond its edge, the picture continues as its edge."""
    side = len(picture)
    column, row = (jnp.clip((side * (1 + p) - 1) / 2, 0, side - 1) for p in (x, -y))
    left, top = (jax.lax.stop_gradient(jnp.floor(p)) for p in (column, row))
    # The four corners side by side take one lookup, where map_coordinates takes twelve.
    padded = jnp.pad(picture, ((0, 1), (0, 1), (0, 0)), "edge")
    corners = jnp.stack([padded[:-1, :-1], padded[:-1, 1:], padded[1:, :-1], padded[1:, 1:]], -2)
    index = top.astype(jnp.int32) * side + left.astype(jnp.int32)
    found = corners.reshape(side**2, 4, -1).at[index].get(mode="promise_in_bounds")
    right, down = (column - left)[..., None], (row - top)[..., None]
    a, b, c, d = jnp.unstack(found, axis=-2)
    return (1 - down) * (a + right * (b - a)) + down * (c + right * (d - c))
