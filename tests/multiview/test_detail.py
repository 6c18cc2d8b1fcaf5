import jax
import numpy as np
from numpy.testing import assert_allclose
from scipy import ndimage

from rlf_jax.data import poses
from rlf_jax.groups import SO2, SO3
from rlf_jax.multiview import detail, warping
from rlf_jax.multiview.detail import DetailInputs, DetailNetwork

SIDE = 32
X, Y = np.meshgrid(*2 * [(2 * np.arange(SIDE) + 1) / SIDE - 1]) * np.array([1, -1])[:, None, None]


def test_sampling_is_scipys():
    rng = np.random.default_rng(0)
    picture, (x, y) = rng.random((8, 8, 2)), rng.uniform(-1.3, 1.3, (2, 5, 5))
    places = [3.5 - 4 * y, 3.5 + 4 * x]
    expected = [ndimage.map_coordinates(p, places, order=1, mode="nearest") for p in picture.T.mT]
    assert_allclose(warping.sampled(picture, x, y), np.stack(expected, axis=-1), atol=1e-5)


def test_a_turn_of_the_table_is_the_rotation_between_its_cameras():
    here, there = poses.from_camera_degrees(np.array([40, 110]), 20)
    found = warping.seen_by_camera(SO2(1), np.radians(70), 20)
    assert_allclose(found, there @ here.T, atol=1e-5)


def ball(camera):
    """The picture of a ball that is painted with its own coordinates, and its depths."""
    depth = np.sqrt(np.maximum(0.81 - X**2 - Y**2, 0))
    return 0.5 + np.stack([X, Y, depth], axis=-1) @ camera / 2, depth


def test_the_true_depth_carries_both_sources_onto_the_target():
    cameras = poses.from_camera_degrees(np.array([-15, 20, 0]), np.array([30, 10, 20]))
    (first, _), (second, _), (target, depth) = map(ball, cameras)
    g, decoded = cameras[2] @ cameras[:2].mT, np.zeros((1, SIDE, SIDE, 3))
    inputs = DetailInputs(decoded, np.stack([first, second])[None], g[None], SO3(1).angle(g)[None])
    inside = depth > 0.6
    assert np.abs(first - target)[inside].max() > 0.1
    for source in (0, 1):
        plan = np.zeros((1, SIDE, SIDE, 12), np.float32)
        plan[..., 0], plan[..., 5 + source] = depth, 30
        found = np.asarray(jax.jit(detail.composed)(inputs, plan))
        assert_allclose(found[0][inside], target[inside], atol=0.01)


def test_any_plan_leaves_a_source_as_it_is_at_its_own_pose():
    rng = np.random.default_rng(0)
    sources, g = rng.random((1, 3, 48, 48, 3)), np.array([[0.5, 0.0, -0.3]])
    inputs = DetailNetwork().inputs(SO2(1), rng.random((1, 16, 16, 3)), sources, g, np.abs(g))
    found = jax.jit(detail.composed)(inputs.at(48), rng.normal(size=(1, 8, 8, 12)))
    assert_allclose(found, sources[:, 1], atol=2e-3)
