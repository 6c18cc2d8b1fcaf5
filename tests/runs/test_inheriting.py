import shutil

import chex
import pytest

import rlf_jax
from rlf_jax.runs.workdir import Workdir
from tests.support import TINY, refusal, rlf, weights_of


def test_the_autoencoder_is_copied_and_outlives_its_source(so2_copy, so2_run, tmp_path):
    command = (
        *TINY,
        f"--config.init_from={so2_copy}",
        "--config.flow.solver=heun",
        "--config.autoencoder.steps=99",
        f"--workdir={tmp_path / 'w'}",
    )
    assert "autoencoder.steps is 20 there, not 99" in rlf(*command).stderr
    chex.assert_trees_all_equal(*(weights_of(w)["autoencoder"] for w in (tmp_path / "w", so2_run)))
    assert rlf_jax.load(tmp_path / "w").corrector.steps == 10
    shutil.rmtree(so2_copy)
    assert rlf(*command).stderr.count("already finished") == 4


@pytest.mark.parametrize("change", ["latent.channels=4", "data.split_seed=1"])
def test_an_autoencoder_that_does_not_fit_is_refused(change, so2_run, tmp_path):
    flags = (f"--config.init_from={so2_run}", f"--config.{change}", f"--workdir={tmp_path / 'w'}")
    assert f"does not fit this config: {change.partition('=')[0]}" in refusal(*TINY, *flags)
    assert not (tmp_path / "w").exists()


def test_an_unfinished_one_is_refused(so2_copy, tmp_path):
    Workdir(so2_copy).discard("autoencoder")
    flags = (f"--config.init_from={so2_copy}", f"--workdir={tmp_path / 'w'}")
    assert "is unfinished" in refusal(*TINY, *flags)
