import jax
import jax.numpy as jnp
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import ndimage

from rlf_jax.groups import Cyclic, Dihedral
from rlf_jax.symmetry import lift
from tests.symmetry.actions import act, grid_symmetries, move, relative_error, smooth_picture

KERNEL = np.random.default_rng(0).normal(size=(3, 3, 2, 4)).astype(np.float32)


def network(picture):
    """It has no symmetry of its own."""
    layout = ("NHWC", "HWIO", "NHWC")
    maps = jax.lax.conv_general_dilated(picture[None], KERNEL, (1, 1), "SAME", None, None, layout)
    return jnp.tanh(maps[0] + jnp.roll(maps[0], 4, axis=0) ** 2 / 20)


@pytest.mark.parametrize("group", [Cyclic(4), Dihedral(8)], ids=str)
def test_it_commutes_with_every_symmetry_of_the_grid(group):
    lifted = jax.jit(lambda x: lift(lambda copy: network(copy)[::2, ::2], group, x))
    picture = np.random.default_rng(1).normal(size=(12, 17, 2)).astype(np.float32)
    for g in grid_symmetries(group):
        assert_allclose(lifted(move(group, g, picture)), act(group, g, lifted(picture)), atol=2e-4)


def test_it_commutes_with_an_eighth_of_a_turn_up_to_resampling():
    group, picture = Dihedral(8), smooth_picture(49, 2, blur=4) / 4
    lifted = jax.jit(lambda x: lift(network, group, x))
    turned = lifted(move(group, 1, picture))
    assert relative_error(turned, act(group, 1, lifted(picture))) < 0.03
    assert relative_error(turned, move(group, 1, lifted(picture))) > 0.15


def test_each_entry_is_the_network_on_a_turned_copy():
    group, picture = Dihedral(4), smooth_picture(15, 2)
    maps = lift(lambda x: {"out": network(x)}, group, picture)["out"]
    assert_allclose(maps[:, :, 0], network(picture), atol=1e-4)
    assert_allclose(maps[:, :, 1], np.rot90(network(np.rot90(picture, -1))), atol=1e-4)
    assert_allclose(maps[:, :, 4], network(picture[::-1])[::-1], atol=1e-4)


def test_coarse_cells_lie_where_their_pixels_do():
    picture = np.moveaxis(np.indices((16, 24), np.float32), 0, -1)
    maps = lift(lambda x: x.reshape(8, 4, 8, 4, 2).mean((1, 3)), Dihedral(8), picture, side=32)
    centres = ndimage.uniform_filter(picture, (4, 4, 0))[2::4, 2::4]
    assert maps.shape == (4, 6, 16, 2)
    assert np.abs(maps - centres[:, :, None])[1:-1, 1:-1].max() < 0.1


def test_wrong_shapes_are_named():
    with pytest.raises(ValueError, match=r"a picture \[H, W, channels\]"):
        lift(network, Cyclic(4), np.zeros((8, 8)))
    with pytest.raises(ValueError, match="extract must give"):
        lift(lambda x: x.mean((0, 1)), Cyclic(4), np.zeros((8, 8, 2)))
