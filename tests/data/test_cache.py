import shutil
import types

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from rlf_jax import data
from rlf_jax.data import images
from tests.support import noise, save


@pytest.fixture
def folder(tmp_path):
    for number in range(4):
        save(tmp_path / "data" / f"{number}.bmp", noise(number))
    (tmp_path / "data" / "views.csv").write_text(
        "path,object,angle\n" + "".join(f"{n}.bmp,a,{90 * n}\n" for n in range(4))
    )
    return tmp_path / "data"


def test_images_are_decoded_once(folder, monkeypatch):
    first = data.read_views(folder, 8)
    monkeypatch.setattr(images, "opened", None)
    again = data.read_views(folder, 8)
    assert isinstance(again.images, np.memmap)
    assert_array_equal(first.images, again.images)


def test_a_changed_file_is_noticed_and_a_moved_folder_is_the_same_data(folder, tmp_path):
    before = data.read_views(folder, 8).fingerprint
    assert data.read_views(shutil.copytree(folder, tmp_path / "moved"), 8).fingerprint == before
    save(folder / "2.bmp", noise(9))
    after = data.read_views(folder, 8)
    assert_array_equal(after.images[2], noise(9))
    assert after.fingerprint != before


@pytest.mark.parametrize("limit", ["budget", "disk"])
def test_what_does_not_fit_is_streamed(limit, folder, tmp_path, monkeypatch):
    cached = data.read_views(folder, 8)
    if limit == "disk":
        monkeypatch.setattr(shutil, "disk_usage", lambda _: types.SimpleNamespace(free=100))
    streamed = data.read_views(folder, 8, cache=data.Cache(tmp_path / "c", int(limit == "disk")))
    assert "streamed" in streamed.notes[0]
    assert not list(tmp_path.glob("c/*/*.pixels"))
    assert streamed.fingerprint == cached.fingerprint
    for index in (2, -1, slice(1, 3), np.array([[3, 0], [0, 0]])):
        assert_array_equal(streamed.images[index], cached.images[index])


def test_the_budget_holds(folder, tmp_path):
    for size in (8, 9, 10):
        data.read_views(folder, size, cache=data.Cache(tmp_path / "c", budget_gb=2200e-9))
    assert sorted(f.stat().st_size for f in tmp_path.glob("c/*/*.pixels")) == [12 * 81, 12 * 100]


def test_a_truncated_entry_is_made_again(folder, tmp_path):
    data.read_views(folder, 8, cache=data.Cache(tmp_path / "c"))
    next(tmp_path.glob("c/*/*.pixels")).write_bytes(b"short")
    assert_array_equal(
        data.read_views(folder, 8, cache=data.Cache(tmp_path / "c")).images[3], noise(3)
    )
