"""The identities that every group must satisfy."""

import functools

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from numpy.testing import assert_allclose

from rlf_jax import groups

GROUPS = [groups.SO2(1), groups.SO2(16), groups.SO3(1), groups.SO3(4)]
GROUPS += [groups.Cyclic(1), groups.Cyclic(5), groups.Dihedral(1), groups.Dihedral(8)]
GROUPS += [
    groups.Product(groups.SO2(2), groups.SO2(1)),
    groups.Product(groups.Cyclic(3), groups.SO3(1)),
]
pytestmark = [
    pytest.mark.usefixtures("strict_ranks"),
    pytest.mark.parametrize("group", GROUPS, ids=str),
]


@functools.partial(jax.jit, static_argnums=(0, 2))
def draw(group, seed, shape=(6,)):
    return group.sample(jax.random.key(seed), shape)


def latents(group, shape=(6,)):
    return np.random.default_rng(0).normal(size=(*shape, group.dim, 5)).astype(np.float32)


def test_matrix_is_an_orthogonal_homomorphism(group):
    g, h, matrix = draw(group, 0), draw(group, 1), jax.jit(group.matrix)
    a, b = np.asarray(matrix(g)), np.asarray(matrix(h))
    assert_allclose(matrix(group.compose(g, h)), a @ b, atol=1e-5)
    assert_allclose(matrix(group.inverse(g)), a.swapaxes(1, 2), atol=1e-5)
    assert_allclose(a @ a.swapaxes(1, 2), np.tile(np.eye(group.dim), (6, 1, 1)), atol=1e-5)
    assert_allclose(matrix(group.identity()), np.eye(group.dim), atol=1e-6)


def test_act_is_the_matrix_product_and_broadcasts(group):
    g, z, act = draw(group, 0, (2, 1)), latents(group, (3,)), jax.jit(group.act)
    expected = np.asarray(jax.jit(group.matrix)(g)) @ z
    assert expected.shape == (2, 3, group.dim, 5)
    assert_allclose(act(g, z), expected, atol=1e-5)
    assert_allclose(jax.jit(jax.vmap(group.act, (0, None)))(g[:, 0], z), expected, atol=1e-5)


def test_gradient_in_the_latent_is_the_inverse_action(group):
    g, z = draw(group, 0), latents(group)
    gradient = jax.jit(jax.grad(lambda x: jnp.vdot(group.act(g, x), z)))(z)
    assert_allclose(gradient, jax.jit(group.act)(group.inverse(g), z), atol=1e-5)


def test_align_recovers_the_element(group):
    g, z = draw(group, 2), latents(group)
    found = jax.jit(lambda g, z: group.align(z, group.act(g, z)))(g, z)
    assert_allclose(found, g, atol=1e-5)


def test_relative_carries_the_source_to_the_target_on_the_host_and_under_jit(group):
    source, target = np.asarray(draw(group, 0)), np.asarray(draw(group, 1))
    g = group.relative(source, target)
    assert_allclose(jax.jit(group.relative)(source, target), g, atol=1e-5)
    assert_allclose(jax.jit(group.compose)(g, source), target, atol=1e-5)


def test_the_residual_angle_is_that_of_the_element_between_two_latents(group):
    @jax.jit
    def angles(g, z):
        return group.residual_angle(z, group.act(g, z)), group.angle(g)

    g = draw(group, 4)
    # The phases of SO(2)'s high degrees wrap round, as they do in the paper's measure.
    found, expected = angles(g / 20 if isinstance(group, groups.SO2) else g, latents(group))
    assert_allclose(found, expected, atol=1e-3)


def test_samples_are_uniform(group):
    # By Schur's lemma, the mean matrix projects on the one trivial component.
    mean = np.mean(jax.jit(group.matrix)(draw(group, 3, (4000,))), axis=0)
    assert_allclose(np.linalg.svdvals(mean), np.eye(group.dim)[0], atol=0.08)


def test_is_a_static_argument(group):
    twin = type(group)(**vars(group))
    assert twin == group
    assert jax.jit(lambda group: jnp.zeros(group.dim), static_argnums=0)(twin).shape == (group.dim,)


def test_wrong_latent_size_is_named(group):
    with pytest.raises(ValueError, match=f"{group.dim}, channels"):
        group.act(group.identity(), jnp.zeros((group.dim + 1, 4)))
