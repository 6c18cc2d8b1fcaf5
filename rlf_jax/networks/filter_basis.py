"""Filters that can be turned and mirrored by any element of a finite group."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Float

from rlf_jax.groups import FiniteGroup

_RING_WIDTH = 0.6
# The corners of the square would cut a wide outer ring unevenly.
_OUTER_RING_WIDTH = 0.5


class Harmonic(NamedTuple):
    """cos(order·φ - phase) on a Gaussian ring."""

    radius: int
    order: int
    phase: float


def harmonics(size: int) -> list[Harmonic]:
    """Each ring has only the orders that its few pixels can carry without aliasing."""
    return [
        Harmonic(radius, order, phase)
        for radius in range(size // 2 + 1)
        for order in range(radius + 2 if radius else 1)
        for phase in ((0.0, np.pi / 2) if order else (0.0,))
    ]


def turned_basis(group: FiniteGroup, size: int) -> Float[np.ndarray, "group size size basis"]:
    """ψ(g⁻¹(x - y)) for each element g, each pixel y around x, and each basis filter ψ.

    Where all of the group maps pixels to pixels, the basis is the pixels themselves.
    """
    if size < 1 or size % 2 == 0:
        raise ValueError(f"kernel_size must be odd, so that a filter has a centre; got {size}")
    down, right = np.indices((size, size)) - size // 2
    x, y = np.einsum("gji,jhw->ighw", group.plane_matrices(), np.stack([-right, down]))
    if 4 % group.n == 0:
        pixel = (size // 2 - np.rint(y)) * size + size // 2 + np.rint(x)
        return np.eye(size * size, dtype=np.float32)[pixel.astype(int)]
    distance, angle = np.hypot(x, y), np.arctan2(y, x)
    filters = []
    for radius, order, phase in harmonics(size):
        width = _OUTER_RING_WIDTH if radius == size // 2 else _RING_WIDTH
        ring = np.exp(-0.5 * ((distance - radius) / width) ** 2)
        if order:
            ring *= distance > 0  # The centre has no direction.
        norm = np.linalg.norm(ring[0]) / (2**0.5 if order else 1)
        filters.append(ring * np.cos(order * angle - phase) / norm)
    return np.stack(filters, axis=-1).astype(np.float32)
