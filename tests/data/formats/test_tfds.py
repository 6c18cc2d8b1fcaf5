"""Through the real library, on small datasets that it prepares here."""

import io

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from rlf_jax import data
from rlf_jax.data import images, poses
from rlf_jax.data.formats import tfds as reader
from tests.support import noise

pytest.importorskip("array_record.python", reason="no array-record for Python 3.15 or Windows")
tfds = pytest.importorskip("tensorflow_datasets")


@pytest.fixture(autouse=True)
def data_dir(tmp_path, monkeypatch):
    monkeypatch.setenv("TFDS_DATA_DIR", str(tmp_path))
    monkeypatch.setattr(tfds.core.utils.gcs_utils, "_is_gcs_disabled", True)
    return tmp_path


def as_stored(value):
    """Pictures as PNG files, since the library needs TensorFlow to encode arrays."""
    if np.ndim(value) != 3:
        return value
    content = io.BytesIO()
    images.to_pillow(value).save(content, "PNG")
    return content.getvalue()


def prepare(data_dir, name, splits):
    """Stores examples under the features that the library's own builder declares."""
    features = tfds.builder(name, data_dir=data_dir, try_gcs=False).info.features

    class Local(tfds.core.GeneratorBasedBuilder, skip_registration=True):
        VERSION = tfds.core.Version("9.0.0")

        def _info(self):
            return tfds.core.DatasetInfo(builder=self, features=features, disable_shuffling=True)

        def _split_generators(self, manager):
            return {split: self._generate_examples(rows) for split, rows in splits.items()}

        def _generate_examples(self, rows):
            for number, row in enumerate(rows):
                yield number, {name: as_stored(value) for name, value in row.items()}

    Local.name = name
    Local(data_dir=data_dir, file_format="array_record").download_and_prepare(
        download_config=tfds.download.DownloadConfig(try_download_gcs=False)
    )


@pytest.mark.parametrize("name", ["mnist", "fashion_mnist"])
def test_digits(name, data_dir):
    digits = noise(0, (5, 28, 28, 1))
    rows = [{"image": digit, "label": 0} for digit in digits]
    prepare(data_dir, name, {"train": rows[:3], "test": rows[3:]})
    views = data.read_views(f"tfds:{name}", 28)
    assert_array_equal(views.images, digits)
    assert views.in_plane
    assert views.declared_splits.tolist() == [-1, -1, -1, 3, 3]


def test_smallnorb_azimuth_17_is_340_degrees(data_dir):
    image = noise(0, (96, 96, 1))
    row = {"image": image, "image2": image, "instance": 4, "label_category": 1}
    row |= {"label_elevation": 2, "label_azimuth": 17, "label_lighting": 0}
    prepare(data_dir, "smallnorb", {"train": [row], "test": [row | {"instance": 0}]})
    azimuth, elevation = poses.camera_degrees(data.read_views("tfds:smallnorb").poses[0])
    assert_allclose([azimuth % 360, elevation], [340, 40], atol=1e-4)


def test_coil100(data_dir):
    image = noise(0, (128, 128, 3))
    rows = [
        {"image": image, "object_id": "obj7", "angle": a, "angle_label": str(a)} for a in (5, 355)
    ]
    prepare(data_dir, "coil100", {"train": rows})
    views = data.read_views("tfds:coil100")
    assert_allclose(np.degrees(views.poses), [5, 355], rtol=1e-6)
    assert views.object_names == ("obj7",)


def test_an_unprepared_dataset_names_the_extra(monkeypatch):
    monkeypatch.setattr(reader, "_has_tensorflow", lambda: False)
    with pytest.raises(ValueError, match=r"not prepared.*\[tensorflow\]"):
        data.read_views("tfds:mnist")
    with pytest.raises(ValueError, match="no known poses"):
        data.read_views("tfds:cifar10")
