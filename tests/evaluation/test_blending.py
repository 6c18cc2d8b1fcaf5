import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import ndimage
from scipy.spatial.transform import Rotation

from rlf_jax import groups
from rlf_jax.evaluation import blending


def blended(group, poses, targets, values):
    """What blending gives for each target, where each candidate's picture is one number."""
    count = len(poses)
    candidates = np.tile(np.arange(count), (len(targets), 1))
    blend = blending.of_candidates(
        group, np.float32([*poses, *targets]), candidates, count + np.arange(len(targets))
    )
    return (blend.weights * np.asarray(values)[blend.views]).sum(axis=1)


@pytest.mark.parametrize("kind", ["so2", "so3"])
def test_round_an_orbit_it_is_linear_interpolation(kind):
    rng = np.random.default_rng(0)
    given = np.radians([0, 20, 25, 100, 170, 200, 275, 340])
    asked, values = rng.uniform(0, 2 * np.pi, 50), rng.normal(size=8)
    expected = np.interp(asked, given, values, period=2 * np.pi)
    if kind == "so3":
        given, asked = (
            Rotation.from_rotvec(np.outer(x, [0, 0.6, 0.8])).as_matrix() for x in (given, asked)
        )
    group = groups.SO2(1) if kind == "so2" else groups.SO3(1)
    assert_allclose(blended(group, given, asked, values), expected, atol=1e-3)


def test_optical_flow_moves_a_picture_part_of_the_way():
    texture = ndimage.gaussian_filter(np.random.default_rng(0).random((48, 48, 1)), (2, 2, 0))
    a, quarter, b = (np.roll(4 * texture - 1.5, shift, axis=1).clip(0, 1) for shift in (0, 1, 4))
    found = blending.by_optical_flow(np.array([[a, b]] * 2), np.array([[0.75, 0.25], [1, 0]]))
    assert_allclose(found[:, 8:-8, 8:-8], np.array([quarter, a])[:, 8:-8, 8:-8], atol=0.02)


def test_past_the_last_view_and_at_a_view_the_nearest_is_copied():
    found = blended(groups.SO2(1), [0.0, 0.3, 0.6], [0.9, -0.2, 0.3], [1, 2, 4])
    assert_allclose(found, [4, 1, 2], atol=1e-5)
