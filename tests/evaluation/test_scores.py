"""The reported figures, against the same figures worked out from `Model.predict` in NumPy."""

import csv
import json
import shutil

import jax
import numpy as np
import pytest
from numpy.testing import assert_allclose
from PIL import Image

import rlf_jax
from rlf_jax import data
from rlf_jax.config import build, fields
from rlf_jax.data.pairs import evaluation_pairs
from rlf_jax.evaluation import blending, novelty
from rlf_jax.pipeline import preflight
from rlf_jax.runs import loading
from rlf_jax.runs.workdir import Workdir
from rlf_jax.training import logs, stages
from tests.data import samples as formats
from tests.support import ROOT, TINY, contents, metrics_of, noise, refusal, rlf, rows_of, save, tiny

predict = jax.jit(rlf_jax.Model.predict)


def psnr(found, true):
    return -10 * np.log10(np.mean(np.square(np.asarray(found) - true / 255), axis=(-3, -2, -1)))


def pairs_of(workdir, name, count=None):
    settings = Workdir(workdir).read_settings()
    split = Workdir(workdir).read_split(build.views(settings))
    count = count or settings.evaluation.pairs
    return split.views, evaluation_pairs(split, build.group(settings), name, count, 0)


def test_every_row_and_gain_of_a_run(tmp_path):
    # The methods of this run differ by more than those of a smoke run do.
    workdir = shutil.copytree(ROOT / "tests/fixtures/format_1_so3", tmp_path / "w")
    stored = json.loads((workdir / "config.json").read_text())
    stored["evaluation"]["report"] = False
    (workdir / "config.json").write_text(json.dumps(stored))
    printed = rlf("evaluate", f"--workdir={workdir}").stdout
    views, pairs = pairs_of(workdir, "ood")
    source, target, reported = (
        views.images[pairs.source],
        views.images[pairs.target],
        metrics_of(workdir),
    )
    methods = [stage.method for stage in stages.used(Workdir(workdir).read_settings())]
    models = {name: rlf_jax.load(workdir, name) for name in methods}
    pictures = {name: predict(model, source, pairs.g) for name, model in models.items()}
    z = jax.jit(rlf_jax.Model.encode)(models["base"], target)
    pictures |= {
        "copy_source": source / 255,
        "mean_image": models["base"].pixels.mean[None],
        "target_latent": jax.jit(rlf_jax.Model.decode)(models["base"], z),
        "target_latent_finetuned": jax.jit(rlf_jax.Model.decode)(models["flow_finetuned"], z),
    }
    by_object = {name: psnr(x, target).reshape(2, -1).mean(axis=1) for name, x in pictures.items()}
    for name, row in reported["splits"]["ood"].items():
        assert_allclose(row["psnr"], by_object[name].mean(), atol=1e-4)
    for other in ("base_finetuned", "copy_source", "mean_image"):
        gain = by_object["flow_finetuned"] - by_object[other]
        expected = {"psnr": gain.mean(), "psnr_stderr": np.ptp(gain) / 2}
        assert reported["gains"]["ood"][f"over_{other}"] == pytest.approx(expected, abs=1e-4)
    assert "flow_finetuned is +0.02 ± 0.04 dB from base_finetuned, and +1.31 ± 1.79" in printed
    listed = [
        r for r in rows_of(workdir / "objects.csv") if (r["split"], r["method"]) == ("ood", "flow")
    ]
    assert_allclose([float(row["psnr"]) for row in listed], by_object["flow"], atol=1e-4)


def test_held_out_views_of_known_objects_are_compared_with_a_blend(so2_run):
    views, pairs = pairs_of(so2_run, "test")
    trained = Workdir(so2_run).read_split(views).members("train")
    scores = []
    for target in pairs.target:
        given = trained[views.objects[trained] == views.objects[target]]
        weights = [
            np.interp(views.poses[target], views.poses[given], row, period=2 * np.pi)
            for row in np.eye(len(given))
        ]
        scores.append(
            psnr(np.tensordot(weights, views.images[given] / 255, 1), views.images[target])
        )
    reported = metrics_of(so2_run)["splits"]
    assert reported["test"]["blend_training"]["psnr"] == pytest.approx(np.mean(scores), abs=1e-3)
    assert "blend_training" not in reported["ood"]


@pytest.fixture(scope="module")
def others():
    return data.render_views(data.Rendering(objects=3, views=6, seed=5), 16)


def test_fixed_sources_against_all_other_views(so2_run, others):
    model, images = rlf_jax.load(so2_run), others.images[:].reshape(3, 6, 16, 16, 3)
    scores = rlf_jax.evaluate(model, others, sources=[0, 3], batch_size=8)
    g = np.radians(60 * (np.array([1, 2, 4, 5])[:, None] - [0, 3]))
    fused = jax.jit(rlf_jax.Model.predict_fused)(model, images[:, None, [0, 3]], g)
    targets = images[:, [1, 2, 4, 5]]
    assert_allclose(scores.by_object["model"]["psnr"], psnr(fused, targets).mean(axis=1), atol=1e-4)
    nearest = psnr(images[:, [0, 3, 3, 0]] / 255, targets)
    assert scores["copy_source"]["psnr"] == pytest.approx(nearest.mean(), abs=1e-4)
    near, far = images[:, [0, 3, 3, 0]] / 255, images[:, [3, 0, 0, 3]] / 255
    blend = psnr((2 * near + far) / 3, targets)
    assert scores["blend_sources"]["psnr"] == pytest.approx(blend.mean(), abs=1e-3)
    both = np.stack([near, far], axis=2).reshape(12, 2, 16, 16, 3).astype(np.float32)
    moved = blending.by_optical_flow(both, np.tile(np.float32([2 / 3, 1 / 3]), (12, 1)))
    expected = psnr(moved, targets.reshape(moved.shape)).mean()
    assert scores["optical_flow"]["psnr"] == pytest.approx(expected, abs=0.05)
    assert scores.objects == ("object0", "object1", "object2")
    with pytest.raises(ValueError, match="too few views"):
        rlf_jax.evaluate(model, others, sources=[6])


def test_views_of_another_size_are_scaled(so2_run, others):
    large = data.from_arrays(
        others.images[:].repeat(2, 1).repeat(2, 2), others.poses, others.objects
    )
    model = rlf_jax.load(so2_run)
    assert rlf_jax.evaluate(model, large, batch_size=8) == rlf_jax.evaluate(
        model, others, batch_size=8
    )


def test_other_data_leaves_the_runs_scores_alone_and_saves_predictions(so2_copy, others, tmp_path):
    columns = {"object": np.repeat(["=1+1", "b", "c"], 6), "angle": np.degrees(others.poses)}
    folder = formats.write_table(tmp_path / "other", others.images[:], columns)
    before = contents(so2_copy)
    command = ("evaluate", f"--workdir={so2_copy}", f"--data={folder}", "--sources=2")
    assert "all (other data): 15 pairs of 3 objects" in rlf(*command, "--save_predictions").stdout
    (out,) = (so2_copy / "evaluations").iterdir()
    assert {k: v for k, v in contents(so2_copy).items() if k.parts[0] != "evaluations"} == before

    rows = rows_of(out / "pairs.csv")
    assert [rows[2][key] for key in ("object", "sources", "target")] == ["'=1+1", "2", "3"]
    expected = predict(rlf_jax.load(so2_copy), others.images[2], np.radians(60))
    assert_allclose(
        Image.open(out / "predictions/all/flow_finetuned/000002.png"), 255 * expected, atol=0.51
    )
    worst = np.argmin([float(row["psnr"]) for row in rows])
    sheet = np.asarray(Image.open(out / "figures/worst_all.png"))[-128::8, :128:8]
    np.testing.assert_array_equal(sheet, others.images[int(rows[worst]["target"])])
    assert "not a new or empty folder" in refusal(*command, f"--out={folder}")


def test_an_unfinished_run_is_scored_and_used_while_it_trains(so2_copy, tmp_path):
    workdir, expected = Workdir(so2_copy), metrics_of(so2_copy)["splits"]["ood"]["base"]
    rlf(*TINY, f"--workdir={so2_copy}")  # Turns the report off.
    for stage in ("flow", "decoder_base", "decoder_flow"):
        workdir.discard(stage)
    workdir.discard_scores()
    with workdir.locked():
        assert "unfinished from its flow stage" in rlf("evaluate", f"--workdir={so2_copy}").stderr
        flags = (f"--image={save(tmp_path / 'a.png', noise())}", f"--out={tmp_path / 'a.gif'}")
        said = rlf("synthesize", f"--workdir={so2_copy}", "--allow_foreign", *flags).stderr
        assert "base method is used" in said
    assert not workdir.metrics_file.exists()
    found = metrics_of(so2_copy / "evaluations/while-training")["splits"]["ood"]
    assert found["base"] == pytest.approx(expected, rel=1e-3)
    assert "flow" not in found


def test_validation_goes_to_tensorboard(so2_run):
    folder = Workdir(so2_run).logs("decoder_flow")
    views, pairs = pairs_of(so2_run, "val", 8)
    found = predict(rlf_jax.load(so2_run), views.images[pairs.source], pairs.g)
    logged = logs.read_scalars(folder)["val_psnr"]
    assert list(logged) == [10, 20]
    assert logged[20] == pytest.approx(psnr(found, views.images[pairs.target]).mean(), abs=1e-4)
    assert next(folder.glob("events*")).read_bytes().count(b"\x89PNG") == 2


def test_compare_pairs_the_objects_and_lists_the_fields(so2_run, so2_copy):
    rlf(*TINY, "--config.finetune.steps=22", f"--workdir={so2_copy}")
    lines = [
        " ".join(line.split()) for line in rlf("compare", so2_run, so2_copy).stdout.splitlines()
    ]
    assert "finetune.steps 20 22" in lines
    assert not any(line.startswith("Not paired") for line in lines)

    rows = rows_of(so2_run / "objects.csv")
    chosen = [row for row in rows if (row["split"], row["method"]) == ("ood", "flow_finetuned")]
    for row, gain in zip(chosen, (1, 2), strict=True):
        row["psnr"] = float(row["psnr"]) + gain
    with (so2_copy / "objects.csv").open("w", newline="") as file:
        (writer := csv.DictWriter(file, rows[0])).writeheader()
        writer.writerows(reversed(rows))
    assert "+1.50 ± 0.50" in rlf("compare", so2_run, so2_copy, "--split=ood").stdout
    assert "Not paired" in rlf("compare", so2_run, ROOT / "tests/fixtures/format_1").stdout
    assert "two workdirs" in refusal("compare", so2_run)


def test_compare_says_when_scores_are_older_than_their_config(so2_run, so2_copy):
    assert "unfinished" not in rlf("compare", so2_run, so2_copy).stdout
    with preflight.opened(fields.resolved(tiny(flow__steps=50)), Workdir(so2_copy)):
        said = rlf("compare", so2_run, so2_copy).stdout.splitlines()[0]
    assert said.startswith(f"{so2_copy} is unfinished")
    assert "flow at step 20 of 50" in said


def test_each_method_judges_novelty_by_its_own_decoder():
    workdir = ROOT / "tests/fixtures/format_1_so3"
    views, rows = build.views(Workdir(workdir).read_settings()), np.arange(20)
    models = loading.every_method(Workdir(workdir), {})
    found = novelty.thresholds(models, views, rows)
    for method, model in models.items():
        again = jax.jit(lambda m, x: m.decode(m.encode(x)))(model, views.images[rows])
        expected = np.percentile(psnr(again, views.images[rows]), 1) - 2
        assert found[method] == pytest.approx(expected, abs=1e-4)
    assert len({round(x, 3) for x in found.values()}) == 3
