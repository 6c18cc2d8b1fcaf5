import functools
import json
import shutil
from unittest import mock

import chex
import jax
import numpy as np
import pytest

import rlf_jax
from rlf_jax.runs.workdir import Workdir
from rlf_jax.training import job
from tests.data import samples as formats
from tests.support import (
    STAGES,
    TINY,
    WITH_REPORT,
    metrics_of,
    noise,
    refusal,
    rlf,
    save,
    weights_of,
)


def snapshot(workdir):
    return {file: file.read_bytes() for file in workdir.glob("checkpoints/**/*") if file.is_file()}


@pytest.mark.parametrize("run", ["so2_run", "so3_run"])
def test_a_run_leaves_everything_that_is_promised(run, request):
    workdir = request.getfixturevalue(run)
    assert json.loads((workdir / "config.json").read_text())["format"] == 1
    for stage in STAGES:
        assert Workdir(workdir).saved_steps(stage)
        assert list(workdir.glob(f"logs/{stage}/events.out.tfevents.*"))
    for split in ("test", "ood"):
        rows = metrics_of(workdir)["splits"][split]
        assert list(rows) == [
            *("base", "base_finetuned", "flow", "flow_finetuned", "copy_source"),
            *["blend_training", "optical_flow"] * (split == "test"),
            *("mean_image", "target_latent", "target_latent_finetuned"),
        ]
        for measure in ("psnr", "mse", "ssim", "relative_latent_error", "angle_error"):
            assert rows["flow"][f"{measure}_stderr"] > 0
    assert "rendered by rlf_jax" in (workdir / "report.html").read_text()


def test_training_learns_to_turn_objects(tmp_path):
    steps = ("autoencoder.steps=1200", "autoencoder.learning_rate=3e-3", "flow.steps=400")
    changes = (*steps, "data.render.objects=300", "evaluation.pairs=300", "run.log_steps=50")
    rlf(*TINY, *(f"--config.{change}" for change in changes), f"--workdir={tmp_path}")
    rows = metrics_of(tmp_path)["splits"]["ood"]
    assert (
        rows["flow_finetuned"]["psnr"]
        > max(rows[r]["psnr"] for r in ("copy_source", "mean_image")) + 2
    )
    assert rows["flow"]["latent_error"] < rows["base"]["latent_error"]


def test_a_finished_run_is_not_redone_even_when_moved(so2_copy, monkeypatch):
    before, scores = snapshot(so2_copy), metrics_of(so2_copy)
    monkeypatch.chdir(so2_copy.parent)
    assert rlf(*TINY, "--workdir=copy").stderr.count("already finished") == 4
    assert snapshot(so2_copy) == before
    assert metrics_of(so2_copy) == scores


@pytest.mark.parametrize(
    ("section", "changed"),
    [("flow", {"flow", "decoder_flow"}), ("autoencoder", set(STAGES))],
)
def test_more_steps_extend_a_stage_and_redo_those_built_on_it(section, changed, so2_copy):
    before = weights_of(so2_copy)
    log = rlf(*TINY, f"--config.{section}.steps=24", f"--workdir={so2_copy}").stderr
    assert f"{section}: resuming from step 20" in log
    for stage, weights in weights_of(so2_copy).items():
        same = jax.tree.all(jax.tree.map(np.array_equal, weights, before[stage]))
        assert same == (stage not in changed)


@pytest.mark.parametrize(
    ("flag", "message"),
    [
        ("latent.channels=4", "latent.channels was 8 and is now 4"),
        ("seed=1", "seed was 0 and is now 1"),
        ("recipe=paper", "loss.equivariance_weight was"),
        ("flow.steps=5", "already trained to step 20"),
    ],
)
def test_other_settings_are_refused_by_name(flag, message, so2_copy):
    before = snapshot(so2_copy), (so2_copy / "config.json").read_bytes()
    assert message in refusal(*TINY, f"--config.{flag}", f"--workdir={so2_copy}")
    assert (snapshot(so2_copy), (so2_copy / "config.json").read_bytes()) == before


def test_data_is_known_by_its_content_and_reports_hold_neither_its_markup_nor_its_path(tmp_path):
    names = ["<script>alert(1)</script>"] * 12
    columns = {"object": names, "angle": np.arange(0, 360, 30)}
    first = formats.write_table(tmp_path / "a", noise(0, (12, 16, 16, 3)), columns)
    command = (*TINY, f"--workdir={tmp_path / 'w'}")
    assert (
        "no ood split: the data has a single object"
        in rlf(*command, WITH_REPORT, f"--config.data.path={first}").stderr
    )
    assert "ood" not in metrics_of(tmp_path / "w")["splits"]
    page = (tmp_path / "w" / "report.html").read_text()
    assert "&lt;script&gt;alert" in page
    assert "<script>alert" not in page
    rlf("export", f"--workdir={tmp_path / 'w'}", f"--out={tmp_path / 'm.npz'}")
    for name in ("w/report.html", "w/metrics.json", "w/objects.csv", "m.npz"):
        assert tmp_path.name.encode() not in (tmp_path / name).read_bytes(), name

    moved = shutil.move(first, tmp_path / "b")
    assert "already finished" in rlf(*command, f"--config.data.path={moved}").stderr
    save(moved / "pictures" / "3.png", noise(1, (16, 16, 3)))
    assert "fingerprint was" in refusal(*command, f"--config.data.path={moved}")


def test_losing_to_the_copy_is_a_warning(tmp_path):
    still = np.repeat(noise(0, (4, 16, 16, 3)), 12, axis=0)
    columns = {"object": np.repeat(list("abcd"), 12), "angle": np.tile(np.arange(0, 360, 30), 4)}
    path = formats.write_table(tmp_path / "data", still, columns)
    log = rlf(*TINY, f"--config.data.path={path}", f"--workdir={tmp_path / 'w'}").stderr
    assert "warning: on ood the model loses to copying the source" in log


def test_cached_latents_train_the_same_weights(so2_copy, so2_run):
    for stage in STAGES[1:]:
        Workdir(so2_copy).discard(stage)
    log = rlf(*TINY, "--config.cache.latents_gb=0", f"--workdir={so2_copy}").stderr
    assert "each step encodes its own" in log
    chex.assert_trees_all_close(weights_of(so2_copy), weights_of(so2_run), atol=1e-4)


def test_a_step_is_traced_once_for_its_dry_run_and_its_training(so2_copy, monkeypatch):
    monkeypatch.setattr(job, "mapped_step", functools.cache(job.mapped_step.__wrapped__))
    monkeypatch.setattr(job, "gradient_step", traced := mock.Mock(wraps=job.gradient_step))
    Workdir(so2_copy).discard("decoder_flow")
    rlf(*TINY, f"--workdir={so2_copy}")
    assert traced.call_count == 1


def test_a_profile_is_left_beside_the_log(so2_copy):
    Workdir(so2_copy).discard("decoder_flow")
    rlf(*TINY, "--config.run.profile=True", f"--workdir={so2_copy}")
    assert list(so2_copy.glob("logs/decoder_flow/plugins/profile/*/*.xplane.pb"))


def test_a_nan_loss_leaves_the_last_good_checkpoint(tmp_path):
    flags = ("--config.autoencoder.learning_rate=1e12", "--config.run.checkpoint_seconds=0")
    assert "autoencoder loss turned NaN" in refusal(*TINY, *flags, f"--workdir={tmp_path}")
    chex.assert_tree_all_finite(rlf_jax.load(tmp_path, "base"))


@pytest.mark.slow
def test_turned_digits_go_through_all_stages(tmp_path):
    formats.write_idx(tmp_path, noise(0, (100, 28, 28)), noise(1, (10, 28, 28)))
    rlf(
        "--config=so2_rotmnist:smoke",
        f"--config.data.path={tmp_path}",
        f"--workdir={tmp_path / 'w'}",
    )
    assert metrics_of(tmp_path / "w")["counts"]["ood"] == {"pairs": 60, "objects": 10}
