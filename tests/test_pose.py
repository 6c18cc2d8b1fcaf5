import jax
import numpy as np
import pytest
from numpy.testing import assert_allclose

from rlf_jax import pose
from rlf_jax.groups import SO2, SO3, Dihedral, Product
from tests.groups.own import Circle, Stretch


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


def test_a_finite_groups_elements_are_ranked_as_by_trying_each():
    group, (a, b) = Dihedral(4), np.random.default_rng(0).normal(size=(2, 8, 3)) + 5
    found = pose.estimate(group, a, b, count=9)
    a, b = a - a.mean(axis=0), b - b.mean(axis=0)
    cosines = (a[group.permutations()] * b).sum(axis=(1, 2)) / np.linalg.norm(a) / np.linalg.norm(b)
    assert found.g[:8].tolist() == np.argsort(-cosines).tolist()
    assert_allclose(found.score, [*np.sort(cosines)[::-1], -np.inf], atol=1e-5)


@pytest.mark.parametrize("group", [Circle(), Stretch(), Product(SO2(2), SO2(1))], ids=str)
def test_in_other_groups_the_answer_beats_random_elements(group):
    z, noise = np.random.default_rng(0).normal(size=(2, group.dim, 6)).astype(np.float32)
    z[1 if group == Stretch() else 0] *= 100  # The part that no element changes must not count.
    act, g = jax.jit(group.act), group.sample(jax.random.key(1))
    target = act(g, z) + 0.5 * noise
    found = pose.estimate(group, z, target)
    moved = np.array(act(group.sample(jax.random.key(2), (20_000,)), z))
    moved, target = (np.delete(x, int(group == Stretch()), axis=-2) for x in (moved, target))
    cosines = (moved * target).sum(axis=(1, 2)) / np.linalg.norm(moved, axis=(1, 2))
    assert_allclose(found.score[0], cosines.max() / np.linalg.norm(target), atol=2e-3)
    assert_allclose(found.g[0], g, atol=0.2)


def test_a_threefold_object_has_three_equal_answers_and_no_fourth():
    group, z = SO2(8), np.zeros((17, 6), np.float32)
    z[group.rows(3)] = np.random.default_rng(0).normal(size=(2, 6))
    found = pose.estimate(group, z, group.act(np.radians(20), z))
    assert_allclose(np.sort(np.degrees(found.g[:3]) % 360), [20, 140, 260], atol=0.2)
    assert_allclose(found.score, [1, 1, 1, -np.inf], atol=1e-4)
