"""The generative decoder, alone and as a stage."""

import shutil

import chex
import filelock
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from numpy.testing import assert_allclose
from PIL import Image
from scipy import stats

import rlf_jax
from rlf_jax.multiview import generative
from rlf_jax.runs.workdir import Workdir
from tests.support import TINY, metrics_of, noise, refusal, rlf, save

GENERATIVE = (*TINY, "--config.generative.steps=40", "--config.generative.width=8")
GREY = jnp.full((500, 2, 2, 1), 0.5)
GIVEN = generative.Given(GREY, GREY, None, None)


class Exact:
    """The end's mean given x_t, where each pixel's detail is 2 with probability 0.3, or else -1."""

    solver_steps = 64

    def apply(self, params, x_t, t, given):
        t = t[:, None, None, None]
        odds = ((x_t + t) ** 2 - (x_t - 2 * t) ** 2) / (2 * (1 - t) ** 2) + np.log(0.3 / 0.7)
        return 3 * jax.nn.sigmoid(odds) - 1


def test_one_step_gives_the_mean_and_many_give_samples():
    key = jax.random.key(0)
    for guess in (generative.drawn(Exact(), None, GIVEN, k, 1) for k in (None, key)):
        assert_allclose(guess, 0.5 + 0.2 * (0.3 * 2 - 0.7), atol=1e-6)
    samples = np.asarray(generative.drawn(Exact(), None, GIVEN, key))
    is_bright = samples > 0.6
    assert np.mean(np.abs(samples - np.where(is_bright, 0.9, 0.3)) < 0.02) > 0.99
    assert stats.binomtest(int(is_bright.sum()), samples.size, 0.3).pvalue > 0.01


def test_the_loss_runs_from_the_details_variance_to_nothing():
    rng = np.random.default_rng(0)
    target, start = np.where(rng.random(GREY.shape) < 0.3, 0.9, 0.3), rng.normal(size=GREY.shape)
    first, last = (
        generative.loss(Exact(), None, GIVEN, target, start, jnp.full(500, t)) for t in (0.0, 0.9)
    )
    assert first == pytest.approx(9 * 0.3 * 0.7, rel=0.05)
    assert last < 1e-4


@pytest.fixture(scope="module")
def run(so2_run, shared_folder):
    """A finished run that takes the stage later."""
    folder = shared_folder / "generative_run"
    with filelock.FileLock(f"{folder}.lock"):
        if not folder.exists():
            log = rlf(*GENERATIVE, f"--workdir={shutil.copytree(so2_run, folder)}").stderr
            assert log.count("already finished") == 4
    return folder


def test_both_latents_get_the_decoder_and_it_learns(run):
    scores = metrics_of(run)
    assert scores["compared"] == ["base_generative", "flow_generative"]
    psnr = {name: row["psnr"] for name, row in scores["splits"]["val"].items()}
    assert psnr["flow_finetuned"] != psnr["flow_generative"] > psnr["sample"]
    for stage in scores["compared"]:
        losses = list(Workdir(run).read_losses(stage).values())
        assert np.mean(losses[-15:]) < 0.95 * np.mean(losses[:5])
    assert rlf_jax.load(run, "base_generative").corrector is None


def test_an_export_draws_samples_and_its_first_step_is_the_guess(run, tmp_path):
    rlf("export", "--signatures", f"--workdir={run}", f"--out={tmp_path / 'a.npz'}")
    chex.assert_trees_all_equal(model := rlf_jax.load(tmp_path / "a.npz"), rlf_jax.load(run))
    predict = jax.jit(rlf_jax.Model.predict, static_argnames="steps")
    picture, g, key = noise(0, (16, 16, 3)), np.ones(2), jax.random.key(0)
    assert_allclose(predict(model, picture, g, key, steps=1), predict(model, picture, g), atol=1e-5)
    first, second = predict(model, picture, g, key)
    assert np.abs(first - second).max() > 0.01
    with pytest.raises(ValueError, match="generative decoder"):
        predict(rlf_jax.load(run, "flow"), picture, g, key)


def test_the_command_draws_a_numbered_sample(run, tmp_path):
    picture = save(tmp_path / "a.png", noise(0, (16, 16, 3)))
    command = ("synthesize", f"--workdir={run}", f"--image={picture}", "--allow_foreign")
    command += ("--angle=90", f"--out={tmp_path / 'b.png'}")
    views = []
    for number in (0, 0, 1):
        rlf(*command, f"--sample={number}")
        views.append(np.asarray(Image.open(tmp_path / "b.png")).tolist())
    assert views[0] == views[1] != views[2]
    assert "generative.steps" in refusal(*command, "--sample=0", "--method=flow")
