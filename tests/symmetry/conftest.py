import pytest

from rlf_jax.symmetry import pretrained


@pytest.fixture(scope="session")  # So that it comes before the tests' ban on the network.
def resnet():
    try:
        return pretrained.weights(pretrained.DEFAULT)
    except pretrained.Unavailable as error:
        pytest.skip(str(error))
