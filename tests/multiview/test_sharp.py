"""A run with a field latent, several sources and a detail stage."""

import shutil

import chex
import jax
import numpy as np
import pytest
from numpy.testing import assert_allclose

import rlf_jax
from rlf_jax import data
from rlf_jax.training import job
from rlf_jax.training.step import muon
from tests.support import SHARP, TINY, metrics_of, refusal, rlf


def test_detail_is_the_default_method_and_improves_on_the_decoded_view(sharp_run):
    scores = metrics_of(sharp_run)
    assert scores["compared"] == ["base_finetuned", "detail"]
    assert (
        scores["splits"]["val"]["detail"]["psnr"]
        > scores["splits"]["val"]["flow_finetuned"]["psnr"]
    )
    model = rlf_jax.load(sharp_run)
    assert model.detail is not None and rlf_jax.load(sharp_run, "flow_finetuned").detail is None
    assert np.ptp(model.fusion_powers) > 0


def test_views_are_as_large_as_their_sources_and_an_export_gives_the_same(sharp_run, tmp_path):
    rlf("export", f"--workdir={sharp_run}", "--signatures", f"--out={tmp_path / 'a.npz'}")
    model, exported = rlf_jax.load(sharp_run), rlf_jax.load(tmp_path / "a.npz")
    chex.assert_trees_all_equal(model, exported)
    picture = data.render_views(data.Rendering(objects=1, views=2), 40).images[0]
    same, turned = jax.jit(rlf_jax.Model.predict)(exported, picture, np.array([0.0, 1.0]))
    assert_allclose(same, picture / 255, atol=0.01)
    assert np.abs(turned - same).max() > 0.1


def test_a_finished_run_on_pairs_takes_a_detail_stage_later(so2_copy):
    command = (*TINY, f"--workdir={so2_copy}")
    command += ("--config.detail.width=8", "--config.detail.corrected=False")
    output = rlf(*command, "--config.detail.steps=2").stderr
    assert output.count("already finished") == 4
    assert "detail" in metrics_of(so2_copy)["splits"]["ood"]
    assert metrics_of(so2_copy)["compared"] == ["base_finetuned", "detail"]
    assert "already trained to step 2" in refusal(*command)
    model, base = rlf_jax.load(so2_copy), rlf_jax.load(so2_copy, "base_finetuned")
    chex.assert_trees_all_equal(model.replace(detail=None, detail_params=None), base)


def test_start_from_takes_the_detail_network_and_the_fusion_too(sharp_run, tmp_path, monkeypatch):
    def standing_still(*arguments, mapped_step=job.mapped_step):
        """The weights stay where they started, and nothing new is compiled."""
        return mapped_step(*arguments)[0], lambda state, *_: (state, {"loss": np.ones(())}, 0)

    monkeypatch.setattr(job, "mapped_step", standing_still)
    source = shutil.copytree(sharp_run, tmp_path / "source")
    command = (*SHARP, f"--config.start_from={source}", f"--workdir={tmp_path / 'w'}")
    rlf(*command)
    found, before = rlf_jax.load(tmp_path / "w"), rlf_jax.load(source)
    for part in ("encoder_params", "fusion_powers", "detail_params"):
        chex.assert_trees_all_equal(getattr(found, part), getattr(before, part))
    shutil.rmtree(source)
    assert rlf(*command).stderr.count("already finished") == 5


@pytest.mark.parametrize(
    ("flag", "message"),
    [
        ("latent.group=so2xso2", "needs latent.group to be so2 or so3"),
        ("latent.channels=10", "two or more times network.field.features"),
        ("network.field.cells=6", "must be a multiple of 4"),
        ("network.field.cells=64", "the limit is 32"),
        ("fusion.sources=17", "the limit is 16"),
        ("fusion.near=2", "from 0 to 1"),
        ("detail.optimizer=sgd", "adamw, muon"),
    ],
)
def test_what_cannot_work_is_refused(flag, message, tmp_path):
    assert message in refusal(*SHARP, f"--config.{flag}", f"--workdir={tmp_path / 'w'}")
    assert not (tmp_path / "w").exists()


def test_muon_moves_a_kernel_about_equally_in_every_direction():
    rng = np.random.default_rng(0)
    gradient = {"kernel": np.float32(rng.normal(size=(3, 3, 8, 4)) * [1, 2, 10, 30])}
    optimizer = muon(1.0, 10, schedule="constant", weight_decay=0.0)
    update = jax.jit(lambda g: optimizer.update(g, optimizer.init(g), g))(gradient)[0]["kernel"]
    sizes = np.linalg.svd(update.reshape(72, 4), compute_uv=False)
    assert sizes[0] < 2 * sizes[-1]
    assert np.sqrt(np.square(update).mean()) == pytest.approx(0.2, rel=0.25)
