"""Poses on the host, in float64, so that a dataset reads the same on any device."""

import numpy as np
from etils import epy
from jaxtyping import Float, Int

from rlf_jax.camera_angles import from_camera_degrees as from_camera_degrees  # noqa: PLC0414
from rlf_jax.errors import UserError

with epy.lazy_imports():
    import scipy

Rotations = Float[np.ndarray, "... 3 3"]

# Loose enough for entries typed with three decimals.
ORTHOGONALITY_TOLERANCE = 5e-3


def from_wxyz(quaternion: np.ndarray, where: str) -> Float[np.ndarray, "3 3"]:
    """The rotation of a unit quaternion. `where` names it in the error."""
    if quaternion.shape != (4,) or not abs(np.linalg.norm(quaternion) - 1) < 0.02:
        raise UserError(f"{where}: {quaternion.tolist()} is not a unit quaternion")
    return scipy.spatial.transform.Rotation.from_quat(quaternion, scalar_first=True).as_matrix()


def from_camera_to_world(matrix: object, where: str) -> Float[np.ndarray, "3 3"]:
    """The object-to-camera rotation in a 4 x 4 or 3 x 4 matrix, with any uniform scale removed."""
    try:
        values = np.array(matrix, float)
    except (TypeError, ValueError):
        values = np.empty(0)
    if values.shape not in ((4, 4), (3, 4), (16,)):
        raise UserError(f"{where}: the pose must be a 4 x 4 matrix of numbers")
    values = values.reshape(-1, 4)
    if not np.isfinite(values).all():
        raise UserError(f"{where}: the pose holds NaN, infinity or null")
    if len(values) == 4 and np.abs(values[3, :3]).max() > 1e-4:
        raise UserError(f"{where}: the pose's last row is not 0, 0, 0, 1; is it transposed?")
    u, stretches, vt = np.linalg.svd(values[:3, :3])
    if np.ptp(stretches) >= ORTHOGONALITY_TOLERANCE * stretches[0]:
        raise UserError(f"{where}: the pose is sheared or unevenly scaled, so it is no rotation")
    if np.linalg.det(u @ vt) < 0:
        raise UserError(f"{where}: the pose is a mirror image (negative determinant)")
    return (u @ vt).T


def camera_degrees(poses: Rotations) -> tuple[np.ndarray, np.ndarray]:
    """The azimuth and the elevation of the cameras."""
    x, y, z = np.moveaxis(poses[..., 2, :], -1, 0)
    return np.degrees(np.arctan2(y, x)), np.degrees(np.arctan2(z, np.hypot(x, y)))


def nearest_first(candidates: np.ndarray, pose: np.ndarray) -> Int[np.ndarray, " candidates"]:
    """Their order by the angle from a pose, for SO(2) or SO(3)."""
    closeness = (candidates * pose[None]).sum((1, 2)) if pose.ndim else np.cos(candidates - pose)
    return np.argsort(-closeness, kind="stable")
