"""The formats whose poses come from file names or labels."""

import functools

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from rlf_jax import data
from rlf_jax.data import poses
from tests.data import samples as formats
from tests.support import noise, save

# Noise shows no direction.
read = functools.partial(data.read_views, turntable=data.Turntable(clockwise=False))


def write(root, names):
    for seed, name in enumerate(names):
        save(root / name, noise(seed))
    return root


def degrees(views):
    return np.degrees(views.poses).round(3).tolist()


def test_turntable_frames_go_in_natural_order_and_litter_is_ignored(tmp_path):
    write(
        tmp_path, [f"mug/{n}.PNG" for n in range(1, 13)] + [f"toy/IMG_{n}.JPG" for n in range(12)]
    )
    for litter in (".DS_Store", "mug/Thumbs.db", "mug/._1.PNG"):
        (tmp_path / litter).write_bytes(b"litter")
    views = read(tmp_path, 8)
    assert_array_equal(views.images[:12], [noise(n) for n in range(12)])
    assert degrees(views) == 2 * list(range(0, 360, 30))
    assert (views.object_names, views.notes) == (("mug", "toy"), ())


def test_direction_and_partial_sweep(tmp_path):
    write(tmp_path, [f"a/{n}.png" for n in range(3)])
    turntable = data.Turntable(sweep=90, clockwise=True)
    assert degrees(data.read_views(tmp_path, turntable=turntable)) == [0, -45, -90]


def test_a_closing_frame_is_dropped_where_no_turn_shows(tmp_path):
    write(tmp_path, ["a/0.png", "a/1.png", "b/0.png", "b/1.png"])
    save(tmp_path / "a" / "2.png", noise(0) | 3)
    assert degrees(read(tmp_path)) == [0, 180, 0, 180]


@pytest.mark.parametrize("numbers", [(0, 2, 71), (0, 10, 355)])
def test_coil_20_counts_steps_and_coil_100_degrees(numbers, tmp_path):
    views = data.read_views(write(tmp_path, [f"obj{k}__{n}.png" for k in (10, 2) for n in numbers]))
    assert degrees(views) == [0, 10, 355] * 2
    assert views.object_names == ("obj2", "obj10")


def test_kubric_leaves_out_depth_and_segmentation(tmp_path):
    kinds = ("rgba", "depth", "segmentation")
    write(tmp_path, [f"{o}/{kind}_{n:05d}.png" for o in "ab" for kind in kinds for n in range(24)])
    views = data.read_views(tmp_path, 8)
    assert degrees(views) == 2 * list(range(0, 360, 15))
    assert_array_equal(views.images[23], noise(23))


@pytest.mark.parametrize("suffix", ["", ".gz"])
def test_idx_files(suffix, tmp_path):
    digits = noise(0, (7, 8, 8))
    views = data.read_views(formats.write_idx(tmp_path, digits[:5], digits[5:], suffix), 8)
    assert_array_equal(views.images[..., 0], digits)
    assert views.declared_splits.tolist() == [-1] * 5 + [3] * 2
    file = tmp_path / f"t10k-images-idx3-ubyte{suffix}"
    file.write_bytes(file.read_bytes()[:-9])
    with pytest.raises(ValueError, match="t10k-images"):
        data.read_views(tmp_path, 8)


def test_smallnorb(tmp_path):
    stereo = noise(0, (2, 2, 8, 8))
    formats.write_smallnorb(tmp_path, "training", stereo, [1, 1], [[4, 0, 34, 0], [4, 8, 2, 5]])
    formats.write_smallnorb(tmp_path, "testing", stereo, [1, 2], [[0, 1, 0, 0], [0, 1, 0, 0]])
    views = data.read_views(tmp_path, 8)
    azimuth, elevation = poses.camera_degrees(views.poses[:2])
    assert_allclose([azimuth % 360, elevation], [[340, 20], [30, 70]], atol=1e-4)
    assert_array_equal(views.images[:2, ..., 0], stereo[:, 0])
    assert (views.objects.tolist(), views.conditions.tolist()) == ([0, 0, 1, 2], [0, 1, 0, 0])
    assert views.declared_splits.tolist() == [-1, -1, 3, 3]


def test_a_folder_with_no_dataset_is_named(tmp_path):
    with pytest.raises(ValueError, match="found no dataset in"):
        data.read_views(tmp_path)
