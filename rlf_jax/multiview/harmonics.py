"""A basis for volumes, in which turning the volume is the group's action on a latent.

Each function is a spherical Bessel function of the radius times a spherical harmonic. SO(3) sorts
them into rows by degree and order. SO(2), its subgroup about the vertical, sorts them by order.
"""

import functools
from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int
from scipy import special

from rlf_jax.camera_angles import from_camera_degrees
from rlf_jax.groups import SO2, SO3

_RADIUS = 1.15  # In half sides of the picture. Every function is zero from here outward.
_BANDWIDTH = 0.76  # As a share of the highest frequency that the grid can hold.


class Basis(NamedTuple):
    """`places` is where each function's coefficient stands in the flattened `[dim, slots]`."""

    functions: Float[np.ndarray, "voxels functions"]
    places: Int[np.ndarray, " functions"]


def voxels(cells: int) -> Float[np.ndarray, "depth height width 3"]:
    """Their centres, with x to the right, y up and z toward the camera. The nearest come first."""
    steps = (2 * np.arange(cells) + 1) / cells - 1
    z, y, x = np.meshgrid(-steps, -steps, steps, indexing="ij")
    return np.stack([x, y, z], axis=-1)


@functools.cache
def basis(group: SO2 | SO3, elevation: float, cells: int, slots: int) -> Basis:
    """For each row of the latent, its smoothest functions, up to `slots` of them."""
    points = voxels(cells).reshape(-1, 3)
    if isinstance(group, SO2):
        # A camera that moves one way round sees the object turn the other.
        points = points @ from_camera_degrees(0, elevation) * [1, -1, 1]
    radii = np.linalg.norm(points, axis=1)
    polar, azimuth = np.arccos(points[:, 2] / radii), np.arctan2(points[:, 1], points[:, 0])
    waves = _waves(_BANDWIDTH * np.pi * cells / 2 * _RADIUS)

    @functools.cache
    def radial(root: float, degree: int) -> np.ndarray:
        norm = np.sqrt(_RADIUS**3 / 2) * abs(special.spherical_jn(degree + 1, root))
        return special.spherical_jn(degree, root * np.minimum(radii / _RADIUS, 1)) / norm

    functions, places = [], []
    for row, (only, order) in enumerate(_rows(group)):
        fitting = [wave for wave in waves if wave[1] >= abs(order) and only in (None, wave[1])]
        for slot, (root, degree) in enumerate(fitting[:slots]):
            functions.append(radial(root, degree) * _harmonic(degree, order, polar, azimuth))
            places.append(row * slots + slot)
    matrix = np.stack(functions, axis=1) * (2 / cells) ** 1.5
    return Basis(matrix.astype(np.float32), np.array(places))


def _rows(group: SO2 | SO3) -> list[tuple[int | None, int]]:
    """The degree, if the row has just one, and the order. A negative order is a sine."""
    degrees = range(1, group.max_degree + 1)
    if isinstance(group, SO2):
        return [(None, 0), *((None, sign * order) for order in degrees for sign in (1, -1))]
    orders = {1: (1, -1, 0)}  # x, y, z
    return [(0, 0), *((n, m) for n in degrees for m in orders.get(n, range(-n, n + 1)))]


def _waves(highest: float) -> list[tuple[float, int]]:
    """The roots of the spherical Bessel functions, with their degrees, from the lowest up."""
    x = np.arange(1, highest, 0.01)
    found = []
    for degree in range(int(highest)):
        y = special.spherical_jn(degree, x)
        before = np.flatnonzero(y[:-1] * y[1:] < 0)
        roots = x[before] + 0.01 * y[before] / (y[before] - y[before + 1])
        found += [(root, degree) for root in roots.tolist()]
    return sorted(found)


def _harmonic(degree: int, order: int, polar: np.ndarray, azimuth: np.ndarray) -> np.ndarray:
    """Real, and without the Condon-Shortley phase."""
    value = (-1) ** abs(order) * special.sph_harm_y(degree, abs(order), polar, azimuth)
    return (value.imag if order < 0 else value.real) * (np.sqrt(2) if order else 1)
