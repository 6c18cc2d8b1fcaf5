"""The pose of a camera from its angles, in float64 and without JAX, so no device changes it."""

import numpy as np
from etils import epy
from jaxtyping import Float

with epy.lazy_imports():
    import scipy


def from_camera_degrees(
    azimuth: np.ndarray | float, elevation: np.ndarray | float, roll: np.ndarray | float = 0.0
) -> Float[np.ndarray, "... 3 3"]:
    """As `groups.rotations.from_camera_angles`, in degrees."""
    angles = np.stack(np.broadcast_arrays(-roll, elevation - 90, -azimuth - 90), axis=-1)
    return scipy.spatial.transform.Rotation.from_euler("ZXZ", angles, degrees=True).as_matrix()
