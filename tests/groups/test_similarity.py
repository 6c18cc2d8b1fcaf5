import jax
import jax.numpy as jnp
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import ndimage

from rlf_jax.groups.similarity import Similarity

GROUP = Similarity()
pytestmark = pytest.mark.usefixtures("strict_ranks")
act = jax.jit(GROUP.act)


def maps(*shape, blur=0):
    found = np.random.default_rng(0).standard_normal(shape).astype(np.float32)
    return ndimage.gaussian_filter(found, blur, axes=(-3, -2))


@pytest.mark.parametrize("dtype", [jnp.float32, jnp.bfloat16])
def test_flips_and_quarter_turns_are_numpys_bit_for_bit(dtype):
    z = maps(37, 37, 2).astype(dtype)
    quarters, flips = np.divmod(np.arange(-8, 8), 2)
    found = act(GROUP.element(quarters * np.pi / 2, flips), z)
    assert found.dtype == dtype
    for moved, k, flip in zip(np.asarray(found), quarters, flips, strict=True):
        assert_array_equal(moved, np.rot90(z[:, ::-1] if flip else z, k))


def test_any_motion_is_scipys_steps_in_turn_with_a_mirrored_outside():
    z, angle, scale, shift = maps(9, 14, 1), 2.1, 0.7, np.array([1.3, -4.6])
    # SciPy maps each output (row, column) to its input, so the steps are undone in reverse.
    unturn = np.array([[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]])
    matrix, centre = np.diag([1, -1]) @ unturn / scale, np.array([4, 6.5])
    offset = centre - matrix @ (centre + shift[::-1])
    g = GROUP.element(angle, True, scale, shift)
    expected = ndimage.affine_transform(z[..., 0], matrix, offset, order=1, mode="reflect")
    assert_allclose(act(g, z)[..., 0], expected, atol=1e-4)
    inside = ndimage.affine_transform(
        np.ones((9, 14)), matrix, offset, order=0, mode="grid-constant"
    )
    assert 0.2 < inside.mean() < 0.8
    assert_array_equal(GROUP.valid(g, (9, 14)), inside)


def test_the_laws_hold_for_elements_and_for_smooth_maps():
    g, h = GROUP.sample(jax.random.key(0), (2, 6))
    assert_allclose(GROUP.inverse(g), np.linalg.inv(g), atol=1e-5)
    z, middle = maps(6, 32, 32, 1, blur=4), np.s_[:, 10:22, 10:22]
    twice, once = act(g, act(h, z))[middle], act(GROUP.compose(g, h), z)[middle]
    assert np.abs(twice - once).max() < 0.1 * z.std()
    assert np.abs(twice - act(GROUP.compose(h, g), z)[middle]).max() > z.std()


def test_a_motion_on_a_finer_grid_moves_the_pixels_with_their_cells():
    def pixels(z):
        return np.kron(z, np.ones((3, 3, 1), np.float32))

    z, g = maps(6, 6, 2), GROUP.element(np.pi / 2, True, 1.0, np.array([1.0, -2.0]))
    assert_array_equal(act(GROUP.on_finer_grid(g, 3), pixels(z)), pixels(act(g, z)))


def test_the_gradient_at_the_identity_is_the_slope():
    ramp = np.tile(np.arange(5.0)[None, :, None], (3, 1, 1))
    slope = jax.jit(jax.grad(lambda x: act(GROUP.element(shift=(x, 0)), ramp)[1, 2, 0]))
    assert float(slope(0.0)) == pytest.approx(-1)


def test_align_recovers_an_element():
    z, g = maps(20, 24, 3, blur=2), GROUP.element(-2.0, True, 1.1, (0.7, -0.4))
    assert_allclose(jax.jit(GROUP.align)(z, act(g, z)), g, atol=1e-2)
    assert float(GROUP.angle(g)) == pytest.approx(2.0)
