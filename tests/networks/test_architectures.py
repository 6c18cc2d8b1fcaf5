import functools
import types

import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest

from rlf_jax import build, config, loading
from rlf_jax.config import fields, files
from rlf_jax.corrector import Scales
from rlf_jax.data.batches import Batch
from rlf_jax.model import PixelScales
from rlf_jax.networks import layers
from rlf_jax.training import stages
from rlf_jax.training.step import TrainState, train_step


def initial_weights(settings):
    size, key = settings.data.image_size, jax.random.key(0)
    pixels = PixelScales(jnp.full((size, size, 3), 0.5), jnp.float32(0.3))
    weights = {"autoencoder": build.initial_autoencoder(settings, key, pixels)}
    base = loading.assemble(settings, weights, "base")
    scales = Scales(jnp.zeros(base.encoder.latent_shape), jnp.float32(1), jnp.float32(1))
    weights["flow"] = build.initial_flow(settings, key, base, scales)
    return weights | {"decoder_flow": {"params": base.decoder_params}}


def configured(name, changes):
    settings = config.named(name)
    settings.update_from_flattened_dict(changes)
    return fields.resolved(settings)


def millions(stage, changes):
    settings = configured("so2_day_to_night:paper", changes)
    shapes = jax.eval_shape(lambda: initial_weights(settings))
    return sum(leaf.size for leaf in jax.tree.leaves(shapes[stage]["params"])) / 1e6


def batch_for(model, pairs=4):
    rng = np.random.default_rng(0)
    images = rng.integers(256, size=(pairs, 2, *model.image_shape), dtype=np.uint8)
    keys = rng.integers(2**32, size=(pairs, 2), dtype=np.uint32)
    return Batch(images, model.group.sample(jax.random.key(0), (pairs,)), keys)


def step_of(stage, settings, **options):
    optimizer = optax.adam(1e-3)
    objective = stages.objective(stage, settings)
    return optimizer, functools.partial(
        train_step, objective=objective, optimizer=optimizer, **options
    )


@pytest.mark.parametrize(("degree", "published"), [(2, 101), (4, 107), (8, 120)])
def test_autoencoder_sizes_of_table_iv(degree, published):
    assert millions("autoencoder", {"latent.max_degree": degree}) == pytest.approx(
        published, rel=0.05
    )


@pytest.mark.parametrize(("width", "published"), [(128, 0.8), (256, 2.1)])
def test_flow_sizes_of_figure_4(width, published):
    assert millions("flow", {"velocity.transformer.width": width}) == pytest.approx(
        published, rel=0.05
    )


@pytest.mark.parametrize("name", files.built_in_names())
def test_every_paper_preset_traces(name):
    settings = configured(f"{name}:paper", {})

    def losses():
        weights, found = initial_weights(settings), {}
        model = loading.assemble(settings, weights, "flow_finetuned")
        batch = batch_for(model, pairs=1)
        for stage, own in weights.items():
            optimizer, step = step_of(stage, settings)
            state = TrainState(own["params"], optimizer.init(own["params"]))
            found[stage] = step(state, model, batch)[1]["loss"]
        return found

    assert [loss.shape for loss in jax.eval_shape(losses).values()] == [()] * 3
    assert (settings.flow.epochs, settings.flow.batch_size, settings.flow.solver_steps) == (
        300,
        128,
        10,
    )
    assert (settings.latent.max_degree, settings.loss.equivariance_weight) == (8, 1)
    assert not settings.flow.sees_g


SMALL = {
    "data.image_size": 8,
    "network.plain_conv.widths": (4, 8),
    "network.unet.widths": (8, 8),
    "network.unet.blocks": 1,
    "network.vit.patch": 2,
    **{f"network.vit.{half}.depth": 1 for half in ("encoder", "decoder")},
    **{f"network.vit.{half}.width": 24 for half in ("encoder", "decoder")},
    "velocity.transformer.width": 16,
    "velocity.transformer.depth": 1,
    "velocity.unet.width": 8,
    "velocity.unet.head_size": 4,
}


@pytest.mark.parametrize(
    ("stage", "changes"),
    [
        ("autoencoder", {"network.architecture": "plain_conv"}),
        ("autoencoder", {"network.architecture": "unet"}),
        ("autoencoder", {"network.architecture": "group_conv"}),
        ("flow", {"flow.sees_start": True}),
        ("autoencoder", {"network.architecture": "vit", "run.dtype": "bfloat16"}),
        ("flow", {"velocity.architecture": "transformer", "flow.sigma": 0.01}),
        ("flow", {"velocity.architecture": "unet", "latent.group": "so3"}),
    ],
    ids=str,
)
def test_real_steps_lower_the_loss(stage, changes):
    settings = configured("so2_brdf:smoke", SMALL | changes)
    weights = initial_weights(settings)
    model = loading.assemble(settings, weights, "flow")
    optimizer, step = step_of(stage, settings)
    state = TrainState(weights[stage]["params"], optimizer.init(weights[stage]["params"]))
    step, batch, losses = jax.jit(step), batch_for(model), []
    for _ in range(30):
        state, parts = step(state, model, batch)
        losses.append(parts["loss"])
    assert losses[-1] < 0.98 * losses[0]
    assert {leaf.dtype for leaf in jax.tree.leaves(state.params)} == {np.dtype("float32")}


@pytest.mark.parametrize(
    ("capability", "dtype", "head_size", "kernel"),
    [
        ("9.0", "bfloat16", 64, "cudnn"),
        ("9.0", "float32", 64, "xla"),
        ("9.0", "bfloat16", 42, "xla"),
        ("7.5", "bfloat16", 64, "xla"),
        ("gfx90a", "bfloat16", 64, "xla"),
    ],
)
def test_attention_is_fused_only_where_cudnn_can(capability, dtype, head_size, kernel):
    gpu = types.SimpleNamespace(platform="gpu", compute_capability=capability)
    assert layers.attention_kernel(gpu, jnp.dtype(dtype), head_size) == kernel


def test_attention_in_bfloat16_is_near_float32():
    """On a recent GPU this compares the fused kernel with the plain one."""
    x = jax.random.normal(jax.random.key(0), (2, 17, 32))
    exact, params = layers.SelfAttention(heads=2, head_size=16).init_with_output(
        jax.random.key(1), x
    )
    found = layers.SelfAttention(jnp.bfloat16, heads=2, head_size=16).apply(params, x)
    np.testing.assert_allclose(found.astype(jnp.float32), exact, atol=0.03)
