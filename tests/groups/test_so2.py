import numpy as np
import pytest
import scipy.linalg
from numpy.testing import assert_allclose

from rlf_jax.groups import SO2

pytestmark = pytest.mark.usefixtures("strict_ranks")


def test_matrix_is_equation_22():
    phases = 0.7 * np.arange(1, 17)
    blocks = [[[np.cos(a), -np.sin(a)], [np.sin(a), np.cos(a)]] for a in phases]
    assert_allclose(SO2(16).matrix(0.7), scipy.linalg.block_diag(1, *blocks), atol=2e-6)


def test_align_of_zeros_is_finite():
    assert SO2(2).align(np.zeros((5, 3)), np.zeros((5, 3))) == 0


def test_degree_zero_acts_but_cannot_align():
    z = np.ones((1, 3))
    assert_allclose(SO2(0).act(1.0, z), z)
    with pytest.raises(ValueError, match="max_degree"):
        SO2(0).align(z, z)


@pytest.mark.parametrize("degree", [-1, 2.5, "3"])
def test_bad_degree_is_refused(degree):
    with pytest.raises(ValueError, match="max_degree"):
        SO2(degree)
