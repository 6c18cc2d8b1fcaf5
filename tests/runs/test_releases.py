"""Workdirs and exports of released formats open, whole, with the values that their release gave."""

import json
import shutil

import jax
import numpy as np
import pytest
from flax.traverse_util import flatten_dict
from numpy.testing import assert_allclose
from scipy.spatial.transform import Rotation

import rlf_jax
from rlf_jax import data
from rlf_jax.data.splits import draw_split
from rlf_jax.runs import exports, loading
from rlf_jax.runs.workdir import Workdir
from tests.fixtures import write
from tests.support import ROOT, TINY, metrics_of, noise, refusal, rlf, save, slow

FIXTURES = ROOT / "tests" / "fixtures"
WORKDIRS = {"so2": FIXTURES / "format_1", "so3": FIXTURES / "format_1_so3"}
# What the release predicted from, for format_1_predictions.npz.
IMAGE = (np.arange(192).reshape(8, 8, 3) * 37 % 256).astype(np.uint8)
G = {"so2": np.float32(1), "so3": Rotation.from_rotvec([0.3, -0.8, 0.5]).as_matrix()}


def assert_released_prediction(model, group, method):
    expected = np.load(FIXTURES / "format_1_predictions.npz")[f"{group}_{method}"]
    assert_allclose(jax.jit(rlf_jax.Model.predict)(model, IMAGE, G[group]), expected, atol=1e-5)


def flags_of(workdir, changes):
    fields = flatten_dict(json.loads((workdir / "config.json").read_text()), sep=".") | changes
    return [
        f"--config.{name}={tuple(value) if isinstance(value, list) else value}"
        for name, value in fields.items()
        if name != "format" and not name.startswith("evaluation.report")
    ]


@pytest.mark.parametrize("method", ["base", "flow", "base_finetuned", "flow_finetuned"])
@pytest.mark.parametrize("group", WORKDIRS)
def test_a_workdir_predicts_as_it_did(group, method):
    assert_released_prediction(rlf_jax.load(WORKDIRS[group], method), group, method)


@pytest.mark.parametrize(("group", "method"), [("so2", "flow_finetuned"), ("so3", "flow")])
def test_an_export_predicts_as_it_did(group, method):
    assert_released_prediction(rlf_jax.load(FIXTURES / f"format_1_{group}.npz"), group, method)


@pytest.mark.parametrize("group", WORKDIRS)
def test_a_workdir_scores_as_it_did_and_trains_on(group, tmp_path):
    workdir = shutil.copytree(WORKDIRS[group], tmp_path / "w")
    command = ("--config=so2_brdf", "--config.evaluation.report=False", f"--workdir={workdir}")
    stored = flatten_dict(metrics_of(workdir)["splits"])
    assert rlf(*command, *flags_of(workdir, {})).stderr.count("already finished") == 4
    found = flatten_dict(metrics_of(workdir)["splits"])
    # Ray casting may round a pixel differently on another machine.
    assert {key: found[key] for key in stored} == pytest.approx(stored, rel=0.01, abs=1e-4)

    log = rlf(*command, *flags_of(workdir, {"finetune.steps": 12})).stderr
    assert log.count("already finished") == log.count("resuming from step 10") == 2


def test_only_the_main_job_goes_back_to_what_it_was(tmp_path):
    workdir = shutil.copytree(WORKDIRS["so2"], tmp_path / "w")
    flags = [*flags_of(workdir, {}), "--config.evaluation.report=False", f"--workdir={workdir}"]
    unstated = [flag for flag in flags if not flag.startswith("--config.network.architecture=")]
    assert rlf("--config=so2_brdf", *unstated).stderr.count("already finished") == 4
    line = refusal("--config=so2_brdf:dense", *flags, "--config.autoencoder.optimizer=muon")
    assert "autoencoder.optimizer was 'adamw' and is now 'muon'" in line


def test_its_logs_are_read():
    assert list(Workdir(WORKDIRS["so3"]).read_losses("flow")) == [20, 40, 60]


@pytest.fixture(scope="module")
def second_release(tmp_path_factory):
    shutil.unpack_archive(FIXTURES / "1a9e054.zip", folder := tmp_path_factory.mktemp("release"))
    return folder


@pytest.mark.parametrize("kind", write.RUNS)
def test_the_second_releases_runs_predict_as_they_did(kind, second_release):
    run, expected = write.RUNS[kind], np.load(second_release / f"{kind}.npy")
    for name in (kind, f"{kind}.npz"):
        model = rlf_jax.load(second_release / name, **run.own)
        assert_allclose(run.prediction(model), expected, atol=1e-5)
    assert loading.read(second_release / kind, None).foreign_below == pytest.approx(
        loading.read(second_release / f"{kind}.npz", None).foreign_below
    )


@pytest.mark.parametrize("kind", [k if k == "default" else slow(k) for k in write.RUNS])
def test_the_second_releases_runs_score_as_they_did_and_train_on(kind, second_release, tmp_path):
    run, workdir = write.RUNS[kind], shutil.copytree(second_release / kind, tmp_path / "w")
    config, stored = run.config(), flatten_dict(metrics_of(workdir)["splits"])
    rlf_jax.train(config, workdir, **run.own)
    found = flatten_dict(metrics_of(workdir)["splits"])
    assert {key: found[key] for key in stored} == pytest.approx(stored, rel=0.01, abs=1e-4)
    config.finetune.steps = 15
    rlf_jax.train(config, workdir, **run.own)
    assert list(Workdir(workdir).read_losses("decoder_flow")) == [5, 10, 15]


def test_a_run_without_probes_knows_its_parts_by_name(second_release):
    own = write.RUNS["own"].own | {"group": rlf_jax.groups.SO3(1)}
    with pytest.raises(ValueError, match="trained with"):
        rlf_jax.load(second_release / "own", **own)


def test_a_field_that_was_not_stored_behaves_as_before_it_existed(tmp_path):
    workdir = shutil.copytree(WORKDIRS["so2"], tmp_path / "w")
    stored = json.loads((workdir / "config.json").read_text())
    del stored["loss"]["edge_weight"], stored["flow"]["sees_start"]
    (workdir / "config.json").write_text(json.dumps(stored))
    assert_released_prediction(rlf_jax.load(workdir), "so2", "flow_finetuned")
    line = refusal("--config=so2_brdf", *flags_of(workdir, {}), f"--workdir={workdir}")
    assert "loss.edge_weight was 0.0 and is now 0.3" in line

    with np.load(FIXTURES / "format_1_so2.npz") as archive:
        arrays = dict(archive)
    del stored["format"]
    header = json.loads(arrays["header"].item()) | {"config": stored}
    np.savez(tmp_path / "m.npz", **arrays | {"header": json.dumps(header).encode()})
    assert exports.read(tmp_path / "m.npz").settings.loss.edge_weight == 0
    assert_released_prediction(rlf_jax.load(tmp_path / "m.npz"), "so2", "flow_finetuned")


def test_a_run_goes_on_with_its_photographs_as_its_release_read_them(so2_copy, tmp_path):
    # Noise shows no turn, so today's reader refuses it, where a release spaced it evenly.
    pictures = noise(0, (12, 16, 16, 3))
    for number, picture in enumerate(pictures):
        save(tmp_path / "frames" / f"{number:02d}.png", picture)
    then = data.from_arrays(pictures, np.radians(30 * np.arange(12)), [0] * 12)
    split = draw_split(then)
    record = {"fingerprint": then.fingerprint, "views": 12, "splits": split.counts()}
    (so2_copy / "dataset.json").write_text(json.dumps(record | {"sweep_degrees": None}))
    np.save(so2_copy / "split.npy", split.labels)
    (so2_copy / "seen.npz").unlink()
    for steps in (21, 22):
        flags = (f"--config.data.path={tmp_path / 'frames'}", f"--config.finetune.steps={steps}")
        assert "resuming from step" in rlf(*TINY, *flags, f"--workdir={so2_copy}").stderr
