import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.spatial.transform import Rotation

from rlf_jax.data import poses
from rlf_jax.groups import rotations

pytestmark = pytest.mark.usefixtures("strict_ranks")
TURNS = Rotation.concatenate([Rotation.random(20, 0), Rotation.from_rotvec(np.pi * np.eye(3))])


@pytest.mark.parametrize("order", ["wxyz", "xyzw"])
def test_quaternions_agree_with_scipy(order):
    quaternions = TURNS.as_quat(scalar_first=order == "wxyz")
    assert_allclose(
        rotations.from_quaternion(3 * quaternions, order=order), TURNS.as_matrix(), atol=1e-6
    )
    back = np.asarray(rotations.to_quaternion(TURNS.as_matrix(), order=order))
    assert_allclose(np.abs(np.sum(back * quaternions, axis=-1)), 1, atol=1e-6)


def test_quaternion_order_is_never_guessed():
    turn = rotations.from_quaternion([0, 0, 0.38268, 0.92388], order="xyzw")
    assert_allclose(turn[:, 0], [0.70711, 0.70711, 0], atol=1e-4)
    with pytest.raises(TypeError):
        rotations.from_quaternion([1, 0, 0, 0])
    with pytest.raises(ValueError, match="order"):
        rotations.from_quaternion([1, 0, 0, 0], order="zyxw")


def test_euler_angles_agree_with_scipy():
    angles = np.random.default_rng(0).uniform(-3, 3, (10, 3))
    expected = Rotation.from_euler("ZYZ", angles).as_matrix()
    assert_allclose(rotations.from_euler_zyz(*angles.T), expected, atol=1e-6)


@pytest.mark.parametrize(("azimuth", "elevation"), [(0, 0), (40, 25), (200, -60), (75, 90)])
def test_camera_looks_at_the_origin(azimuth, elevation):
    a, e = np.radians([azimuth, elevation])
    backward = [np.cos(e) * np.cos(a), np.cos(e) * np.sin(a), np.sin(e)]
    right = [-np.sin(a), np.cos(a), 0]
    expected = [right, np.cross(backward, right), backward]
    assert_allclose(rotations.from_camera_angles(a, e), expected, atol=1e-6)
    rolled = poses.from_camera_degrees(azimuth, elevation, 30.0)
    assert_allclose(rotations.from_camera_angles(a, e, np.pi / 6), rolled, atol=1e-6)


def test_wahba_never_takes_the_mirror():
    source = np.array([[-1, 0, 0], [0, 2, 0], [0, 1, 0], [0, 1, 1]], float)
    target = np.array([[0, -1, -1], [0, -1, 0], [0, 0, 0], [-1, 0, 0]], float)
    source, target = (source - source.mean(0)).T, (target - target.mean(0)).T
    turn = np.asarray(rotations.wahba(source, target))
    assert np.linalg.det(turn) == pytest.approx(1, abs=1e-5)
    assert np.linalg.norm(turn @ source - target) / 2 == pytest.approx(0.69477, abs=1e-5)


@pytest.mark.parametrize("rank", [0, 1, 2])
def test_wahba_of_degenerate_vectors_is_a_rotation(rank):
    source = np.diag(np.arange(3) < rank) @ np.random.default_rng(0).normal(size=(3, 5))
    target = TURNS[0].as_matrix() @ source
    turn = np.asarray(rotations.wahba(source, target))
    assert_allclose(turn @ turn.T, np.eye(3), atol=1e-5)
    assert np.linalg.det(turn) == pytest.approx(1, abs=1e-5)
    assert_allclose(turn @ source, target, atol=1e-5)
