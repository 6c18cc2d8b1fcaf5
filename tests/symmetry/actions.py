"""The action of a finite group on pictures and feature maps, through NumPy and SciPy."""

import jax
import numpy as np
from scipy import ndimage

_act = jax.jit(lambda group, g, z: group.act(g, z), static_argnums=0)


def grid_symmetries(group):
    return [g for g in range(group.dim) if 4 * g % group.n == 0]


def move(group, g, picture):
    """On axes 0 and 1: first the flip, then the counter-clockwise turn."""
    flip, turn = divmod(g, group.n)
    picture = np.asarray(picture)[::-1] if flip else np.asarray(picture)
    if 4 * turn % group.n == 0:
        return np.rot90(picture, 4 * turn // group.n)
    return ndimage.rotate(picture, 360 * turn / group.n, (1, 0), reshape=False)


def act(group, g, maps):
    return np.asarray(_act(group, g, move(group, g, maps)))


def smooth_picture(side, channels, seed=0, blur=3):
    """It fades to nothing at the edge of its disc, so that a turn loses no part of it."""
    noise = np.random.default_rng(seed).normal(size=(side, side, channels))
    radius = np.hypot(*(np.indices((side, side)) - (side - 1) / 2)) / (0.42 * side)
    picture = ndimage.gaussian_filter(noise, (blur, blur, 0))
    fading = np.cos(np.pi / 2 * np.minimum(radius, 1))[..., None] ** 2
    return (picture / picture.std() * fading).astype(np.float32)


def relative_error(found, expected):
    return np.linalg.norm(found - expected) / np.linalg.norm(expected)
