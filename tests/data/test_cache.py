import concurrent.futures
import errno
import os
import shutil
import threading
import types

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from rlf_jax import data
from rlf_jax.data import cache, cache_files, images
from tests.data.samples import snapshot
from tests.support import noise, save


@pytest.fixture
def folder(tmp_path):
    for number in range(4):
        save(tmp_path / "data" / f"{number}.bmp", noise(number))
    (tmp_path / "data" / "views.csv").write_text(
        "path,object,angle\n" + "".join(f"{n}.bmp,a,{90 * n}\n" for n in range(4))
    )
    before = snapshot(tmp_path / "data")
    yield tmp_path / "data"
    assert snapshot(tmp_path / "data") == before


def test_images_are_decoded_once(folder, monkeypatch):
    first = data.read_views(folder, 8)
    monkeypatch.setattr(images, "opened", None)
    again = data.read_views(folder, 8)
    assert isinstance(again.images, np.memmap)
    assert_array_equal(first.images, again.images)


def test_a_changed_file_is_noticed_and_a_moved_folder_is_the_same_data(folder, tmp_path):
    before = data.read_views(folder, 8).fingerprint
    moved = shutil.copytree(folder, tmp_path / "moved")
    assert data.read_views(moved, 8).fingerprint == before
    save(moved / "2.bmp", noise(9))
    after = data.read_views(moved, 8)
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
        data.read_views(folder, size, cache=data.Cache(tmp_path / "c", budget_gb=2900e-9))
    assert sorted(f.stat().st_size for f in tmp_path.glob("c/*/*.pixels")) == [12 * 81, 12 * 100]


DAMAGE = {
    "empty": lambda _: b"",
    "cut": lambda content: content[:-9],
    "zeroed": lambda content: bytes(len(content)),
    "one bit": lambda content: content[:16] + bytes([content[16] ^ 2]) + content[17:],
    "list": lambda _: b"[]",
    "nested": lambda _: b"[" * 2000,
}
PIXELS = np.stack([noise(number) for number in range(4)])


@pytest.mark.parametrize("damage", DAMAGE)
@pytest.mark.parametrize("suffix", ["pixels", "json"])
def test_a_damaged_entry_is_made_again_with_a_note(suffix, damage, folder, tmp_path):
    store = data.Cache(tmp_path / "c")
    fingerprint = data.read_views(folder, 8, cache=store).fingerprint
    file = next(tmp_path.glob(f"c/*/*.{suffix}"))
    file.write_bytes(DAMAGE[damage](file.read_bytes()))
    views = data.read_views(folder, 8, cache=store)
    assert_array_equal(views.images, PIXELS)
    assert views.fingerprint == fingerprint
    assert "were damaged" in views.notes[0]
    assert data.read_views(folder, 8, cache=store).notes == ()


def test_the_check_of_a_large_entry_reads_little_and_reaches_its_end(tmp_path, monkeypatch):
    entry, size, read = cache_files.Entry(tmp_path, "a"), 2**28, []
    crc32 = cache_files.zlib.crc32
    monkeypatch.setattr(cache_files.zlib, "crc32", lambda b, c: read.append(len(b)) or crc32(b, c))
    with entry.pixel_file.open("wb", buffering=0) as file:
        file.truncate(size)
        before = entry.sample(size)
        assert sum(read) == 2**24
        file.seek(size - 1)
        file.write(b"1")
    assert entry.sample(size) != before


@pytest.mark.parametrize("fault", ["full", "unwritable"])
def test_a_cache_that_cannot_be_written_is_done_without(fault, folder, tmp_path, monkeypatch):
    def full(_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    fingerprint = data.read_views(folder, 8).fingerprint
    if fault == "full":
        monkeypatch.setattr(os, "fsync", full)
    else:
        (tmp_path / "c").write_text("A file, since permissions do not bind root.")
    views = data.read_views(folder, 8, cache=data.Cache(tmp_path / "c"))
    assert f"cannot be written to {tmp_path / 'c'}" in views.notes[0]
    assert_array_equal(views.images, PIXELS)
    assert views.fingerprint == fingerprint
    assert not [*tmp_path.glob("c/*/*.pixels"), *tmp_path.glob("c/*/*.partial")]


def test_of_several_readers_one_decodes(folder, tmp_path, monkeypatch):
    # Each reader opens the lock file anew, so threads contend for it as processes do.
    together, calls, produce = threading.Barrier(3, timeout=60), [], cache._produce_all
    monkeypatch.setattr(cache, "_produce_all", lambda *args: calls.append(1) or produce(*args))
    monkeypatch.setattr(
        cache, "Entry", lambda *args: (together.wait(), cache_files.Entry(*args))[1]
    )
    with concurrent.futures.ThreadPoolExecutor(3) as pool:
        store = data.Cache(tmp_path / "c")
        for views in pool.map(lambda _: data.read_views(folder, 8, cache=store), range(3)):
            assert_array_equal(views.images, PIXELS)
    assert len(calls) == 1


def test_runs_that_evict_each_other_all_finish(folder, tmp_path):
    def run(size):
        expected = np.array(data.read_views(folder, size).images)
        for _ in range(20):
            views = data.read_views(folder, size, cache=data.Cache(tmp_path / "c", 1300e-9))
            assert_array_equal(views.images, expected)
            assert not any("damaged" in note for note in views.notes)

    with concurrent.futures.ThreadPoolExecutor(3) as pool:
        list(pool.map(run, (8, 9, 10)))


def test_eviction_spares_files_that_are_not_ours(folder, tmp_path):
    (tmp_path / "images").mkdir()
    own = [tmp_path / "images" / name for name in ("scan.pixels", "scan.partial")]
    for file in own:
        file.write_bytes(bytes(2000))
        os.utime(file, (0, 0))
    data.read_views(folder, 8, cache=data.Cache(tmp_path, 1300e-9))
    assert all(file.read_bytes() == bytes(2000) for file in own)


def test_latents_are_encoded_once_and_share_the_budget(folder, tmp_path):
    store, calls = data.Cache(tmp_path / "c", budget_gb=5000e-9), []

    def fetch(name):
        return cache.latents(name, lambda: calls.append(name) or {"z": np.arange(200.0)}, store)

    for name in "aba":
        assert_array_equal(fetch(name)["z"], np.arange(200))
    for file in tmp_path.glob("c/latents/*"):
        file.write_bytes(file.read_bytes()[:-1])
    fetch("b"), fetch("b"), fetch("c")
    assert calls == list("abbc")
    cache.trim(store)
    assert len(list(tmp_path.glob("c/latents/*"))) == 2
    data.read_views(folder, 20, cache=store)
    assert not list(tmp_path.glob("c/latents/*"))


def test_a_measurement_is_made_once_and_shares_the_budget(tmp_path):
    calls = []
    for name in "aba":
        found = cache.measured(tmp_path, name, lambda: calls.append(1) or [len(calls), None])
    assert (found, len(calls)) == ([1, None], 2)
    cache.trim(data.Cache(tmp_path, 0))
    assert not list(tmp_path.glob("*/*"))
