"""Each objective against its equation, written out pair by pair."""

import functools

import chex
import jax
import numpy as np
import optax
import pytest
from numpy.testing import assert_allclose

import rlf_jax
from rlf_jax.data.batches import Batch, prepare
from rlf_jax.training import objectives
from rlf_jax.training.pixel_loss import PixelLoss
from rlf_jax.training.step import TrainState, adamw, train_step
from tests.support import noise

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


def test_equation_14_for_a_field_that_does_nothing(model):
    still = jax.tree.map(np.zeros_like, model.corrector.params)
    residuals = [
        mean_square(model.group.act(g, model.encode(x)), model.encode(y))
        for x, g, y in directions()
    ]
    found, _ = objectives.flow_matching(still, model, prepare(RAW))
    assert_allclose(found * model.corrector.scales.residual**2, np.mean(residuals), rtol=1e-5)


def test_equation_15_with_its_reconstruction_term(model):
    prediction = np.mean([mean_square(model.predict(x, g), y) for x, g, y in directions()])
    x = directions()[0][0]
    reconstruction = mean_square(model.decode(model.encode(x)), x)
    settings = {"reconstruction_weight": 0.3, "pixel_loss": PixelLoss(clipped=True)}
    found, _ = objectives.decoder(model.decoder_params, model, prepare(RAW), **settings)
    assert_allclose(found, prediction + 0.3 * reconstruction, rtol=1e-5)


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
