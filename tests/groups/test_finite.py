import itertools

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from rlf_jax.groups import Cyclic, Dihedral


@pytest.mark.parametrize("group", [Cyclic(6), Dihedral(3), Dihedral(8)], ids=str)
def test_the_product_is_that_of_turns_and_flips_of_the_plane(group):
    cos, sin = np.cos(2 * np.pi / group.n), np.sin(2 * np.pi / group.n)
    r, b, power = np.array([[cos, -sin], [sin, cos]]), np.diag([1, -1]), np.linalg.matrix_power
    plane = np.stack([power(r, g % group.n) @ power(b, g // group.n) for g in range(group.dim)])
    g, h = np.array(list(itertools.product(range(group.dim), repeat=2))).T
    assert_allclose(group.plane_matrices(), plane, atol=1e-12)
    assert_allclose(plane[group.compose(g, h)], plane[g] @ plane[h], atol=1e-12)
    # σ(g) takes the basis vector of h to that of gh.
    assert_array_equal(np.argmax(group.matrix(g)[np.arange(len(g)), :, h], 1), group.compose(g, h))


def test_a_cyclic_group_is_not_the_dihedral_one():
    assert Cyclic(4) != Dihedral(4)


def test_an_angle_is_no_element():
    with pytest.raises(ValueError, match="integer"):
        Cyclic(4).inverse(0.5)
