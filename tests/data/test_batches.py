import jax
import numpy as np
import pytest
import scipy.ndimage
from numpy.testing import assert_allclose

from rlf_jax import data
from rlf_jax.data import batches, poses
from rlf_jax.data.pairs import PairSampler
from rlf_jax.data.splits import draw_split
from rlf_jax.groups import SO2, SO3
from rlf_jax.render import layouts, raycast, shapes
from tests.data import samples
from tests.support import noise

# One compilation each, where eager calls compile every operation.
prepare, turned = jax.jit(batches.prepare, static_argnums=(1, 2)), jax.jit(batches.turned)


def test_turning_is_scipys_counter_clockwise_bilinear_rotation():
    picture = noise(0, (12, 12, 1)) / np.float32(255)
    expected = scipy.ndimage.rotate(picture, 25, reshape=False, order=1, mode="grid-constant")
    assert_allclose(turned(picture, np.radians(25)), expected, atol=1e-5)
    assert_allclose(turned(picture, np.pi / 2), np.rot90(picture), atol=1e-5)


def test_a_pair_of_digits_is_one_digit_and_that_turned_by_g(tmp_path):
    blob = np.exp(-np.square(np.indices((28, 28)).T - [9, 16]).sum(axis=-1) / 20)
    digits = np.tile(np.uint8(255 * blob), (40, 1, 1))
    samples.write_idx(tmp_path, digits, digits[:4])
    views = data.read_views(tmp_path, 28)
    pairs = PairSampler(draw_split(views), SO2(1)).draw(np.random.default_rng(0), 6)
    found = jax.device_get(prepare(batches.gather(views, pairs)))
    assert np.ptp(found.g) > 1
    for (source, target), g in zip(found.images, np.degrees(found.g), strict=True):
        assert_allclose(scipy.ndimage.rotate(source, g, reshape=False), target, atol=0.05)


@pytest.mark.parametrize("layout", ["orbit", "uniform"])
def test_a_mirrored_pair_is_a_true_pair_of_the_mirrored_object(layout):
    solid = shapes.procedural_mesh(np.random.default_rng(0))
    shots, pose = layouts.plan(layout, 5)
    images = raycast.render(solid, shots.take(slice(2)), 32)
    group = (SO2 if layout == "orbit" else SO3)(1)
    g = group.relative(pose[:1], pose[1:2])
    keys = np.arange(32, dtype=np.uint32).reshape(16, 2)
    batch = batches.Batch(np.repeat(images[None], 16, 0), np.repeat(g, 16, 0), keys)
    found = prepare(batch, batches.Augmentation(mirror=True), group)
    flipped = np.flatnonzero(np.abs(255 * found.images - images).max(axis=(1, 2, 3, 4)) > 1)
    assert 0 < len(flipped) < 16

    # The twin is the object reflected in the source camera's vertical plane.
    right, new_g = shots.cameras[0, 0], np.asarray(found.g[flipped[0]], float)
    twin = solid.turned(np.eye(3) - 2 * np.outer(right, right))
    if layout == "orbit":
        cameras = poses.from_camera_degrees(np.degrees([0, new_g]), 30)
    else:
        cameras = np.stack([pose[0], new_g @ pose[0]])
    skies = shots.skies[:2] if layout == "orbit" else cameras[:, 1]
    lights = shots.cameras[0] @ shots.lights[0] @ cameras
    expected = raycast.render(twin, raycast.Shots(cameras, lights, skies), 32)
    assert np.abs(255 * found.images[flipped[0]] - expected).mean() < 0.1


def test_float_images_are_not_scaled_again():
    images = noise(0, (1, 2, 4, 4, 3))
    for given in (images, images / 255):
        found = prepare(batches.Batch(given, np.zeros(1), np.zeros((1, 2), np.uint32)))
        assert_allclose(found.images, images / 255, atol=1e-6)


def test_zooming_scales_about_the_centre():
    ramps = np.moveaxis(np.indices((9, 9)), 0, -1) / 8
    batch = batches.Batch(np.tile(ramps, (6, 2, 1, 1, 1)), np.zeros(6), np.uint32(noise(0, (6, 2))))
    found = np.asarray(prepare(batch, batches.Augmentation(zoom=0.2)).images[:, 0])
    scales = 1 / 8 / (found[:, 5, 4, 0] - 0.5)
    assert 0.8 < scales.min() < 1 < scales.max() < 1.2
    assert_allclose(
        found, np.clip(0.5 + (ramps - 0.5) / scales[:, None, None, None], 0, 1), atol=1e-5
    )


@pytest.mark.parametrize("change", [{"zoom": 0.2}, {"tint": 0.3}], ids=str)
def test_an_augmentation_treats_both_views_alike(change):
    images = np.tile(noise(0), (6, 2, 1, 1, 1))
    batch = batches.Batch(images, np.zeros(6), np.arange(12, dtype=np.uint32).reshape(6, 2))
    found = np.asarray(prepare(batch, batches.Augmentation(**change)).images)
    assert_allclose(found[:, 0], found[:, 1], atol=1e-6)
    assert np.abs(found - images / 255).max() > 0.1
