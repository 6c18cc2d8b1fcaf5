import functools
import importlib
import subprocess
import sys

import jax.numpy as jnp
import numpy as np
import pytest
from numpy.testing import assert_allclose

from rlf_jax.evaluation import perceptual
from tests.support import metrics_of, noise, rlf


@pytest.fixture(scope="session")  # So that it skips before a run is trained.
def library():
    try:
        importlib.import_module("flax.nnx")
    except Exception as error:
        pytest.skip(f"flax.nnx does not import with this jax: {error!r}")
    return importlib.import_module("lpips_nnx")


def test_lpips_is_fed_minus_one_to_one():
    grey = noise(0, (2, 16, 16, 1)) / 255
    seen = []
    perceptual.lpips(lambda a, b: seen.extend([a, b]) or np.zeros(2), grey, np.zeros_like(grey))
    assert_allclose(seen[0], np.repeat(2 * grey - 1, 3, axis=-1), atol=1e-6)
    assert_allclose(seen[1], -1)


def test_lpips_goes_through_the_library(library, so2_run, tmp_path, monkeypatch):
    def drawn(key, shape, dtype):
        return jnp.asarray(np.random.default_rng(0).normal(0, 0.05, shape), dtype)

    # The backbone has random weights, since tests download nothing. JAX is slow to draw them.
    nnx = library.vgg.nnx
    monkeypatch.setattr(nnx, "Conv", functools.partial(nnx.Conv, kernel_init=drawn))
    monkeypatch.setattr(library.vgg.VGG16Features, "_load_weights", lambda self: None)
    few = ("--split=ood", "--method=base", "--pairs=2", f"--out={tmp_path / 'scores'}")
    assert "LPIPS" in rlf("evaluate", f"--workdir={so2_run}", "--lpips", *few).stdout
    assert metrics_of(tmp_path / "scores")["splits"]["ood"]["copy_source"]["lpips"] > 0


def test_an_interrupted_download_names_the_file_to_delete(library, tmp_path, monkeypatch):
    def cut_short(url, file):
        file.write_bytes((10**4).to_bytes(8, "little") + b'{"features.0.bias":')
        raise ConnectionError

    def offline(url, file):
        raise ConnectionError

    monkeypatch.setattr(library.weights, "CACHE_DIR", tmp_path)
    # Building the layers takes seconds, and only their weights matter here.
    monkeypatch.setattr(library, "LPIPS", lambda rngs: library.weights.load_vgg16_weights())
    with monkeypatch.context() as patch:
        patch.setattr(library.weights, "download_file", offline)
        assert "(ConnectionError); go online" in perceptual.network(True, 32)[1]
        patch.setattr(library.weights, "download_file", cut_short)
        interrupted = perceptual.network(True, 32)
    [file] = tmp_path.iterdir()
    for network, note in (interrupted, perceptual.network(True, 32)):
        assert network is None
        assert f"delete {file}" in note
        assert "\n" not in note


def test_a_missing_library_names_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "lpips_nnx", None)
    assert '".[lpips]"' in perceptual.network(True, 32)[1]


WITH_BROKEN_LIBRARIES = """
import importlib, pkgutil, sys

ABSENT = ("array_record", "embreex", "igl", "tensorflow", "tensorflow_datasets")

class Broken:
    def find_spec(self, name, path, target=None):
        if name == "flax.nnx":
            raise AttributeError("jax has changed")

sys.modules.update(dict.fromkeys(ABSENT))
sys.meta_path.insert(0, Broken())
import rlf_jax
for module in pkgutil.walk_packages(rlf_jax.__path__, "rlf_jax."):
    importlib.import_module(module.name)
print(rlf_jax.evaluation.perceptual.network(True, 32)[1])
"""


def test_broken_optional_libraries_cost_only_their_own_features():
    command = [sys.executable, "-c", WITH_BROKEN_LIBRARIES]
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    assert result.returncode == 0, result.stderr
    assert "(AttributeError); run pip install -c constraints.txt" in result.stdout
