import numpy as np
import pytest
from numpy.testing import assert_allclose

from rlf_jax import data
from rlf_jax.data import poses
from rlf_jax.data.splits import draw_split
from rlf_jax.render import layouts, mesh_files, raycast
from tests.support import slow


@pytest.mark.parametrize(
    ("name", "shape", "objects", "ood_objects"),
    [
        ("coil-20", (1440, 28, 28, 1), 20, 1),
        slow("eth-80", (3280, 28, 28, 3), 80, 8),
        ("lego", (100, 28, 28, 3), 1, 0),
        slow("mnist", (70_000, 28, 28, 1), 70_000, 10_000),
    ],
)
def test_counts(name, shape, objects, ood_objects, real_data):
    views = data.read_views(real_data / name, 28)
    assert (views.images.shape, len(views.object_names), views.notes) == (shape, objects, ())
    assert draw_split(views).counts().get("ood", {"objects": 0})["objects"] == ood_objects


def test_lego_cameras_are_upright_and_above_the_object(real_data):
    views = data.read_views(real_data / "lego", 28)
    assert np.all(poses.camera_degrees(views.poses)[1] > 0)
    assert_allclose(views.poses[:, 0, 2], 0, atol=1e-5)
    assert np.all(views.poses[:, 1, 2] > 0)


def test_our_orbit_is_kubrics(real_data):
    stored = np.load(real_data / "kubric-complex-brdf" / "cameras.npz")
    # The file has Y up, and the dataset's world has Z up.
    positions = np.stack([stored[f"world_mat_inv_{i}"][[0, 2, 1], 3] for i in range(24)])
    ours = layouts.plan("orbit", 24)[0].cameras
    assert_allclose(raycast.CAMERA_DISTANCE * ours[:, 2], positions, atol=1e-3)


def test_glued_off_headers(real_data):
    files = sorted((real_data / "modelnet10" / "glued_header").rglob("*.off"))
    assert len(files) == 2
    for file in files:
        faces = int(file.read_text().split()[1])
        assert len(mesh_files.read_mesh(file, "z").triangles) == faces
