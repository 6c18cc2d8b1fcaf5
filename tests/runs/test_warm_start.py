import shutil

import chex
import numpy as np
import pytest

import rlf_jax
from rlf_jax import data
from rlf_jax.runs.workdir import Workdir
from tests.support import TINY, refusal, rlf, tiny, weights_of

OTHER_OBJECTS = "--config.data.render.seed=5"


@pytest.mark.parametrize("exported", [False, True])
def test_training_starts_from_the_encoder_and_the_newest_decoder(exported, so2_run, tmp_path):
    source = tmp_path / "model.npz" if exported else so2_run
    if exported:
        rlf("export", f"--workdir={so2_run}", f"--out={source}")
    # So slow a rate that the weights stay where they started.
    config = tiny(start_from=str(source), autoencoder__learning_rate=1e-12, latent__channels=4)
    views = data.render_views(data.Rendering(objects=4, views=12, seed=5), 32)
    rlf_jax.train(config, tmp_path / "w", views)
    found, before = rlf_jax.load(tmp_path / "w", "base"), rlf_jax.load(so2_run)
    for part in ("encoder_params", "decoder_params", "pixels"):
        chex.assert_trees_all_close(getattr(found, part), getattr(before, part), atol=1e-8)


def test_it_trains_on_and_outlives_its_source(so2_copy, so2_run, tmp_path):
    command = (
        *(*TINY, OTHER_OBJECTS, "--config.latent.channels=4"),
        *(f"--config.start_from={so2_copy}", f"--workdir={tmp_path / 'w'}"),
    )
    assert "latent.channels is 8 there, not 4" in rlf(*command).stderr
    moved, start = (weights_of(w)["autoencoder"]["params"] for w in (tmp_path / "w", so2_run))
    with pytest.raises(AssertionError):
        chex.assert_trees_all_close(moved["encoder"], start["encoder"], atol=1e-4)
    shutil.rmtree(so2_copy)
    assert rlf(*command).stderr.count("already finished") == 4
    rlf("export", f"--workdir={tmp_path / 'w'}", f"--out={tmp_path / 'a.npz'}")
    assert str(tmp_path) not in str(np.load(tmp_path / "a.npz")["header"])


def test_a_model_that_does_not_fit_is_refused(so2_copy, so3_run, tmp_path):
    def refused(source, *flags, workdir=tmp_path / "w"):
        return refusal(*TINY, f"--config.start_from={source}", f"--workdir={workdir}", *flags)

    assert "latent.group is 'so3' there" in refused(so3_run)
    assert "not both" in refused(so2_copy, f"--config.init_from={so2_copy}")
    assert "nowhere" in refused(tmp_path / "nowhere")
    assert "other settings: start_from" in refused(so3_run, workdir=so2_copy)
    grey = data.from_arrays(
        np.zeros((24, 16, 16, 1), np.uint8), np.arange(24) / 4, np.zeros(24, int)
    )
    with pytest.raises(ValueError, match=r"\(16, 16, 3\), and these have \(16, 16, 1\)"):
        rlf_jax.train(tiny(start_from=str(so2_copy)), tmp_path / "w", grey)
    assert not Workdir(tmp_path / "w").path.exists()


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
