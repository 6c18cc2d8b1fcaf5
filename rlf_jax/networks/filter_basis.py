"""Filters that can be turned and mirrored by any element of a finite group."""

import numpy as np
from jaxtyping import Float

from rlf_jax.groups import FiniteGroup

_POINTS_A_RING = 64
_SMOOTHNESS, _RIDGE = 1.5, 1e-4


def turned_basis(group: FiniteGroup, size: int) -> Float[np.ndarray, "group size size basis"]:
    """ψ(g⁻¹(x - y)) for each element g, each pixel y around x, and each basis filter ψ.

    Where all of the group maps pixels to pixels, the basis is the pixels themselves. Otherwise
    it is rings x angular harmonics. A ring reads the interpolated image, since a ring that is
    only sampled at the pixels answers to smooth images differently at 45°.
    """
    if size < 1 or size % 2 == 0:
        raise ValueError(f"kernel_size must be odd, so that a filter has a centre; got {size}")
    half, planes = size // 2, group.plane_matrices()
    if 4 % group.n == 0:
        down, right = np.indices((size, size)) - half
        x, y = np.einsum("gji,jhw->ighw", planes, np.stack([-right, down])).round().astype(int)
        return np.eye(size * size, dtype=np.float32)[(half - y) * size + half + x]
    points = _POINTS_A_RING * (1 + half // 8)
    circle = np.exp(2j * np.pi * np.arange(points) / points)
    x, y = np.einsum("gji,jp->igp", planes, np.stack([circle.real, circle.imag]))
    filters = []
    for radius in range(half + 1):
        rows, columns = (_interpolation(radius * p, half) for p in (circle.imag, -circle.real))
        # Higher orders would alias on so few pixels.
        for order in range(radius + 2 if radius else 1):
            ring = np.einsum("gp,ph,pw->ghw", (x + 1j * y) ** order, rows, columns)
            ring /= np.linalg.norm(ring[0])
            filters += [2**0.5 * ring.real, 2**0.5 * ring.imag] if order else [ring.real]
    return np.stack(filters, axis=-1).astype(np.float32)


def _interpolation(positions: np.ndarray, half: int) -> Float[np.ndarray, "positions cells"]:
    """The weights on cells -half to half that best predict a smooth signal between them."""
    cells = np.arange(-half, half + 1)

    def covariance(a: np.ndarray) -> np.ndarray:
        return np.exp(-0.5 * ((cells[:, None] - a) / _SMOOTHNESS) ** 2)

    known = covariance(cells) + _RIDGE * np.eye(len(cells))
    weights = np.linalg.solve(known, covariance(positions)).T
    return weights / weights.sum(axis=1, keepdims=True)
