import pytest

from rlf_jax.symmetry import pretrained
from tests import downloads


@pytest.fixture(scope="session")
def resnet():
    downloads.fetch(pretrained.DEFAULT, "model.safetensors")
    return pretrained.weights(pretrained.DEFAULT)
