import json

import jax
import numpy as np
import pytest
import safetensors.numpy
from flax import traverse_util
from numpy.testing import assert_allclose

import rlf_jax
from rlf_jax.data import render_views
from rlf_jax.steering import autoencoder_kl, orbits
from rlf_jax.steering.autoencoder_kl import AutoencoderKL
from rlf_jax.steering.networks import GROUP
from tests import downloads
from tests.support import metrics_of, noise, refusal, rlf, save

FILES = "config.json", "diffusion_pytorch_model.safetensors"
CONFIG = {"_class_name": "AutoencoderKL", "block_out_channels": [4, 4], "norm_num_groups": 2}


@pytest.fixture(scope="module")
def sd_vae():
    downloads.fetch("stabilityai/sd-vae-ft-mse", *FILES)
    return AutoencoderKL.load()


def test_it_gives_what_diffusers_gives(sd_vae):
    """The values are those of diffusers 0.43.0 in float32, for this picture."""
    moments = sd_vae.moments(noise(0, (1, 16, 24, 3)) / 255)
    expected = [-1.2065, 2.8172, 0.7966, 0.6595, -7.7832, -7.6774, -7.8229, -7.9182]
    assert_allclose(moments[0, 1, 2], expected, atol=1e-3)
    expected = [[0.6192, 0.6819, 0.5396], [0.5241, 0.5721, 0.5287]]
    assert_allclose(sd_vae.decode(moments[..., :4])[0, 5::10, 20], expected, atol=1e-3)


def test_the_packaged_steerer_nears_the_true_latents(sd_vae):
    picture = pytest.importorskip("skimage.data").astronaut()[16:272:2, 96:352:2]
    steerer, z = rlf_jax.load_steerer("sd-vae"), sd_vae.encode(picture[None] / 255)[0]
    for motion in ({"flip": True}, {"angle": 0.6, "scale": 1.15, "shift": (0.5, -1)}):
        g, valid = GROUP.element(**motion), np.array(steerer.valid((16, 16), **motion))
        true = sd_vae.encode(orbits.moved(picture, g, 8)[None] / 255)[0][valid]
        before, after = (
            np.square(x[valid] - true).mean() for x in (GROUP.act(g, z), steerer(z, **motion))
        )
        assert after < 0.5 * before
        sample = steerer(z, **motion, key=jax.random.key(0))
        assert_allclose(sample[valid].std(), true.std(), rtol=0.06)


@pytest.mark.parametrize(
    ("change", "named"),
    [
        ({"_class_name": "AutoencoderTiny"}, "AutoencoderTiny"),
        ({"down_block_types": ["DownEncoderBlock2D", "AttnDownEncoderBlock2D"]}, "AttnDown"),
        ({"act_fn": "gelu"}, "gelu"),
        ({}, "has no file diffusion_pytorch_model"),
    ],
)
def test_other_architectures_are_refused_by_name(change, named, tmp_path):
    (tmp_path / "config.json").write_text(json.dumps(CONFIG | change))
    with pytest.raises(ValueError, match=named):
        AutoencoderKL.load(str(tmp_path))


def write_pipeline(folder):
    """A small autoencoder with random weights, in float16, in a pipeline's folder."""
    sizes, rng, state = ((4, 4), 1, 2, True), np.random.default_rng(0), {}
    halves = {
        "encoder": (autoencoder_kl._Encoder(*sizes, channels=4, mixes=True), 3),
        "decoder": (autoencoder_kl._Decoder(*sizes, mixes=True), 4),
    }
    for side, (half, channels) in halves.items():
        shapes = jax.eval_shape(half.init, jax.random.key(0), np.zeros((1, 2, 2, channels)))
        for (layer, kind), x in traverse_util.flatten_dict(shapes["params"]).items():
            shape = (*x.shape[::-1][:2], *x.shape[:-2])
            name = f"{side}.{layer}.{'bias' if kind == 'bias' else 'weight'}"
            state[name] = np.float16(rng.normal(kind == "scale", 0.2, shape))
    (folder / "vae").mkdir(parents=True)
    (folder / "vae" / FILES[0]).write_text(json.dumps(CONFIG))
    safetensors.numpy.save_file(state, folder / "vae" / FILES[1])


def test_the_command_reports_every_method(tmp_path):
    write_pipeline(tmp_path / "<tiny>")
    for index, image in enumerate(
        render_views(rlf_jax.data.Rendering(objects=2, views=4), 16).images
    ):
        save(tmp_path / "photos" / f"{index}.png", image)
    command = ["--config=sd_vae:smoke", f"--config.autoencoder={tmp_path / '<tiny>'}"]
    command += [f"--workdir={tmp_path / 'w'}", "--config.run.validation_steps=0"]
    stages = ("regression", "decoder", "refinement", "flow", "paired_flow")
    command += [f"--config.{x}.optimizer=adamw" for x in stages]
    assert "--config.data.path" in refusal(*command)
    printed = rlf(*command, f"--config.data.path={tmp_path / 'photos'}").stdout
    page = (tmp_path / "w" / "report.html").read_text()
    for table in metrics_of(tmp_path / "w")["decoded"].values():
        assert len({row["latent_error"] for row in table.values()}) == 7
        assert all(
            f"{row['psnr']:.2f}" in text for row in table.values() for text in (page, printed)
        )
    assert "&lt;tiny&gt;" in page
    assert str(tmp_path) not in page
    assert rlf_jax.load_steerer(tmp_path / "w").encoder == "<tiny>"
    assert "steerer" in refusal("evaluate", f"--workdir={tmp_path / 'w'}")
