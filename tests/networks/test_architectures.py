import chex
import flax.linen as nn
import jax
import numpy as np
import pytest

from benchmarks import setups
from rlf_jax.config import files
from rlf_jax.networks.plain_conv import Doubling
from tests.support import TABLES


def millions(stage, changes):
    shapes = setups.weight_shapes(setups.configured("so2_day_to_night:paper", changes))
    return sum(leaf.size for leaf in jax.tree.leaves(shapes[stage]["params"])) / 1e6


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


@pytest.mark.parametrize(
    "name", sorted(set(files.built_in_names()) - {"so3_pretrained", "sd_vae", *TABLES})
)
def test_every_paper_preset_has_the_published_recipe(name):
    settings = setups.configured(f"{name}:paper")
    assert (settings.flow.epochs, settings.flow.batch_size, settings.flow.solver_steps) == (
        300,
        128,
        10,
    )
    assert (settings.latent.max_degree, settings.loss.equivariance_weight) == (8, 1)
    assert not settings.flow.sees_g


SMALL = {
    "data.image_size": 8,
    **{f"{stage}.schedule": "constant" for stage in ("autoencoder", "flow")},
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
        ("autoencoder", {"network.architecture": "plain_conv", "autoencoder.learning_rate": 0.02}),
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
    settings = setups.configured("so2_brdf:smoke", SMALL | changes)
    weights = setups.random_weights(settings)
    batch = setups.random_batch(setups.model(settings, weights), 4, stage)
    trainer = setups.Trainer(stage, settings, weights, batch)
    losses = [trainer() for _ in range(30)]
    assert losses[-1] < 0.98 * losses[0]
    assert {leaf.dtype for leaf in jax.tree.leaves(trainer.state.params)} == {np.dtype("float32")}


@pytest.mark.parametrize("features", [1, 5])
def test_doubling_is_flaxs_transposed_convolution(features):
    x, key = np.random.default_rng(0).normal(size=(2, 3, 4, 6)), jax.random.key(0)

    def weights_values_and_gradients(layer):
        weights = jax.tree.map(lambda w: w + 0.1, layer.init(key, x))
        gradients = jax.grad(lambda *inputs: (layer.apply(*inputs) ** 3).sum(), (0, 1))
        return weights, layer.apply(weights, x), gradients(weights, x)

    layers = Doubling(features=features), nn.ConvTranspose(features, (4, 4), (2, 2))
    found, expected = jax.jit(lambda: [weights_values_and_gradients(each) for each in layers])()
    chex.assert_trees_all_close(found, expected, rtol=1e-4, atol=1e-4)
