import flax.linen as nn
import jax
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import signal

from rlf_jax.groups import SO2, Cyclic, Dihedral
from rlf_jax.networks import FeatureNorm, GroupConv, LiftingConv, group_pool, spatial_pool
from rlf_jax.networks.ring_encoder import RingEncoder
from tests.symmetry.actions import act, grid_symmetries, move, relative_error, smooth_picture

pytestmark = pytest.mark.usefixtures("strict_ranks")


def with_random_weights(module, x, biases=0.3):
    """Biases and scales too, since their first values would hide a wrong sharing."""
    rng = np.random.default_rng(0)
    params = jax.jit(module.init)(jax.random.key(0), x)
    params = jax.tree.map(lambda w: w + (w.ndim == 1) * rng.normal(0, biases, w.shape), params)
    return jax.jit(lambda x: module.apply(params, x))


@pytest.mark.parametrize(
    ("group", "shape"),
    [
        (Dihedral(4), (8, 8)),
        (Dihedral(8), (9, 9)),
        (Dihedral(8), (10, 7)),
        (Dihedral(3), (9, 9)),
        (Cyclic(12), (10, 10)),
    ],
    ids=str,
)
def test_a_stack_commutes_with_every_symmetry_of_the_grid(group, shape):
    layers = [LiftingConv(group, 3), FeatureNorm(), nn.relu, spatial_pool, GroupConv(group, 2, 3)]
    image = np.random.default_rng(1).normal(size=(*shape, 2)).astype(np.float32)
    stack = with_random_weights(nn.Sequential(layers), image)
    maps = stack(image)
    assert np.std(maps, axis=2).mean() > 0.05
    for g in grid_symmetries(group):
        moved = stack(move(group, g, image))
        assert_allclose(moved, act(group, g, maps), atol=1e-5)
        assert_allclose(
            group_pool(moved, "max"), move(group, g, group_pool(maps, "max")), atol=1e-5
        )


@pytest.mark.parametrize("size", [3, 5, 7])
def test_d8_layers_at_45_degrees(size):
    group, image = Dihedral(8), smooth_picture(65, 2)
    layers = [LiftingConv(group, 3, size), nn.relu, GroupConv(group, 3, size)]
    stack = with_random_weights(nn.Sequential(layers), image, biases=0)
    for g in (1, 9):
        found = stack(move(group, g, image))
        assert relative_error(found, act(group, g, stack(image))) < 0.05
        assert relative_error(found, move(group, g, stack(image))) > 0.1


def test_both_layers_are_sums_of_scipys_convolutions():
    group, rng = Dihedral(4), np.random.default_rng(0)
    maps, filters = rng.normal(size=(6, 7, 8)), rng.normal(size=(3, 3, 8))
    kernel = filters.reshape(9, 8).T[..., None, None]
    lifted = LiftingConv(group, 1, 3, use_bias=False).apply(
        {"params": {"kernel": kernel[0]}}, maps[..., :1]
    )
    mixed = GroupConv(group, 1, 3, use_bias=False).apply(
        {"params": {"kernel": kernel}}, maps[..., None]
    )
    for g in range(8):
        expected = signal.convolve2d(maps[..., 0], move(group, g, filters[..., 0]), "same")
        assert_allclose(lifted[..., g, 0], expected, atol=1e-5)
        turned = act(group, g, filters[..., None])[..., 0]
        expected = sum(signal.convolve2d(maps[..., h], turned[..., h], "same") for h in range(8))
        assert_allclose(mixed[..., g, 0], expected, atol=1e-5)


def test_a_layer_is_one_convolution():
    layer, maps = GroupConv(Dihedral(8), 2), np.zeros((1, 6, 6, 16, 2), np.float32)
    assert str(jax.make_jaxpr(layer.init)(jax.random.key(0), maps)).count("conv_general") == 1


def test_an_even_kernel_is_refused():
    with pytest.raises(ValueError, match="must be odd"):
        LiftingConv(Cyclic(4), 1, 4).init(jax.random.key(0), np.zeros((5, 5, 1)))


@pytest.mark.parametrize(("turn", "tolerance"), [(18, 1e-5), (9, 0.03), (4, 0.03)])
def test_the_ring_encoder_is_equivariant_before_training(turn, tolerance):
    group, image = SO2(5), smooth_picture(28, 1, blur=2)
    encoder = RingEncoder(image_shape=image.shape, latent_shape=(group.dim, 6))
    encode = with_random_weights(encoder, image[None], biases=0)
    found = encode(move(Cyclic(72), turn, image)[None])
    assert relative_error(found, group.act(np.radians(5 * turn), encode(image[None]))) < tolerance
