import jax
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.spatial.transform import Rotation

from rlf_jax.groups import SO2, SO3, wigner
from rlf_jax.symmetry.rotational import ROUND, angle_modulo_symmetry, rotational_symmetry

AXIS = np.array([2, -1, 2]) / 3


def turn(group, angles):
    if isinstance(group, SO2):
        return np.asarray(angles)
    return Rotation.from_rotvec(np.multiply.outer(angles, AXIS)).as_matrix()


def symmetric_latent(group, order):
    z = np.random.default_rng(0).normal(size=(group.dim, 8))
    return np.mean(jax.jit(group.act)(turn(group, 2 * np.pi * np.arange(order) / order), z), axis=0)


@pytest.mark.parametrize("group", [SO2(8), SO3(4)], ids=str)
@pytest.mark.parametrize(("folds", "expected"), [(1, 1), (2, 2), (3, 3), (4, 4), (24, ROUND)])
def test_the_order_of_a_symmetrised_latent(group, folds, expected):
    found = jax.jit(rotational_symmetry, static_argnums=0)(
        group, symmetric_latent(group, folds), 10.0
    )
    orders = np.asarray(found.orders)
    assert sorted(orders) == sorted([expected] + [1] * (len(orders) - 1))
    if isinstance(group, SO3) and folds > 1:
        assert_allclose(abs(found.axes[np.argmax(orders != 1)] @ AXIS), 1, atol=1e-4)


@pytest.mark.parametrize("group", [SO2(8), SO3(4)], ids=str)
def test_a_turn_by_the_symmetry_is_no_error(group):
    target = symmetric_latent(group, 2)
    # A faint asymmetry gives the lowest degree a direction, as in any real latent.
    target += 0.01 * symmetric_latent(group, 1)

    @jax.jit
    def error(target):
        predicted = group.act(turn(group, np.pi + 0.1), target)
        return angle_modulo_symmetry(group, predicted, target, rotational_symmetry(group, target))

    assert_allclose(error(target), 0.1, atol=0.01)


def test_the_generators_are_the_derivatives_of_the_representation():
    for axis, expected in zip(np.eye(3), wigner.generators(3), strict=True):
        _, found = jax.jvp(SO3(3).matrix, (np.eye(3),), (np.cross(np.eye(3), axis),))
        assert_allclose(found, expected, atol=1e-5)
