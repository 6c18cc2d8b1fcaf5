import json
import shutil

import numpy as np
import pytest
from numpy.testing import assert_allclose
from PIL import Image

import rlf_jax
from rlf_jax.data import render_views
from rlf_jax.steering import packaged
from rlf_jax.steering.autoencoder_kl import AutoencoderKL
from rlf_jax.steering.fitting import scoring
from tests import downloads
from tests.support import metrics_of, noise, refusal, rlf, save, slow

torch, diffusers = map(pytest.importorskip, ("torch", "diffusers"))

FILES = "config.json", "diffusion_pytorch_model.safetensors"
PICTURES = np.float32(noise(0, (2, 16, 24, 3)) / 255)


def downloaded(name):
    downloads.fetch(packaged.ENCODERS[name], *FILES)
    return AutoencoderKL.load(packaged.ENCODERS[name])


def tiny(kind="AutoencoderKL", **changes):
    torch.manual_seed(0)
    sizes = {
        "AutoencoderKL": {
            "block_out_channels": (4, 4),
            "down_block_types": ("DownEncoderBlock2D",) * 2,
            "up_block_types": ("UpDecoderBlock2D",) * 2,
            "norm_num_groups": 2,
        },
        "AutoencoderDC": {
            "latent_channels": 4,
            "attention_head_dim": 2,
            **{f"{x}coder_block_out_channels": (8, 8) for x in ("en", "de")},
            **{f"{x}coder_layers_per_block": (1, 1) for x in ("en", "de")},
            **{f"{x}coder_qkv_multiscales": ((), ()) for x in ("en", "de")},
        },
    }.get(kind, {"base_dim": 4, "dim_mult": [1, 1, 1, 1], "num_res_blocks": 1})
    return getattr(diffusers, kind)(**sizes | changes)


def test_it_gives_what_the_first_releases_own_port_gave():
    autoencoder = downloaded("sd-vae")
    moments = autoencoder.moments(noise(0, (1, 16, 24, 3)) / 255)
    expected = [-1.2065, 2.8172, 0.7966, 0.6595, -7.7832, -7.6774, -7.8229, -7.9182]
    assert_allclose(moments[0, 1, 2], expected, atol=1e-3)
    expected = [[0.6192, 0.6819, 0.5396], [0.5241, 0.5721, 0.5287]]
    assert_allclose(autoencoder.decode(moments[..., :4])[0, 5::10, 20], expected, atol=1e-3)


@pytest.mark.parametrize("name", packaged.ENCODERS)
def test_a_packaged_steerer_nears_the_true_latents_and_knows_its_own(name):
    picture = pytest.importorskip("skimage.data").astronaut()[16:272:2, 96:352:2]
    autoencoder, steerer = downloaded(name), rlf_jax.load_steerer(name)
    z = autoencoder.encode(picture[None] / 255)
    enlarged = Image.fromarray(picture).resize((128, 128), Image.BICUBIC, (20, 10, 100, 90))
    for motion, moved in [
        ({"flip": True}, picture[:, ::-1]),
        ({"box": (1.25, 2.5, 10, 10), "size": (16, 16)}, np.array(enlarged)),
    ]:
        true = autoencoder.encode(moved[None] / 255)
        grid, guess = (x(z, **motion) for x in (steerer.replace(helps=False), steerer))
        assert np.square(guess - true).mean() < 0.75 * np.square(grid - true).mean()
        assert_allclose(steerer(z, **motion, key=0).std(), true.std(), rtol=0.1)

    (other,) = map(rlf_jax.load_steerer, packaged.ENCODERS.keys() - {name})
    for factor in (None, autoencoder.scaling_factor):
        with pytest.raises(ValueError, match=f'use the steerer "{name}"'):
            other(z * (factor or 1), flip=True, scaling_factor=factor)
    for plain in autoencoder.encode(np.stack([0 * picture, 0 * picture + 128, picture / 20]) / 255):
        steerer(plain[None], flip=True)


@pytest.mark.parametrize(
    ("kind", "changes", "channels", "stride"),
    [
        (
            "AutoencoderKL",
            {"latent_channels": 16, "use_quant_conv": False, "act_fn": "swish"},
            16,
            2,
        ),
        ("AutoencoderDC", {}, 4, 2),
        ("AutoencoderKLWan", {}, 16, 8),
        ("AutoencoderKLQwenImage", {}, 16, 8),
    ],
)
def test_any_autoencoder_of_diffusers_is_taken(kind, changes, channels, stride, tmp_path):
    model = tiny(kind, **changes).eval().requires_grad_(False)
    model.save_pretrained(tmp_path)
    autoencoder = AutoencoderKL.load(tmp_path)
    z = np.array(autoencoder.encode(np.pad(PICTURES, [(0, 0), (0, 1), (0, 1), (0, 0)])))
    assert (z.shape, autoencoder.stride) == ((2, 16 // stride, 24 // stride, channels), stride)
    x = torch.tensor(2 * PICTURES - 1).movedim(-1, 1)
    expected = model(x[:, :, None] if stride == 8 else x).sample.squeeze(2).movedim(1, -1)
    assert_allclose(autoencoder.decode(z), (expected + 1) / 2, atol=1e-4)
    error, gradient = autoencoder.error_and_gradient(z, PICTURES)
    assert_allclose(
        error, np.square(autoencoder.decode(z).clip(0, 1) - PICTURES).mean((1, 2, 3)), 1e-3
    )
    step = 1e-3 * gradient / np.abs(gradient).max()
    ahead, behind = (autoencoder.error_and_gradient(z + x, PICTURES)[0] for x in (step, -step))
    assert_allclose((ahead - behind) / 2, (gradient * step).sum((1, 2, 3)), rtol=0.1)


@pytest.mark.parametrize(
    ("options", "given"),
    [({"variant": "fp16"}, "vae"), ({"safe_serialization": False}, ""), ({}, f"vae/{FILES[1]}")],
)
def test_the_usual_ways_to_store_one_are_loaded(options, given, tmp_path):
    model = tiny(latents_mean=[1, 2, 3, 4], latents_std=[2] * 4, scaling_factor=0.5)
    model.save_pretrained(tmp_path / "vae", **options)
    autoencoder = AutoencoderKL.load(tmp_path / given)
    assert torch.equal(autoencoder.model.decoder.conv_in.weight, model.decoder.conv_in.weight)
    assert_allclose(
        [autoencoder.shift_factor, autoencoder.scaling_factor], [[1, 2, 3, 4], [0.25] * 4]
    )


def test_a_cached_pipeline_is_loaded_offline(tmp_path, monkeypatch):
    repository, commit = tmp_path / "models--some--pipeline", 40 * "a"
    tiny().save_pretrained(repository / "snapshots" / commit / "vae")
    (repository / "refs").mkdir()
    (repository / "refs" / "main").write_text(commit)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    assert AutoencoderKL.load("some/pipeline").stride == 2


def test_what_is_no_autoencoder_or_no_picture_is_refused(tmp_path):
    tiny().save_pretrained(tmp_path / "good")
    autoencoder = AutoencoderKL.load(tmp_path / "good")
    for pictures in (2 * PICTURES - 1, PICTURES / 5 - 1, 255 * PICTURES):
        with pytest.raises(ValueError, match=r"must lie in \[0, 1\]"):
            autoencoder.encode(pictures)
    config = json.loads((tmp_path / "good" / FILES[0]).read_text())
    for change, named in [
        ({"_class_name": "UNet2DModel"}, "UNet2DModel"),
        ({"layers_per_block": 2}, "lacks"),
    ]:
        folder = shutil.copytree(tmp_path / "good", tmp_path / named)
        (folder / FILES[0]).write_text(json.dumps(config | change))
        with pytest.raises(ValueError, match=named):
            AutoencoderKL.load(folder)


@pytest.mark.parametrize(
    ("kind", "side"),
    [
        ("AutoencoderKL", 12),
        *(slow(x, 32) for x in ("AutoencoderDC", "AutoencoderKLWan", "AutoencoderKLQwenImage")),
    ],
)
def test_the_command_fits_and_reports(kind, side, tmp_path):
    tiny(kind, **{"latent_channels": 16} if kind == "AutoencoderKL" else {}).save_pretrained(
        tmp_path / "<tiny>" / "vae"
    )
    for index, image in enumerate(
        render_views(rlf_jax.data.Rendering(objects=2, views=4), 32).images
    ):
        save(tmp_path / "photos" / f"{index}.png", image)
    command = ["--config=sd_vae:smoke", f"--config.autoencoder={tmp_path / '<tiny>'}"]
    command += [f"--workdir={tmp_path / 'w'}", "--config.run.validation_steps=0"]
    command += [
        f"--config.{x}.optimizer=adamw" for x in ("regression", "refinement", "polishing", "flow")
    ]
    assert "--config.data.path" in refusal(*command)
    command += [f"--config.data.path={tmp_path / 'photos'}", f"--config.data.image_size={side}"]
    printed = rlf(*command).stdout
    page, tables = (
        (tmp_path / "w" / "report.html").read_text(),
        metrics_of(tmp_path / "w")["decoded"],
    )
    assert list(tables) == list(scoring.cases(6))
    for table in tables.values():
        assert {scoring.GRIDS[0], scoring.GUESS, scoring.SAMPLE, scoring.ROUND_TRIP} <= set(table)
        assert all(
            f"{row['psnr']:.2f}" in text for row in table.values() for text in (page, printed)
        )
    assert "&lt;tiny&gt;" in page
    assert str(tmp_path) not in page
    assert rlf_jax.load_steerer(tmp_path / "w").encoder == "<tiny>"
    assert "steerer" in refusal("evaluate", f"--workdir={tmp_path / 'w'}")
