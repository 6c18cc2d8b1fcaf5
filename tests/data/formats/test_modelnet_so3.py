"""ModelNet10-SO(3), written in its documented layout."""

import io
import os
import pickle

import lmdb
import numpy as np
import pytest
from numpy.testing import assert_allclose
from PIL import Image
from scipy.spatial.transform import Rotation

from rlf_jax import data
from rlf_jax.data.views import NO_SPLIT, SPLITS
from tests.data.capture.spoilt_poses import cause

OOD = SPLITS.index("ood")


def write_modelnet_so3(root, images, poses, name="train_20V", model="night_stand_0107"):
    folder = root / f"{name}.Rawjpg.lmdb"
    folder.mkdir(parents=True)
    keys = [f"{model}.v{i + 1:03d}" for i in range(len(images))]
    with lmdb.open(str(folder)) as database, database.begin(write=True) as transaction:
        for key, image in zip(keys, images, strict=True):
            content = io.BytesIO()
            Image.fromarray(image).save(content, "JPEG", quality=100, subsampling=0)
            transaction.put(key.encode(), content.getvalue())
    quaternions = Rotation.from_matrix(poses).inv().as_quat(scalar_first=True)
    stored = dict(zip(keys, quaternions, strict=True))
    (folder / "viewID2quat.pkl").write_bytes(pickle.dumps(stored, protocol=2))
    return root


@pytest.fixture(scope="module")
def scene():
    views = data.render_views(data.Rendering("uniform", views=12, objects=1))
    return np.array(views.images), views.poses.astype(float)


def test_a_scene_reads_as_it_was_written(scene, tmp_path):
    images, poses = scene
    views = data.read_views(write_modelnet_so3(tmp_path, images, poses))
    assert_allclose(views.poses, poses, atol=1e-5)
    assert_allclose(views.images, images.astype(int), atol=6)  # JPEG's rounding
    assert views.objects.tolist() == [0] * 12


def test_modelnet_so3_takes_its_test_folder_as_ood(scene, tmp_path):
    write_modelnet_so3(tmp_path, *scene)
    write_modelnet_so3(tmp_path, *scene, name="test_20V", model="sofa_0001")
    views = data.read_views(tmp_path)
    assert views.object_names == ("night_stand_0107", "sofa_0001")
    assert views.declared_splits.tolist() == [NO_SPLIT] * 12 + [OOD] * 12


def test_a_pickle_runs_no_code(scene, tmp_path):
    class MakesAFolder:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    write_modelnet_so3(tmp_path, *scene)
    next(tmp_path.glob("*/*.pkl")).write_bytes(pickle.dumps(MakesAFolder()))
    with pytest.raises(ValueError, match="not allowed"):
        data.read_views(tmp_path)
    assert not (tmp_path / "ran").exists()


def test_the_pose_check_guards_the_convention(tmp_path):
    views = data.render_views(data.Rendering("uniform", views=40, objects=1), 24)
    for name, poses, expected in (("a", views.poses, "none"), ("b", views.poses.mT, "inverted")):
        root = write_modelnet_so3(tmp_path / name, np.array(views.images), poses)
        assert cause(data.read_views(root, 24, check_poses=False)) == expected
