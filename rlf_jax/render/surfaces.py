"""Smooth parts, each a grid of points that closes on itself along its second axis."""

import numpy as np
from jaxtyping import Float
from numpy.typing import ArrayLike

Grid = Float[np.ndarray, "_rings _points 3"]

_AROUND = np.linspace(0, 2 * np.pi, 24, endpoint=False)


def superquadric(radii: ArrayLike, upright: float = 1.0, level: float = 1.0) -> Grid:
    """An ellipsoid. An exponent near 0 squares its outline from the side, or from above."""
    latitude = np.linspace(-np.pi / 2, np.pi / 2, 13)
    radius, height = (_power(wave(latitude), upright) for wave in (np.cos, np.sin))
    return lathed(np.abs(radius), height, level) * np.asarray(radii)


def lathed(radii: ArrayLike, heights: ArrayLike, level: float = 1.0) -> Grid:
    """A profile turned about the vertical."""
    radius, height = np.asarray(radii)[:, None], np.asarray(heights)[:, None]
    x, y = (radius * _power(wave(_AROUND), level) for wave in (np.cos, np.sin))
    return np.stack(np.broadcast_arrays(x, y, height), axis=-1)


def tube(path: ArrayLike, first_radius: float, last_radius: float) -> Grid:
    """Closed at both ends, around a path that does not run along y."""
    centres = np.asarray(path, float)
    along = _unit(np.gradient(centres, axis=0))
    across = _unit(np.cross(along, [1e-3, 1, 0]))
    angles = _AROUND[::3, None]
    rings = np.cos(angles) * across[:, None] + np.sin(angles) * np.cross(along, across)[:, None]
    radii = np.linspace(first_radius, last_radius, len(centres))[:, None, None]
    ends = np.broadcast_to(centres[[0, -1], None], (2, len(angles), 3))
    return np.concatenate([ends[:1], centres[:, None] + radii * rings, ends[1:]])


def triangles(grid: Grid) -> tuple[Float[np.ndarray, "faces 3 3"], Float[np.ndarray, "faces 3 3"]]:
    """The corners and their normals."""
    down, around = np.gradient(grid, axis=0), np.roll(grid, -1, 1) - np.roll(grid, 1, 1)
    normals = np.cross(around, down)
    normals[[0, -1]] = normals[[1, -2]]  # An end may be a single point, with no direction.
    points = np.concatenate([grid, _unit(normals)], axis=-1)
    beside = np.roll(points, -1, axis=1)
    halves = (points[:-1], beside[:-1], beside[1:]), (points[:-1], beside[1:], points[1:])
    faces = np.concatenate([np.stack(half, axis=2).reshape(-1, 3, 6) for half in halves])
    return faces[..., :3], faces[..., 3:]


def _power(x: np.ndarray, exponent: float) -> np.ndarray:
    return np.sign(x.round(9)) * np.abs(x) ** exponent


def _unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-12)
