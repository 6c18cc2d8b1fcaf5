import json

import jax
import numpy as np
import pytest
from numpy.testing import assert_allclose

import rlf_jax
from tests.support import noise

predict, encode, correct, decode = (
    jax.jit(getattr(rlf_jax.Model, name)) for name in ("predict", "encode", "correct", "decode")
)


@pytest.fixture(scope="module", params=["so2_run", "so3_run"])
def model(request):
    return rlf_jax.load(request.getfixturevalue(request.param))


def inputs(model, shape):
    return noise(0, (*shape, *model.image_shape)) / np.float32(255), model.group.sample(
        jax.random.key(0), shape
    )


def test_predict_is_encode_act_correct_decode(model):
    images, g = inputs(model, (3,))
    z = jax.jit(model.group.act)(g, encode(model, images))
    assert np.abs(correct(model, z, g) - z).max() > 0
    assert_allclose(predict(model, images, g), decode(model, correct(model, z, g)), atol=1e-5)


def test_leading_axes_broadcast_and_vmap_agrees(model):
    images, g = inputs(model, (3,))
    each = jax.jit(jax.vmap(model.predict, (None, 0)))(images[0], g)
    assert_allclose(predict(model, images[0], g), each, atol=1e-5)


def test_the_gradient_in_g_matches_finite_differences(so2_run):
    model = rlf_jax.load(so2_run)
    image, _ = inputs(model, ())

    @jax.jit
    def probe(g):
        return model.decode(model.transport(model.encode(image), g), clip=False)[8, 8, 0]

    assert_allclose(jax.grad(probe)(0.5), (probe(0.51) - probe(0.49)) / 0.02, rtol=0.02, atol=1e-4)


def test_fusing_one_view_twice_is_predicting_from_it(model):
    images, g = inputs(model, (3, 1))
    fused = jax.jit(model.predict_fused)(images.repeat(2, axis=1), g.repeat(2, axis=1))
    assert_allclose(fused, predict(model, images[:, 0], g[:, 0]), atol=1e-5)


def test_fusion_decodes_the_mean_of_the_corrected_latents(model):
    images, g = inputs(model, (3,))
    z = np.mean(jax.jit(model.transport)(encode(model, images), g), axis=0)
    assert_allclose(jax.jit(model.predict_fused)(images, g), decode(model, z), atol=1e-5)


def test_integer_images_are_scaled_or_refused_and_floats_out_of_range_are_refused(so2_run):
    encode, image = rlf_jax.load(so2_run).encode, noise(0, (16, 16, 3))
    assert_allclose(encode(image * np.uint16(257)), encode(image / 255), atol=1e-5)
    with pytest.raises(ValueError, match="int64 have no known range"):
        encode(image.astype(np.int64))
    with pytest.raises(ValueError, match="run from 0 to 255"):
        encode(image.astype(np.float32))
    with pytest.raises(ValueError, match="run from -1 to 1"):
        encode(image / 127.5 - 1)


def test_misuse_is_named(so2_copy):
    with pytest.raises(ValueError, match=r"end in \(16, 16, 3\)"):
        rlf_jax.load(so2_copy).encode(np.zeros((8, 8, 3)))
    with pytest.raises(ValueError, match="choose from base"):
        rlf_jax.load(so2_copy, "best")
    (so2_copy / "config.json").write_text(json.dumps({"format": 99}))
    with pytest.raises(ValueError, match="has format 99"):
        rlf_jax.load(so2_copy)
