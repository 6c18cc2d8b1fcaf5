"""The many ways in which an object gets photographed: where from, with what lens, how framed."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Float
from numpy.random import Generator

from rlf_jax.camera_angles import from_camera_degrees


class Route(NamedTuple):
    """On a turntable, the light and the backdrop stay where they are in the picture."""

    cameras: Float[np.ndarray, "views 3 3"]
    is_turntable: bool


class Frames(NamedTuple):
    """The square that each picture shows of the plane through the object's centre."""

    distance: float
    centres: Float[np.ndarray, "views 2"]
    half_sides: Float[np.ndarray, " views"]
    outlines: Float[np.ndarray, "views 2 2"]  # The object's lowest and highest x and y.


def draw_route(rng: Generator, views: int) -> Route:
    if rng.random() < 0.4:
        step = 360 / views * rng.choice([0.3, 0.6, 1, 1])
        azimuths = rng.uniform(0, 360) + step * (np.arange(views) + rng.normal(0, 0.2, views))
        return Route(from_camera_degrees(azimuths, rng.uniform(0, 40)), True)
    elevations = np.degrees(np.arcsin(np.maximum(rng.uniform(-0.15, 1, views), 0)))
    return Route(from_camera_degrees(rng.uniform(0, 360, views), elevations), False)


def frames(rng: Generator, route: Route, points: Float[np.ndarray, "points 3"]) -> Frames:
    """From a tripod or by hand, or cropped to the object afterwards, picture by picture."""
    distance, views = float(np.exp(rng.uniform(np.log(3), np.log(15)))), len(route.cameras)
    seen = points @ route.cameras.mT
    projected = seen[..., :2] * distance / (distance - seen[..., 2:])
    outlines = np.stack([projected.min(axis=1), projected.max(axis=1)], axis=1)
    centres, half_sides = outlines.mean(axis=1), np.ptp(outlines, axis=1).max(axis=1) / 2
    if rng.random() < (0.35 if route.is_turntable else 0.05):
        return Frames(distance, centres, rng.uniform(1, 1.15) * half_sides, outlines)
    shake = rng.choice([0, 0.01, 0.03])
    half_sides = rng.uniform(1.02, 1.45) * half_sides.max() * rng.normal(1, shake, views)
    centres = (rng.random() < 0.5) * centres + rng.normal(0, shake, (views, 2))
    return Frames(distance, centres, half_sides, outlines)


def plane_points(framed: Frames, samples: int) -> Float[np.ndarray, "2 views samples samples"]:
    """The x and y that each sample of each picture looks at."""
    steps = (2 * np.arange(samples) + 1) / samples - 1
    grid = np.stack(np.meshgrid(steps, -steps)).astype(np.float32)[:, None]
    centres, half_sides = framed.centres.T.astype(np.float32), framed.half_sides.astype(np.float32)
    return centres[..., None, None] + half_sides[:, None, None] * grid
