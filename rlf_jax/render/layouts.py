"""Where the camera and the light stand for each picture of an object."""

import numpy as np
from scipy.spatial.transform import Rotation

from rlf_jax.camera_angles import from_camera_degrees
from rlf_jax.render.raycast import Shots

_ORBIT_ELEVATION = 30.0
_SUN_ARC = (5.0, 175.0)
_UP = np.array([0.0, 0.0, 1.0])
# The lamp travels with the camera, as it does when an object turns before them both. It
# stands in the picture's vertical plane, so a mirrored picture truly shows a mirrored object.
_LAMP_IN_CAMERA = np.array([0.0, 0.6, 0.8])


def plan(layout: str, count: int, seed: int = 0, object_index: int = 0) -> tuple[Shots, np.ndarray]:
    """The `count` shots of one object, and the pose that each of them stands for."""
    rng = np.random.default_rng([seed, object_index, 1])
    if layout == "day_to_night":
        angles = np.radians(np.linspace(*_SUN_ARC, count))
        return _in_the_sun(np.zeros(count), angles), angles - angles[0]
    if layout == "turn_and_sun":
        azimuths, angles = np.radians([rng.uniform(0, 360, count), rng.uniform(*_SUN_ARC, count)])
        return _in_the_sun(azimuths, angles), np.column_stack([azimuths, angles])
    if layout == "orbit":
        azimuth = 360 * np.arange(count) / count
        cameras = from_camera_degrees(azimuth, _ORBIT_ELEVATION)
        return _lamplit(cameras, np.tile(_UP, (count, 1))), np.radians(azimuth)
    if layout == "hemisphere":
        # A Fibonacci spiral: equal areas in height, and the golden angle in azimuth.
        steps = np.arange(count)
        elevation = np.degrees(np.arcsin((steps + 0.5) / count))
        cameras = from_camera_degrees(180 * (3 - np.sqrt(5)) * steps, elevation)
        return _lamplit(cameras, np.tile(_UP, (count, 1))), cameras
    if layout == "uniform":
        cameras = Rotation.from_quat(rng.normal(size=(count, 4))).as_matrix()
        # A sky fixed to the object would give away which side of it is up.
        return _lamplit(cameras, cameras[:, 1]), cameras
    raise ValueError(f"no cameras are planned for the layout {layout!r}")


def _lamplit(cameras: np.ndarray, skies: np.ndarray) -> Shots:
    return Shots(cameras, _LAMP_IN_CAMERA @ cameras, skies)


def _in_the_sun(azimuths: np.ndarray, angles: np.ndarray) -> Shots:
    """The sun crosses from right to left on a great circle that leans toward the camera."""
    noon = np.array([np.sin(np.radians(25)), 0.0, np.cos(np.radians(25))])
    suns = np.outer(np.cos(angles), [0.0, 1.0, 0.0]) + np.outer(np.sin(angles), noon)
    suns = Rotation.from_rotvec(np.outer(azimuths, _UP)).apply(suns)
    cameras = from_camera_degrees(np.degrees(azimuths), _ORBIT_ELEVATION)
    return Shots(cameras, suns, np.tile(_UP, (len(angles), 1)), shadows=True)
