import jax
import numpy as np
import pytest
from numpy.testing import assert_allclose

from rlf_jax import pose
from rlf_jax.groups import SO2, SO3


@pytest.mark.parametrize("group", [SO2(8), SO3(3)], ids=str)
def test_the_rotation_is_found_without_degree_one(group):
    for seed in range(4):
        z = np.random.default_rng(seed).normal(size=(group.dim, 6)).astype(np.float32)
        z[group.rows(1)] = 0
        g = group.sample(jax.random.key(seed))
        found = pose.estimate(group, z, jax.jit(group.act)(g, z))
        assert group.angle(group.compose(found.g[0], group.inverse(g))) < np.radians(0.5)
        assert_allclose(found.score[0], 1, atol=1e-3)
        assert found.score[1] < 0.7


def test_a_threefold_object_has_three_equal_answers_and_no_fourth():
    group, z = SO2(8), np.zeros((17, 6), np.float32)
    z[group.rows(3)] = np.random.default_rng(0).normal(size=(2, 6))
    found = pose.estimate(group, z, group.act(np.radians(20), z))
    assert_allclose(np.sort(np.degrees(found.g[:3]) % 360), [20, 140, 260], atol=0.2)
    assert_allclose(found.score, [1, 1, 1, -np.inf], atol=1e-4)
