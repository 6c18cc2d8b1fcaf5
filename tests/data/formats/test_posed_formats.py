"""The formats that store full poses."""

import json

import numpy as np
import pytest
from numpy.testing import assert_allclose

from rlf_jax import data
from rlf_jax.data.views import NO_SPLIT, SPLITS
from tests.data import samples as formats
from tests.support import assert_same_views

OOD = SPLITS.index("ood")


@pytest.fixture(scope="module")
def scene():
    views = data.render_views(data.Rendering("uniform", views=12, objects=1))
    return np.array(views.images), views.poses.astype(float)


def all_relative(poses):
    return poses[:, None] @ poses[None].swapaxes(2, 3)


def edit_frames(root, change):
    file = root / "transforms.json"
    content = json.loads(file.read_text())
    change(content["frames"])
    file.write_text(json.dumps(content))


@pytest.mark.parametrize(
    "write",
    [
        formats.write_quaternion_table,
        formats.write_angle_table,
        formats.write_nerf,
        formats.write_abo,
    ],
)
def test_one_scene_reads_the_same_in_every_format(write, scene, tmp_path):
    images, poses = scene
    views = data.read_views(write(tmp_path, images, poses))
    assert_allclose(all_relative(views.poses), all_relative(poses), atol=1e-5)
    assert_allclose(views.images, images.astype(int), atol=6)  # JPEG's rounding
    assert views.objects.tolist() == [0] * 12


def times(stretch):
    def change(frames):
        matrix = np.array(frames[3]["transform_matrix"])
        matrix[:3, :3] = matrix[:3, :3] @ stretch
        frames[3]["transform_matrix"] = matrix.tolist()

    return change


def test_a_scale_is_removed(scene, tmp_path):
    edit_frames(formats.write_nerf(tmp_path, *scene), times(0.25 * np.eye(3)))
    assert_allclose(data.read_views(tmp_path).poses, scene[1], atol=1e-6)


@pytest.mark.parametrize(
    ("stretch", "cause"),
    [
        ([[1, 0.1, 0], [0, 1, 0], [0, 0, 1]], "sheared"),
        (np.diag([1, 1, -1]), "mirror"),
        (np.full((3, 3), np.nan), "NaN"),
        (np.zeros((3, 3)), "no rotation"),
    ],
)
def test_what_is_no_rotation_is_refused_by_file_and_frame(stretch, cause, scene, tmp_path):
    edit_frames(formats.write_nerf(tmp_path, *scene), times(stretch))
    with pytest.raises(ValueError, match=f"transforms.json, frame 3.*{cause}"):
        data.read_views(tmp_path)


def test_frames_without_an_image_are_counted(scene, tmp_path):
    formats.write_nerf(tmp_path, *scene)
    for lost in (2, 5):
        (tmp_path / "train" / f"r_{lost}.png").unlink()
    views = data.read_views(tmp_path)
    assert_allclose(views.poses, np.delete(scene[1], [2, 5], axis=0), atol=1e-6)
    assert views.notes[0].startswith("2 frames")


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_transforms_as_windows_saves_them(encoding, scene, tmp_path):
    clean = data.read_views(formats.write_nerf(tmp_path, *scene))
    file = tmp_path / "transforms.json"
    file.write_text(file.read_text().replace("/", "\\\\"), encoding, newline="\r\n")
    assert_same_views(data.read_views(file), clean)


def test_opencv_cameras_are_refused(scene, tmp_path):
    def flip(frames):
        for frame in frames:
            frame["transform_matrix"] = (
                np.array(frame["transform_matrix"]) * [1, -1, -1, 1]
            ).tolist()

    edit_frames(formats.write_nerf(tmp_path, *scene), flip)
    assert len(formats.settled(tmp_path, "OpenCV")[0]) == 12


def test_a_folder_of_scenes_keeps_their_own_splits(scene, tmp_path):
    images, poses = scene
    formats.write_nerf(tmp_path / "chair", images[:4], poses[:4], "transforms_train.json")
    formats.write_nerf(tmp_path / "chair", images[4:6], poses[4:6], "transforms_test.json", "test")
    formats.write_nerf(tmp_path / "drums", images[:3], poses[:3])
    views = data.read_views(tmp_path)
    assert views.object_names == ("chair", "drums")
    assert views.declared_splits.tolist() == [0] * 4 + [2] * 2 + [NO_SPLIT] * 3


def test_abo_has_an_orbit_for_each_environment_and_official_test_objects(scene, tmp_path):
    splits = (("B01", "TRAIN"), ("B02", "TEST"))
    views = data.read_views(formats.write_abo(tmp_path, *scene, splits, environments=3))
    assert np.bincount(views.orbits).tolist() == [12] * 6
    assert views.declared_splits.tolist() == [NO_SPLIT] * 36 + [OOD] * 36
