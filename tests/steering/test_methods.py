"""The losses that go through the small decoder, with one whose pictures are known."""

import einops
import jax
import numpy as np
import pytest
from numpy.testing import assert_allclose

from rlf_jax.config.steering import Sizes
from rlf_jax.steering import methods
from rlf_jax.steering.networks import GROUP
from rlf_jax.steering.orbits import Pairs
from rlf_jax.steering.steerer import Statistics, Steerer

Z = np.random.default_rng(0).uniform(-1, 1, (1, 4, 4, 2)).astype(np.float32)
G = np.array(GROUP.element(flip=True, shift=(1, 0)))[None]  # The first column is from outside.
MOVED = np.array(GROUP.act(G, Z))


@pytest.fixture(scope="module")
def steerer():
    """It only moves the grid, and its decoder paints a cell with a quarter of its first channel."""
    statistics = Statistics(np.zeros(2, np.float32), np.float32(1), np.ones(2))
    steerer = Steerer({}, statistics, Sizes(width=4, blocks=(1, 1), fineness=2), stride=2)
    for method in (methods.REGRESSION, methods.DECODER):
        shapes = jax.eval_shape(method.initial, jax.random.key(0), steerer, Z, G)["params"]
        zeros = jax.tree.map(lambda x: np.zeros(x.shape, x.dtype), shapes)
        steerer = steerer.with_weights(method.network, zeros)
    steerer.params["decoder"]["Conv_0"]["kernel"][1, 1, 0, 0] = 1
    steerer.params["decoder"]["Dense_0"]["kernel"][0] = 1
    return steerer


def loss(method, steerer, target, thumbnails=None):
    batch = methods.Batch(Pairs(Z, G, target), thumbnails, None, None)
    return jax.jit(method.loss)(steerer.params[method.network], steerer, batch)[0]


def test_the_small_decoder_learns_the_targets_picture(steerer):
    picture = 255 * (0.5 + einops.repeat(-MOVED[..., 0], "b h w -> b (h 2) (w 2) 3") / 4)
    assert loss(methods.DECODER, steerer, -MOVED, picture) < 1e-4
    assert loss(methods.DECODER, steerer, MOVED, picture) > 1


def test_refining_minds_most_the_errors_that_show_and_none_from_outside(steerer):
    def cost(columns, channel):
        target = MOVED.copy()
        target[:, :, columns, channel] += 0.2
        return loss(methods.REFINEMENT, steerer, target)

    hidden, shown = cost(slice(1, None), 1), cost(slice(1, None), 0)
    assert_allclose(hidden, 0.3 * np.log1p(0.2**2 / 2 / 0.1), rtol=1e-4)
    assert_allclose(shown - hidden, np.log1p(0.05**2 / 3e-4), rtol=1e-4)
    assert cost(0, 0) < 1e-6
