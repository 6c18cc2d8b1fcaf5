"""The palette autoencoder."""

import jax
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import special

from rlf_jax.networks import palette
from rlf_jax.networks.autoencoder import LATENT_SCALE
from tests.support import TINY, metrics_of, refusal, rlf

PALETTE = (*TINY, "--config.network.architecture=palette")
SIZES = {"latent_shape": (3, 12), "colours": 3, "frequencies": 4, "width": 8, "depth": 1}


@pytest.mark.parametrize("shape", [(32, 32, 3), (20, 20, 1)])
def test_a_plain_picture_comes_back_untrained_and_has_finite_gradients(shape):
    encoder, decoder = (
        kind(image_shape=shape, **SIZES)
        for kind in (palette.PaletteEncoder, palette.PaletteDecoder)
    )
    pictures = np.broadcast_to(
        np.float32([[0.2, 0.9, 0.5], [0, 0, 0]])[:, None, None], (2, 1, 1, 3)
    )
    pictures = np.broadcast_to(pictures[..., : shape[2]], (2, *shape))

    def coded(pictures):
        z, _ = encoder.init_with_output(jax.random.key(0), pictures)
        found, _ = decoder.init_with_output(jax.random.key(1), z)
        return found.sum(), found

    gradient, found = jax.jit(jax.grad(coded, has_aux=True))(pictures)
    assert_allclose(found, pictures, atol=1e-5)
    assert np.isfinite(gradient).all()


def test_the_decoder_paints_the_palette_by_the_softmax_of_its_fields():
    decoder, rng = palette.PaletteDecoder(**SIZES), np.random.default_rng(0)
    colours, z = rng.random((4, 3)), np.zeros((1, 3, 12), np.float32)
    z[0, 0] = LATENT_SCALE * 5 * (colours.ravel() - 0.5)
    params = jax.tree.map(np.zeros_like, jax.jit(decoder.init)(jax.random.key(0), z))
    # Of each field's cosines, the first is constant and the second is half a wave across.
    coefficients = params["params"]["fields"]["bias"].reshape(4, -1)
    coefficients[:, :2] = rng.normal(size=(4, 2))
    wave = np.cos(np.pi * (np.arange(32) + 0.5) / 32) / 2
    shares = special.softmax(3 * (coefficients[:, 0] + np.outer(wave, coefficients[:, 1])), axis=1)
    assert_allclose(jax.jit(decoder.apply)(params, z)[0, 5], shares @ colours, atol=1e-5)


def test_it_trains_and_shows_its_first_pictures(tmp_path):
    flags = ("--config.autoencoder.steps=60", "--config.run.validation_steps=1000")
    log = rlf(*PALETTE, *flags, f"--workdir={tmp_path}").stderr
    assert log.count(str(sheet := tmp_path / "logs" / "latest_views.png")) == 1 and sheet.exists()
    scores = metrics_of(tmp_path)["splits"]["val"]
    assert scores["base"]["psnr"] > scores["mean_image"]["psnr"] + 0.5


def test_a_latent_too_small_for_a_palette_is_refused(tmp_path):
    line = refusal(*PALETTE, "--config.latent.channels=4", f"--workdir={tmp_path}")
    assert "6 latent.channels or more" in line
