import sys

import numpy as np
from lpips_nnx import vgg
from numpy.testing import assert_allclose

from rlf_jax.evaluation import perceptual
from tests.support import metrics_of, noise, rlf


def test_lpips_is_fed_minus_one_to_one():
    grey = noise(0, (2, 16, 16, 1)) / 255
    seen = []
    perceptual.lpips(lambda a, b: seen.extend([a, b]) or np.zeros(2), grey, np.zeros_like(grey))
    assert_allclose(seen[0], np.repeat(2 * grey - 1, 3, axis=-1), atol=1e-6)
    assert_allclose(seen[1], -1)


def test_lpips_goes_through_the_library(so2_copy, monkeypatch):
    # The backbone keeps its random weights, since tests download nothing.
    monkeypatch.setattr(vgg.VGG16Features, "_load_weights", lambda self: None)
    assert "LPIPS" in rlf("evaluate", f"--workdir={so2_copy}", "--lpips").stdout
    assert metrics_of(so2_copy)["splits"]["ood"]["copy_source"]["lpips"] > 0


def test_without_the_weights_or_the_library_the_reason_is_given(monkeypatch):
    def offline():
        raise ConnectionError

    monkeypatch.setattr(vgg, "load_vgg16_weights", offline)
    assert "weights could not be had" in perceptual.network(True, 32)[1]
    monkeypatch.setitem(sys.modules, "lpips_nnx", None)
    assert "pip install" in perceptual.network(True, 32)[1]
