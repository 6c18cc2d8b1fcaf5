"""What a GPU or a TPU would be given to compile. JAX's own checks run; only the device is faked."""

import contextlib
import functools
import types
from unittest import mock

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax._src.cudnn import fused_attention_stablehlo as cudnn

from benchmarks import setups
from rlf_jax import data
from rlf_jax.config import build, files
from rlf_jax.networks import layers
from rlf_jax.pipeline import preflight
from rlf_jax.training import stages
from tests.support import TABLES, slow

FUSED = ("__cudnn$fmhaSoftmax", "__cudnn$fmhaSoftmaxBackward")


@contextlib.contextmanager
def pretending(capability="9.0", cudnn_version=91002):
    """Our layers and JAX's cuDNN wrapper see this GPU, or a TPU if there is no capability."""
    space = types.SimpleNamespace
    device = space(platform="gpu" if capability else "tpu", compute_capability=capability)
    bridge = space(
        get_backend=lambda: space(platform_version="cuda"), local_devices=lambda backend: [device]
    )
    versions = cudnn_version and space(cudnn_get_version=lambda: cudnn_version)
    with (
        mock.patch.object(layers, "jax", space(**vars(jax) | {"local_devices": lambda: [device]})),
        mock.patch.multiple(cudnn, xla_bridge=bridge, cuda_versions=versions),
        jax.default_matmul_precision(None),
    ):
        yield


def lowered(function, arguments, *platforms):
    # cuDNN's calls carry no promise to load in later versions, which an export would require.
    allowed = [jax.export.DisabledSafetyCheck.custom_call(name) for name in FUSED]
    export = jax.export.export(jax.jit(function), platforms=platforms, disabled_checks=allowed)
    return export(*arguments).mlir_module()


def attention_gradient(tokens=16, head_size=64, dtype=jnp.bfloat16, platform="cuda"):
    layer = layers.SelfAttention(dtype, heads=2, head_size=head_size)
    x = jax.ShapeDtypeStruct((2, tokens, 8), jnp.float32)
    params = jax.eval_shape(layer.init, jax.random.key(0), x)
    return lowered(jax.grad(lambda *given: layer.apply(*given).sum()), (params, x), platform)


@pytest.mark.parametrize(
    ("gpu", "inputs"),
    [
        ({}, {"tokens": 17}),
        ({}, {"tokens": 25}),
        ({}, {"head_size": 42}),
        ({}, {"dtype": jnp.float32}),
        ({"capability": "8.0"}, {"head_size": 256}),
        ({"capability": "10.3"}, {}),
        ({"cudnn_version": None}, {}),
    ],
    ids=str,
)
def test_attention_is_fused_exactly_where_jax_would_differentiate_it(gpu, inputs):
    """JAX's conditions change between releases, so it is asked, by forcing the fused kernel."""
    with pretending(**gpu):
        is_fused = FUSED[1] in attention_gradient(**inputs)
        with mock.patch.object(layers, "_can_fuse", lambda _: True):
            try:
                could_be = FUSED[1] in attention_gradient(**inputs)
            except RuntimeError:
                could_be = False
    assert is_fused == could_be


@pytest.mark.parametrize(
    ("capability", "head_size", "fused"),
    [("8.0", 64, True), ("12.0", 128, True), ("12.0", 256, False), ("gfx90a", 64, False)],
)
def test_attention_is_fused_where_it_can_be(capability, head_size, fused):
    with pretending(capability):
        assert (FUSED[1] in attention_gradient(head_size=head_size)) == fused


def test_a_gpu_before_ampere_is_asked_for_no_bfloat16_algorithm():
    with pretending("7.5"):
        program = attention_gradient()
    assert FUSED[0] not in program
    assert "lhs_precision_type = bf16" not in program
    with pretending("gfx90a"):
        assert "lhs_precision_type = bf16" in attention_gradient()


def test_attention_in_bfloat16_lowers_for_a_tpu():
    with pretending(capability=None):
        assert "lhs_precision_type = bf16" in attention_gradient(platform="tpu")


def test_attention_in_bfloat16_is_near_float32():
    """On a recent GPU this compares the fused kernel with the plain one."""

    @jax.jit
    def both(x):
        layer = layers.SelfAttention(heads=2, head_size=16)
        exact, params = layer.init_with_output(jax.random.key(1), x)
        return layer.clone(dtype=jnp.bfloat16).apply(params, x).astype(jnp.float32), exact

    x = np.random.default_rng(0).standard_normal((2, 16, 32), np.float32)
    np.testing.assert_allclose(*both(x), atol=0.03)


# More of the same blocks, or of the same solver steps, would bring no other operation.
SHALLOW = {
    "network.vit.encoder.depth": 1,
    "network.vit.decoder.depth": 1,
    "network.unet.widths": (64, 256),
    "network.unet.blocks": 1,
    "velocity.transformer.depth": 1,
    "flow.solver_steps": 2,
}


NOT_THE_PAPERS = {"sd_vae", "so2xso2_turn_and_sun", "so3_pretrained", *TABLES}


def shallow(name, stage, dtype="float32"):
    # Each degree repeats the last one's operations, but the flow's tokens depend on their number.
    degree = {} if stage == "flow" else {"latent.max_degree": 2}
    return setups.configured(f"{name}:paper", SHALLOW | degree | {"run.dtype": dtype})


def distinct_steps(stages):
    """One preset for each step that differs in more than its batch size and its schedule."""
    found = {}
    for name in sorted(set(files.built_in_names()) - NOT_THE_PAPERS):
        values = setups.configured(f"{name}:paper").fields()
        for stage in stages:
            shaping = ("latent.", "loss.", "velocity.", "flow.")
            if stage != "flow":
                shaping += (f"network.{values['network.architecture']}.", "data.image_size")
            key = tuple(item for item in values.items() if item[0].startswith(shaping))
            found.setdefault((stage, key), (name, stage))
    return list(found.values())


@functools.cache
def shapes_of(name, for_flow):
    return setups.weight_shapes(shallow(name, "flow" if for_flow else "autoencoder"))


def step_of(name, stage, dtype):
    settings, shapes = shallow(name, stage, dtype), shapes_of(name, stage == "flow")
    batch = setups.random_batch(setups.model(settings, shapes), 2, stage)
    return setups.abstract_step(stage, settings, shapes, batch)


# The fine-tuning steps run the networks of the first two again.
@pytest.mark.parametrize(
    ("name", "stage"),
    [
        *distinct_steps(["autoencoder", "flow"]),
        *(
            (name, stage) if name == "so2_brdf" else slow(name, stage)
            for name, stage in distinct_steps(["decoder_base", "decoder_flow"])
        ),
    ],
)
def test_every_paper_step_lowers_for_cuda_and_tpu(name, stage):
    step = step_of(name, stage, "float32")
    with pretending():
        assert "bf16" not in lowered(*step, "cuda", "tpu")


# The decoder stages bring no further network.
@pytest.mark.parametrize(("name", "stage"), distinct_steps(["autoencoder", "flow"]))
def test_every_paper_network_trains_in_bfloat16_on_cuda(name, stage):
    step = step_of(name, stage, "bfloat16")
    with pretending():
        program = lowered(*step, "cuda")
    assert "bf16" in program
    if stage == "autoencoder":
        # One has no attention, and the other's heads have 42 features.
        assert (FUSED[1] in program) == (name not in ("so2_rotmnist", "so3_modelnet"))


@pytest.mark.parametrize(
    ("architecture", "method"),
    [("field", "base"), ("field", "detail"), ("palette", "base"), ("palette", "flow_generative")],
)
def test_our_own_networks_lower_for_cuda_and_tpu_in_bfloat16(architecture, method):
    small = {"data.image_size": 32, "latent.max_degree": 2, "run.dtype": "bfloat16"}
    small |= {"network.architecture": architecture, "generative.steps": int("generative" in method)}
    settings = setups.configured("so3_custom:sharp", small)
    stage = stages.completing(method, settings)
    views = data.render_views(data.Rendering("hemisphere", views=4, objects=2), 32)
    batch = preflight.feed(build.split(settings, views), settings).batch(stage, 0)
    job = setups.job_of(stage, settings, setups.weight_shapes(settings))
    arguments = job.state_shapes(), job.model, batch, np.zeros(1, np.int32)
    assert "bf16" in lowered(job.step, arguments, "cuda", "tpu")
