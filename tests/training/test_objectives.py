"""Each objective against its equation, written out pair by pair."""

import functools

import chex
import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest
from numpy.testing import assert_allclose

import rlf_jax
from rlf_jax import losses
from rlf_jax.config import build, fields
from rlf_jax.data.batches import Batch, prepare
from rlf_jax.pipeline import preflight
from rlf_jax.training import objectives, stages
from rlf_jax.training.pixel_loss import PixelLoss
from rlf_jax.training.step import TrainState, adamw, train_step
from tests.support import noise, tiny

RAW = Batch(noise(0, (4, 2, 16, 16, 3)), np.float32([0.3, -1, 2, 3]), np.uint32(noise(0, (4, 2))))


@pytest.fixture(scope="module")
def model(so2_run):
    return rlf_jax.load(so2_run)


def directions():
    x, y = RAW.images[:, 0] / 255, RAW.images[:, 1] / 255
    return [(x, RAW.g, y), (y, -RAW.g, x)]


def mean_square(a, b):
    return np.mean(np.square(np.asarray(a) - np.asarray(b)))


def test_equation_2(model):
    terms = []
    for x, g, y in directions():
        z = model.group.matrix(g) @ model.encode(x)
        terms.append(
            mean_square(model.decode(z, clip=False), y) + 7 * mean_square(z, model.encode(y))
        )
    params = {"encoder": model.encoder_params, "decoder": model.decoder_params}
    found, _ = objectives.autoencoder(params, model, prepare(RAW), equivariance_weight=7)
    assert_allclose(found, np.mean(terms), rtol=1e-5)


class Field(nn.Module):
    """It depends on everything that a velocity field is told."""

    def __call__(self, z, t, context):
        return z * (1 + t + context[:, 1])[:, None, None]


@pytest.mark.parametrize(("regression", "sigma"), [(True, 0), (False, 0), (False, 0.02)])
def test_equation_14(regression, sigma, model):
    scales, terms = model.corrector.scales, []
    times = jax.vmap(lambda key: jax.random.uniform(key, (2,)))(RAW.row_keys(1)) * (not regression)
    draws = jax.vmap(lambda key: jax.random.normal(key, (2, 5, 8)))(RAW.row_keys(2))
    for (x, g, y), time, draw in zip(directions(), times.T, draws.swapaxes(0, 1), strict=True):
        z0, z1, t = model.group.matrix(g) @ model.encode(x), model.encode(y), time[:, None, None]
        z, wanted = (1 - t) * z0 + t * z1, z1 - z0
        if sigma:
            z += sigma * np.sqrt(t * (1 - t)) * draw
            wanted += sigma * (1 - 2 * t) / (2 * np.sqrt(t * (1 - t))) * draw
        output = (z - scales.mean) / scales.spread * (1 + t + np.sin(g)[:, None, None])
        terms.append(mean_square(output, wanted / scales.residual))
    known = model.replace(corrector=model.corrector.replace(network=Field()))
    settings = fields.resolved(tiny(flow__sigma=float(sigma)))
    if not regression:
        settings = settings.with_fields({"flow.objective": "matching"})
    found, _ = stages.completing("flow", settings).objective({}, known, prepare(RAW))
    assert_allclose(found, np.mean(terms), rtol=1e-4)


def test_equation_15_with_its_reconstruction_term(model):
    prediction = np.mean([mean_square(model.predict(x, g), y) for x, g, y in directions()])
    x = directions()[0][0]
    reconstruction = mean_square(model.decode(model.encode(x)), x)
    settings = {"reconstruction_weight": 0.3, "pixel_loss": PixelLoss(clipped=True)}
    found, _ = objectives.decoder(model.decoder_params, model, prepare(RAW), **settings)
    assert_allclose(found, prediction + 0.3 * reconstruction, rtol=1e-5)


def test_each_stage_minimises_its_equation_with_the_configs_weights(model):
    weights = {"equivariance_weight": 2, "reconstruction_weight": 3, "edge_weight": 4}
    settings = fields.resolved(tiny(**{f"loss__{k}": v for k, v in weights.items()}))
    autoencoder, _, _, decoder = (stage.objective for stage in stages.used(settings))
    params = {"encoder": model.encoder_params, "decoder": model.decoder_params}

    loss, parts = jax.jit(autoencoder)(params, model, prepare(RAW))
    assert_allclose(loss, parts["prediction"] + 2 * parts["equivariance"], rtol=1e-5)
    loss, parts = jax.jit(decoder)(model.decoder_params, model, prepare(RAW))
    assert_allclose(loss, parts["prediction"] + 3 * parts["reconstruction"], rtol=1e-5)
    x = directions()[0][0]
    error = np.asarray(model.decode(model.encode(x))) - x
    edges = sum(np.mean(np.diff(error, axis=axis) ** 2) for axis in (1, 2))
    assert_allclose(parts["reconstruction"], np.mean(error**2) + 4 * edges, rtol=1e-4)


def test_fine_tuning_reaches_the_decoder_alone():
    def loss(weight, value):
        z = jnp.full((1, 1), value)
        return losses.decoder(lambda z: weight * z, z, 0.0, z, 0.0, weight=1)[0]

    assert jax.grad(loss, (0, 1))(1.0, 3.0) == (36, 0)


def test_both_decoders_get_the_same_batches_and_the_other_stages_their_own():
    settings = fields.resolved(tiny(cache__latents_gb=0))
    feed = preflight.feed(build.split(settings, build.views(settings)), settings)
    autoencoder, flow, base, corrected = (feed.batch(stage, 7) for stage in stages.used(settings))
    chex.assert_trees_all_equal(base, corrected)
    others = autoencoder, flow, feed.batch(stages.used(settings)[2], 8)
    assert not any(np.array_equal(base.images, other.images) for other in others)


def test_accumulation_and_rematerialisation_take_the_same_step(model):
    params = {"encoder": model.encoder_params, "decoder": model.decoder_params}
    optimizer = optax.sgd(1.0)
    step = functools.partial(train_step, objective=objectives.autoencoder, optimizer=optimizer)
    state = TrainState(params, optimizer.init(params))
    frugal = model.replace(
        encoder=model.encoder.clone(rematerialise=True),
        decoder=model.decoder.clone(rematerialise=True),
    )
    in_pieces = jax.jit(functools.partial(step, accumulate=2))
    assert "remat" in str(jax.make_jaxpr(in_pieces)(state, frugal, RAW)).replace(
        "checkpoint", "remat"
    )
    chex.assert_trees_all_close(
        in_pieces(state, frugal, RAW), jax.jit(step)(state, model, RAW), atol=1e-6
    )


def test_the_decaying_rate_warms_up_holds_and_ends_near_zero():
    optimizer = adamw(1.0, 60, schedule="decay", weight_decay=0)
    state, rates = optimizer.init(0.0), []
    for _ in range(60):
        update, state = optimizer.update(1.0, state, 0.0)
        rates.append(-update)
    assert_allclose([rates[i] for i in (0, 1, 24, 42, 59)], [0.5, 1, 1, 0.5, 1 / 36], rtol=1e-3)
