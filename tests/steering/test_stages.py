"""The losses that judge a latent by its picture, with decoders whose pictures are known."""

import einops
import jax
import numpy as np
import pytest
from numpy.testing import assert_allclose

from rlf_jax.steering.fitting import crops, orbits, stages, weights
from rlf_jax.steering.networks import Pooling
from rlf_jax.steering.sizes import Sizes
from rlf_jax.steering.steerer import Statistics, Steerer

Z = np.random.default_rng(0).uniform(-1, 1, (1, 4, 4, 2)).astype(np.float32)
# A flip and a shift, which brings the first column from outside.
WARP = orbits.warp_of(np.array([[[-1, 0, 5], [0, 1, 0], [0, 0, 1]]]), 4, 4)
MOVED = Z[:, :, [3, 3, 2, 1]]
SIZES = Sizes(width=4, blocks=(1, 1), fineness=2, flow_blocks=1)


def batch(target=MOVED, thumbnail=0, unencoded=None):
    targets = (orbits.Target(WARP, target, np.ones(1, np.float32)),) * 2
    thumbnail = np.broadcast_to(np.float32(thumbnail), (1, 8, 8, 3))
    return stages.Batch(Z, thumbnail, targets, np.zeros(1), (0 * Z,) * 2, unencoded)


def blank(sizes=SIZES):
    statistics = Statistics(np.zeros(2, np.float32), np.float32(1), np.ones(2))
    steerer = Steerer({}, statistics, sizes, 2, crops.RANGE)
    shapes = jax.eval_shape(weights.fresh, jax.random.key(0), steerer, batch())
    return steerer.replace(params=jax.tree.map(lambda x: np.zeros(x.shape, x.dtype), shapes))


@pytest.fixture(scope="module")
def steerer():
    """It only moves the grid. Its pixel head paints a cell with a quarter of its first channel."""
    steerer = blank()
    steerer.params["regression"]["Conv_0"]["kernel"][1, 1, 0, 0] = 1
    steerer.params["pixel_head"]["Dense_0"]["kernel"][0] = 1
    return steerer


@jax.jit
def refinement(steerer, batch):
    return stages.REFINEMENT.loss({}, steerer, batch)[1]


def test_the_pixel_head_learns_the_sources_picture(steerer):
    picture = 255 * (0.5 + einops.repeat(Z[..., 0], "b h w -> b (h 2) (w 2) 3") / 4)
    assert refinement(steerer, batch(thumbnail=picture))["decoding"] < 1e-4
    assert refinement(steerer, batch(thumbnail=picture[:, ::-1]))["decoding"] > 1


def test_refining_minds_the_errors_that_show_and_none_from_outside(steerer):
    def costs(columns, channel):
        target = MOVED.copy()
        target[:, :, columns, channel] += 0.2
        parts = refinement(steerer, batch(target))
        return parts["latent"], parts["shown"]

    latent = np.log1p(0.2**2 / 2 / 0.1)
    assert_allclose(costs(slice(1, None), 1), [latent, 0], rtol=1e-4)
    assert_allclose(costs(slice(1, None), 0), [latent, np.log1p(0.05**2 / 3e-4)], rtol=1e-4)
    assert_allclose(costs(0, 0), 0, atol=1e-6)


@pytest.mark.parametrize("backend", sorted({jax.default_backend(), "gpu"}))
def test_polishing_follows_the_gradient_of_another_frameworks_decoder(
    steerer, backend, monkeypatch
):
    monkeypatch.setattr(jax, "default_backend", lambda: backend)

    def decoder(z, pixels):
        # To read a large JAX array here would hang a machine of one core.
        assert type(z) is type(pixels) is np.ndarray
        gaps = z[..., :1] - pixels.mean()
        return np.square(gaps).mean((1, 2, 3)), np.concatenate([gaps / 8, 0 * gaps], -1)

    given = batch(unencoded=(WARP, np.full((1, 8, 8, 3), 51, np.uint8)))
    loss = stages.polishing(decoder).loss
    found = jax.jit(jax.grad(lambda params: loss(params, steerer, given)[0]))(steerer.params)
    gaps = MOVED[..., 0] - 0.2
    # The first column is the mirror image of a flip, so it is copied and gets no correction.
    expected = [gaps[..., 1:].sum() / 8 / (3e-4 + np.square(gaps).mean()), 0]
    assert_allclose(found["regression"]["Conv_1"]["bias"], expected, rtol=1e-4, atol=1e-6)


def test_pooling_tells_each_cell_of_the_others_whatever_their_number():
    rng, pooling = np.random.default_rng(0), Pooling()
    shapes = jax.eval_shape(pooling.init, jax.random.key(0), Z)
    variables = jax.tree.map(lambda x: np.float32(rng.normal(0, 0.5, x.shape)), shapes)
    alone, repeated, beside_a_peak = (
        np.asarray(jax.jit(pooling.apply)(variables, np.concatenate(parts, axis=1)))[:, :4]
        for parts in ([Z], [Z, Z, Z], [Z, 5 * Z[:, :1]])
    )
    assert_allclose(repeated, alone, atol=1e-5)
    assert np.abs(beside_a_peak - alone).mean() > 0.1


def test_a_grown_steerer_computes_what_the_smaller_one_did():
    def drawn(steerer):
        return jax.tree.map(lambda x: np.float32(rng.normal(0, 0.2, x.shape)), steerer.params)

    rng, small = np.random.default_rng(0), blank()
    small = small.replace(params=drawn(small))
    large = blank(Sizes(6, 8, 40, (2, 2), fineness=2, pooling=True))
    fresh = weights.fresh(jax.random.key(0), large, batch())
    kept = {name: small.params[name] for name in ("regression", "flow")}
    large = large.replace(params=weights.grown(kept, fresh))
    expected, found = (x(Z, 0.3, key=0, check=False) for x in (small, large))
    assert_allclose(found, expected, atol=1e-5)
    with pytest.raises(ValueError, match="at least as wide"):
        weights.check_growth(large, 2, SIZES)
