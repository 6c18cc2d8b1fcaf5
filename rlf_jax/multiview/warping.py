"""Carrying a source's pixels to another view. Positions run from -1 to 1, with y up."""

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from rlf_jax.camera_angles import from_camera_degrees
from rlf_jax.groups import SO2, SO3, rotations
from rlf_jax.groups.rotations import Rotations
from rlf_jax.resampling import bilinear

Picture = Float[Array, "size size colours"]
Positions = Float[Array, "... side side"]


def seen_by_camera(group: SO2 | SO3, g: Array, elevation: float) -> Rotations:
    """The rotation of the object in the camera's axes. An SO(2) orbit is at `elevation` degrees."""
    if isinstance(group, SO3):
        return g
    camera = from_camera_degrees(0, elevation).astype(np.float32)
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
    column, row = ((len(picture) * (1 + p) - 1) / 2 for p in (x, -y))
    return bilinear(picture, row, column)
