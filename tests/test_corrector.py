import jax
import numpy as np
import pytest

import rlf_jax
from rlf_jax.networks.velocity import MLPVelocity

SMALL = {"steps": 300, "batch_size": 64, "network": MLPVelocity(width=32, depth=1)}
Z0 = np.random.default_rng(0).normal(size=(600, 3, 2)).astype(np.float32) + 5
Z1 = Z0 + 0.3 * np.tanh(Z0[:, ::-1] - 5)


@pytest.mark.parametrize("scale", [1e-20, 1, 1e20])
def test_it_corrects_unseen_latents_at_any_scale(scale):
    z0, z1 = scale * Z0, scale * Z1
    corrector = rlf_jax.fit_corrector(jax.random.key(0), z0[:500], z1[:500], **SMALL)
    corrected = jax.jit(type(corrector).__call__)(corrector, z0[500:])
    assert np.mean((corrected / scale - Z1[500:]) ** 2) < 0.05 * np.mean((Z0 - Z1) ** 2)


def test_equal_pairs_are_left_alone_and_one_latent_needs_no_batch_axis():
    corrector = rlf_jax.fit_corrector(jax.random.key(0), Z0[:500], Z0[:500], **SMALL)
    np.testing.assert_allclose(corrector(Z0[-1]), Z0[-1], atol=1e-5)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"z1": Z1[:5]}, "share a shape"),
        ({"z1": Z1 * np.nan}, "finite"),
        ({"z1": np.float64(1e60) * Z1}, "1e30"),
        ({"learning_rate": -1.0}, "above 0"),
        ({"learning_rate": np.nan}, "above 0"),
    ],
)
def test_bad_arguments_are_refused(changes, message):
    with pytest.raises(ValueError, match=message):
        rlf_jax.fit_corrector(jax.random.key(0), **{"z0": Z0, "z1": Z1} | changes)
