"""Training from Python, and with networks and stages that the package does not have."""

import dataclasses
import functools
import json
import textwrap

import chex
import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest
from numpy.testing import assert_allclose

import rlf_jax
from rlf_jax import data
from rlf_jax.config import fields
from rlf_jax.data.batches import Batch
from rlf_jax.networks.own import Own
from rlf_jax.runs import own_parts
from rlf_jax.training import TrainState, objectives, stages, train_step
from rlf_jax.training.stages.base import configured
from rlf_jax.training.stages.decoders import BaseDecoder
from tests.fixtures.write import Coder
from tests.groups.own import Stretch
from tests.support import TINY, metrics_of, noise, refusal, require_nnx, rlf, save, tiny, weights_of


@pytest.fixture(scope="module")
def views():
    rendered = data.render_views(data.Rendering(objects=40), 16)
    return data.from_arrays(rendered.images[:] / 255, rendered.poses, rendered.objects)


def test_arrays_train_the_same_weights_as_the_command(views, so2_run, tmp_path):
    config = tiny(data__image_size=32)
    before = config.to_dict()
    model = rlf_jax.train(config, tmp_path, views=views)
    chex.assert_trees_all_equal(weights_of(tmp_path), weights_of(so2_run))
    chex.assert_trees_all_equal(model, rlf_jax.load(tmp_path))
    assert config.to_dict() == before
    assert "name some with --data" in refusal("evaluate", f"--workdir={tmp_path}")


class Counting(nn.Module):
    """An encoder whose output shows its mode, its dropout and its batch statistics."""

    @nn.compact
    def __call__(self, images, train):
        calls = self.variable("counters", "calls", lambda: jnp.zeros((), int))
        if train and not self.is_initializing():
            calls.value += 1
        x = nn.BatchNorm(not train, momentum=0.75)(images.mean(axis=(1, 2)))
        return nn.Dropout(0.5, deterministic=not train)(nn.Dense(40)(x)).reshape(-1, 5, 8)


def counting_in_nnx():
    nnx = require_nnx()

    class Counting(nnx.Module):
        def __init__(self, rngs):
            self.calls = nnx.Variable(jnp.zeros((), int))
            self.norm = nnx.BatchNorm(3, momentum=0.75, rngs=rngs)
            self.rest = nnx.Sequential(nnx.Linear(3, 40, rngs=rngs), nnx.Dropout(0.5, rngs=rngs))

        def __call__(self, images, train):
            self.calls[...] += int(train)
            return self.rest(self.norm(images.mean(axis=(1, 2)))).reshape(-1, 5, 8)

    return Counting(nnx.Rngs(0))


@pytest.mark.parametrize("make", [Counting, counting_in_nnx])
def test_only_the_network_that_is_trained_is_in_training_mode(make, so2_run):
    encoder = Own(make(), (16, 16, 3), (5, 8))
    start = jax.jit(encoder.init)(jax.random.key(0), jnp.zeros((1, 16, 16, 3)))["params"]
    model = rlf_jax.load(so2_run).replace(encoder=encoder, encoder_params=start)

    def dropped(params, model, batch):
        frozen, trained = (
            model.replace(encoder_params=p).encode(batch.images) for p in (start, params)
        )
        return 0 * trained.sum(), {
            "frozen": jnp.mean(frozen == 0),
            "trained": jnp.mean(trained == 0),
        }

    decaying = optax.adamw(1.0, weight_decay=0.5)
    step = jax.jit(functools.partial(train_step, objective=dropped, optimizer=decaying))
    images, state, shares = noise(0, (8, 2, 16, 16, 3)), TrainState(start, decaying.init(start)), []
    for seed in range(2):
        state, parts = step(
            state, model, Batch(images, np.zeros(8), np.uint32(noise(seed, (8, 2))))
        )
        assert parts["frozen"] == 0
        shares.append(parts["trained"])
    assert_allclose(shares, 0.5, atol=0.1)
    assert shares[0] != shares[1]
    found = {jax.tree_util.keystr(k): v for k, v in jax.tree.leaves_with_path(state.params)}
    (calls,), (mean,) = ([v for k, v in found.items() if word in k] for word in ("calls", "mean"))
    assert calls == 2
    assert_allclose(mean, (1 - 0.75**2) * images.mean(axis=(0, 1, 2, 3)) / 255, rtol=1e-4)


class Returning(nn.Module):
    shape: tuple

    @nn.compact
    def __call__(self, x, *_):
        return nn.Dense(np.prod(self.shape))(x.reshape(len(x), -1)).reshape(len(x), *self.shape)


class Slipped(rlf_jax.groups.SO2):
    def inverse(self, g):
        return g


class AlwaysTraining(nn.Module):
    @nn.compact
    def __call__(self, x):
        return nn.BatchNorm(use_running_average=False)(Returning((5, 8))(x))


@pytest.mark.parametrize(
    ("own", "message"),
    [
        ({"encoder": Returning((8, 5))}, r"encoder must return .* \(1, 5, 8\), got \(1, 8, 5\)"),
        ({"decoder": Returning((3, 16, 16))}, r"decoder must return .* got \(1, 3, 16, 16\)"),
        ({"velocity": Returning((40,))}, r"velocity field must return \(1, 5, 8\), got \(1, 40\)"),
        ({"encoder": Returning}, "encoder must be an instance of a Linen or NNX module"),
        ({"encoder": AlwaysTraining()}, "autoencoder stage cannot run"),
        ({"group": rlf_jax.groups.SO3(1)}, r"poses of shape \(\), but the elements of SO3"),
        ({"group": Slipped(2)}, "breaks the law"),
        ({"group": rlf_jax.groups.Cyclic(24)}, "are integers, and the poses are not"),
    ],
)
def test_a_misfit_is_one_line_before_anything_is_written(own, message, views, tmp_path):
    with pytest.raises(ValueError, match=message) as error:
        rlf_jax.train(tiny(), tmp_path / "w", views, **own)
    assert "\n" not in str(error.value)
    assert not (tmp_path / "w").exists()


CONFIG = """
import pathlib, flax.linen as nn
from tests.support import tiny

pathlib.Path(__file__).with_name("ran").touch()

class Field(nn.Module):
    @nn.compact
    def __call__(self, z, t, context, train):
        return nn.Dense(8)(nn.relu(nn.BatchNorm(not train)(nn.Dense(WIDTH)(z))))

def get_config():
    return tiny(own__velocity=Field())
"""


def test_a_config_file_brings_a_network_and_no_stored_file_runs_it(tmp_path):
    file, workdir, export = tmp_path / "mine.py", tmp_path / "w", tmp_path / "m.npz"
    file.write_text(textwrap.dedent(CONFIG).replace("WIDTH", "4"))
    rlf(f"--config={file}", f"--workdir={workdir}")
    assert json.loads((workdir / "config.json").read_text())["own"] == {"velocity": "Field"}

    (tmp_path / "ran").unlink()
    rlf("export", f"--workdir={workdir}", f"--out={export}")
    image = save(tmp_path / "a.png", noise())
    synthesize = (
        "synthesize",
        "--allow_foreign",
        f"--workdir={export}",
        f"--image={image}",
        f"--out={tmp_path}/a.gif",
    )
    assert "has its own velocity (Field)" in refusal(*synthesize)
    assert "own.velocity was 'Field' and is now None" in refusal(*TINY, f"--workdir={workdir}")
    assert not (tmp_path / "ran").exists()
    assert "Wrote" in rlf(*synthesize, f"--config={file}").stdout

    file.write_text(CONFIG.replace("WIDTH", "4").replace("relu", "tanh"))
    for command in (synthesize, ("evaluate", f"--workdir={workdir}"), (f"--workdir={workdir}",)):
        assert "trained with another velocity" in refusal(*command, f"--config={file}")

    file.write_text(textwrap.dedent(CONFIG).replace("WIDTH", "6"))
    assert "trained with other networks" in refusal(*synthesize, f"--config={file}")
    assert "have other shapes" in refusal(f"--config={file}", f"--workdir={workdir}")


@dataclasses.dataclass(frozen=True)
class Backwards(rlf_jax.groups.SO2):
    def act(self, g, z):
        return super().act(-g, z)


@pytest.mark.parametrize(
    ("part", "first", "same", "other"),
    [
        ("encoder", Coder((5, 8)), Coder((5, 8)), Coder((5, 8), "gelu")),
        ("group", rlf_jax.groups.SO2(2), rlf_jax.groups.SO2(2), Backwards(2)),
        ("group", rlf_jax.groups.SO2(4), rlf_jax.groups.SO2(4), rlf_jax.groups.SO3(2)),
    ],
)
def test_a_part_is_known_by_what_it_computes(part, first, same, other):
    first, same, other = (fields.resolved(tiny(), **{part: x}) for x in (first, same, other))
    stored = json.loads(json.dumps(own_parts.probes(first, 3)))
    own_parts.check(same, 3, stored, "w", [part])
    with pytest.raises(ValueError, match=f"w was trained with another {part}"):
        own_parts.check(other, 3, stored, "w", [part])


def test_a_group_without_angles_is_scored_and_reported_without_them(tmp_path):
    views = data.from_arrays(noise(0, (24, 16, 16, 3)), np.arange(24) / 40, [0] * 24)
    rlf_jax.train(tiny(evaluation__report=True), tmp_path, views, group=Stretch())
    scores = metrics_of(tmp_path)
    assert "latent_error" in scores["splits"]["test"]["flow"]
    assert "angle" not in json.dumps(scores["splits"]) and not scores["by_angle"]
    assert "angle error" not in (tmp_path / "report.html").read_text()
    assert "PSNR" in rlf("compare", tmp_path, tmp_path).stdout


class Reconstructing(BaseDecoder):
    name, method = "decoder_plain", "plain"

    objective = staticmethod(configured(objectives.decoder, reconstruction_weight=100.0))


def test_a_new_stage_is_one_class_and_one_line(so2_copy, monkeypatch):
    def every(settings, built_in=stages.every):
        first, *rest = built_in(settings)
        return [first, Reconstructing(settings.finetune, first, settings.loss, False), *rest]

    monkeypatch.setattr(stages, "every", every)
    assert rlf(*TINY, f"--workdir={so2_copy}").stderr.count("already finished") == 4
    rows = metrics_of(so2_copy)["splits"]["ood"]
    assert rows["plain"]["latent_error"] == rows["base"]["latent_error"]
    assert rows["plain"]["psnr"] != rows["base"]["psnr"]
    assert rlf_jax.load(so2_copy, "plain").corrector is None
