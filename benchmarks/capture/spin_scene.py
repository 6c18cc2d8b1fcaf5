"""A turntable whose every view is known: patterned balls, before a backdrop that stands still."""

import numpy as np
from scipy import ndimage

_BALLS = (
    (0.35, 0.1, -0.2, 0.45),
    (-0.45, 0.2, 0.1, 0.35),
    (0.0, -0.5, 0.35, 0.3),
)  # x, y, z, radius
_DISTANCE = 5.0


def view(
    azimuth: float, elevation: float = 20, size: tuple[int, int] = (96, 80), fill: float = 1.0
) -> np.ndarray:
    """RGBA, from those degrees. The balls cover the share `fill` of the picture's width."""
    (width, height), (a, e) = size, np.radians([azimuth, elevation])
    back = np.array([np.cos(e) * np.cos(a), np.cos(e) * np.sin(a), np.sin(e)])
    right = np.array([-np.sin(a), np.cos(a), 0])
    rows, columns = np.indices((2 * height, 2 * width)) + 0.5
    x, y = (columns - width) / (width * fill), (height - rows) / (width * fill)
    near = np.hypot(x, y) < 1.1
    rays = np.outer(x[near], right) + np.outer(y[near], np.cross(back, right)) - _DISTANCE * back
    rays /= np.linalg.norm(rays, axis=1, keepdims=True)
    reach = np.full(len(rays), np.inf)
    for *centre, radius in _BALLS:
        offset = centre - _DISTANCE * back
        along = rays @ offset
        inside = radius**2 - offset @ offset + along**2
        reach = np.minimum(reach, np.where(inside > 0, along - np.sqrt(abs(inside)), np.inf))
    hit = np.isfinite(reach)
    points = _DISTANCE * back + reach[hit, None] * rays[hit]
    rng = np.random.default_rng(0)
    waves = np.sin(points @ rng.normal(0, 11, (3, 12)) + rng.uniform(0, 6, 12))
    samples = np.zeros((*x.shape, 4))
    colours = 0.5 + 0.45 * np.tanh(waves @ rng.normal(0, 0.4, (12, 3)))
    samples.reshape(-1, 4)[np.flatnonzero(near)[hit]] = np.column_stack(
        [colours, np.ones(hit.sum())]
    )
    pixels = samples.reshape(height, 2, width, 2, 4).mean(axis=(1, 3))
    pixels[..., :3] /= np.maximum(pixels[..., 3:], 1e-6)
    return np.rint(255 * pixels).astype(np.uint8)


def wall(size: tuple[int, int]) -> np.ndarray:
    """Mottled plaster, and the edge of a table across the middle."""
    width, height = size
    noise = ndimage.gaussian_filter(np.random.default_rng(1).normal(size=(height, width)), 2)
    levels = 170 + 15 * noise / noise.std() - 90 * (np.arange(height) > height // 2)[:, None]
    return np.clip(levels[..., None] + [15, 0, -15], 0, 255)


def before(picture: np.ndarray, backdrop: np.ndarray | float = 255) -> np.ndarray:
    """An RGBA picture as RGB."""
    alpha = picture[..., 3:] / 255
    return np.rint(alpha * picture[..., :3] + (1 - alpha) * backdrop).astype(np.uint8)
