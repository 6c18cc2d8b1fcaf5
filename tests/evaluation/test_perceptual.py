import importlib.metadata

import numpy as np
import pytest
from numpy.testing import assert_allclose

from rlf_jax import hub
from rlf_jax.evaluation import perceptual
from tests import downloads
from tests.support import metrics_of, noise, rlf


@pytest.fixture(scope="session")  # So that it skips before a run is trained.
def weights():
    downloads.fetch(perceptual.VGG, "model.safetensors")
    return perceptual.weights()


# From the authors' package, lpips 0.1.4 in PyTorch: LPIPS(net="vgg")(a, b, normalize=True).
@pytest.mark.usefixtures("strict_ranks")
@pytest.mark.parametrize(
    ("shape", "expected"),
    [
        ((2, 19, 37, 3), [[0.23480161, 0.26186314], [0.11613775, 0.13492715]]),
        ((2, 16, 16, 1), [[0.14199504, 0.18185696], [0.06929033, 0.09310319]]),
    ],
)
def test_lpips_equals_the_authors_package(weights, shape, expected):
    target, other = noise(0, shape) / 255, noise(1, shape) / 255
    found = perceptual.lpips(weights, np.stack([other, (target + other) / 2]), target)
    assert_allclose(found, expected, atol=1e-6)


def test_evaluate_measures_it(weights, so2_run, tmp_path):
    few = ("--split=ood", "--method=base", "--pairs=2", f"--out={tmp_path / 'scores'}")
    assert "LPIPS" in rlf("evaluate", f"--workdir={so2_run}", "--lpips", *few).stdout
    assert 0.01 < metrics_of(tmp_path / "scores")["splits"]["ood"]["copy_source"]["lpips"] < 1


def test_no_host_measures_it_if_one_lacks_the_weights(monkeypatch):
    monkeypatch.setattr(perceptual, "weights", lambda: "found here")
    monkeypatch.setattr(perceptual.multihost_utils, "process_allgather", lambda own: [own, True])
    note = "LPIPS is not measured: host 1 cannot get its weights"
    assert perceptual.network(True, 32) == (None, note)


def test_damaged_weights_are_named(tmp_path, monkeypatch):
    (file := tmp_path / "cut").write_bytes((10**4).to_bytes(8, "little") + b'{"features.0.bias":')
    monkeypatch.setattr(hub, "file", lambda *_: file)
    assert perceptual.network(True, 32)[1].endswith(f"delete {file}")


def test_a_missing_extra_is_named(monkeypatch):
    def absent(name):
        raise importlib.metadata.PackageNotFoundError(name)

    monkeypatch.setattr(importlib.metadata, "distribution", absent)
    assert '".[lpips]"' in perceptual.network(True, 32)[1]
