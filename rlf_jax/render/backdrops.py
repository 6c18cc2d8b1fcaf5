"""What stands behind an object: one plain colour, or a wall and a table with a soft shadow."""

import numpy as np
from jaxtyping import Float
from numpy.random import Generator

from rlf_jax.render import patterns, varied_cameras
from rlf_jax.render.varied_cameras import Frames, Route


def draw(
    rng: Generator, route: Route, framed: Frames, points: Float[np.ndarray, "points 3"], size: int
) -> Float[np.ndarray, "3 views size size"]:
    """As a screen shows it, behind an object with these points."""
    x, y = varied_cameras.plane_points(framed, size)
    if rng.random() < (0.45 if route.is_turntable else 0.15):
        plain = [np.zeros((3, 1)), np.ones((3, 1)), patterns.colour(rng)][rng.integers(3)]
        return np.broadcast_to(plain[..., None, None], (3, *x.shape))

    right, up, back = route.cameras.astype(np.float32).transpose(1, 2, 0)[..., None, None]
    eye = framed.distance * back
    rays = x * right + y * up - eye
    lowest, highest = points.min(axis=0), points.max(axis=0)
    reach = (np.float32(lowest[2]) - eye[2]) / np.minimum(rays[2], -1e-3)
    on_table = (eye + reach * rays).reshape(3, -1)
    in_picture = np.stack([x, y, 0 * x]).reshape(3, -1)

    wall = patterns.Pattern.draw(rng)
    wall = wall if rng.random() < 0.2 else wall._replace(layers=[])
    wall = wall._replace(ground=wall.ground + rng.uniform(0, 0.4) * (0.5 - wall.ground))
    table = patterns.colour(rng) if rng.random() < 0.3 else wall.ground * rng.uniform(0.95, 1.35)
    table = table * (1 + rng.uniform(0, 0.04) * patterns.Noise.draw(rng, 1.5)(on_table))
    footprint = ((highest - lowest)[:2, None] / 2).astype(np.float32)
    shadow = np.exp(-np.square(on_table[:2] / footprint).sum(axis=0))
    table = table * (1 - rng.uniform(0, 0.6) * shadow)
    edge = rng.uniform(1.5, 5) - np.hypot(*on_table[:2])
    share = np.clip(rng.uniform(0.5, 6) * edge, 0, 1)
    behind = wall(in_picture if route.is_turntable else (eye + 1.5 * rays).reshape(3, -1))
    colours = behind + share * (table - behind)
    colours = colours * (1 + rng.uniform(0, 0.08) * patterns.Noise.draw(rng, 0.7)(in_picture))
    return colours.reshape(3, *x.shape)
