import jax
import numpy as np
from numpy.testing import assert_allclose, assert_array_equal

from rlf_jax import hub
from rlf_jax.networks import resnet_features
from rlf_jax.symmetry import pretrained


def test_the_network_gives_what_timm_gives(resnet):
    pictures = np.random.default_rng(0).uniform(size=(1, 33, 41, 3)).astype(np.float32)
    third = jax.jit(resnet_features.stage_outputs)(resnet, pictures)[2]
    # The means over channels, from timm 1.0.32 in PyTorch.
    expected = [[1.08493, 1.47154, 1.21504], [1.54236, 1.7093, 1.07567], [1.21455, 1.0912, 1.01168]]
    assert_allclose(third[0].mean(axis=-1), expected, atol=1e-4)


def test_weights_come_from_a_folder_too(resnet, tmp_path):
    cached = hub.file(pretrained.DEFAULT, "model.safetensors")
    (tmp_path / "model.safetensors").symlink_to(cached)
    jax.tree.map(assert_array_equal, pretrained.chosen(tmp_path), resnet)
