"""What a model has trained on is never scored as unseen, by any route."""

import json
import shutil

import numpy as np
import pytest

import rlf_jax
from rlf_jax import data
from rlf_jax.runs.workdir import Workdir
from tests.data import samples
from tests.support import TINY, contents, metrics_of, refusal, rlf, rows_of, save

RENDERING = data.Rendering(objects=5, views=12, seed=9)
ANGLES = np.arange(0, 360, 30)


def write(folder, numbers, names):
    pictures = data.render_views(RENDERING, 16).images[:].reshape(5, 12, 16, 16, 3)[numbers]
    columns = {"object": np.repeat(list(names), 12), "angle": np.tile(ANGLES, len(numbers))}
    return samples.write_table(folder, np.concatenate(pictures), columns)


def pictures(workdir, path, *names):
    views = data.read_views(path, 16)
    split = Workdir(workdir).read_split(views)
    return {views.images[row].tobytes() for name in names for row in split.members(name)}


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    """A run on three objects, its export, and those objects renamed among two more."""
    home = tmp_path_factory.mktemp("my home")
    write(home / "my data", [0, 1, 2], "abc")
    write(home / "grown", [3, 2, 4, 1, 0], "abcde")
    rlf(*TINY, f"--config.data.path={home / 'my data'}", f"--workdir={home / 'w'}")
    rlf("export", f"--workdir={home / 'w'}", "--signatures", f"--out={home / 'm.npz'}")
    return home


@pytest.fixture
def trained(home):
    return pictures(home / "w", home / "my data", "train")


@pytest.fixture
def released(home, tmp_path):
    """The run as a release without the record left it."""
    return shutil.copytree(home / "w", tmp_path / "old", ignore=shutil.ignore_patterns("seen.npz"))


def scored(model, path, out, *flags):
    command = ("evaluate", f"--workdir={model}", f"--data={path}", f"--out={out}", "--pairs=999")
    rlf(*command, "--method=flow_finetuned", "--save_predictions", *flags)
    views, rows = data.read_views(path, 16), rows_of(out / "pairs.csv")
    return {views.images[int(row[key])].tobytes() for row in rows for key in ("sources", "target")}


@pytest.mark.parametrize("crop", [1.0, 0.7])
def test_training_on_keeps_the_record_through_an_export(crop, home, trained, tmp_path):
    flags = (f"--config.data.path={home / 'grown'}", f"--config.start_from={home / 'm.npz'}")
    rlf(*TINY, *flags, f"--config.data.crop={crop}", f"--workdir={tmp_path}")
    held_out = pictures(tmp_path, home / "grown", "val", "test", "ood")
    assert held_out and not held_out & trained
    assert metrics_of(tmp_path)["surely_unseen"]


def test_other_data_is_scored_without_the_trained_pictures(home, trained, released, tmp_path):
    everything = {picture.tobytes() for picture in data.read_views(home / "grown", 16).images}
    met = pictures(home / "w", home / "my data", "train", "val", "test")
    assert scored(home / "w", home / "grown", tmp_path / "a") == everything - trained
    assert scored(home / "m.npz", home / "my data", tmp_path / "c", "--split=train") == trained
    assert not scored(released, home / "grown", tmp_path / "b", "--split=ood") & met


def test_an_export_has_no_signature_unless_asked_and_then_calls_nothing_unseen(home, tmp_path):
    rlf("export", f"--workdir={home / 'm.npz'}", f"--out={(file := tmp_path / 'm.npz')}")
    signature = Workdir(home / "w").read_seen().table[0, :-1].tobytes()
    for export, has_it in ((home / "m.npz", True), (file, False)):
        with np.load(export) as arrays:
            assert any(signature in arrays[name].tobytes() for name in arrays) == has_it
    said = rlf("evaluate", f"--workdir={file}", f"--data={home / 'my data'}").stdout
    assert "perhaps trained on" in said


def test_fewer_pairs_leave_the_runs_own_scores_alone(home, tmp_path):
    before = contents(workdir := shutil.copytree(home / "w", tmp_path / "w"))
    rlf("evaluate", f"--workdir={workdir}", "--pairs=3")
    assert before.items() < contents(workdir).items()
    counts = metrics_of(workdir / "evaluations" / "3-pairs")["counts"]
    assert counts.keys() == metrics_of(workdir)["counts"].keys() and counts["ood"]["pairs"] == 3


def test_the_library_leaves_them_out_too(home):
    model, larger = rlf_jax.load(home / "m.npz"), data.read_views(home / "my data", 48)
    rows = Workdir(home / "w").read_split(data.read_views(home / "my data", 16)).members("train")
    views = data.from_arrays(larger.images[rows], larger.poses[rows], larger.objects[rows])
    for sources in (None, [0]):
        with pytest.raises(ValueError, match=r"has trained on .* include_trained=True"):
            rlf_jax.evaluate(model, views, sources=sources)
    assert len(rlf_jax.evaluate(model, views, batch_size=8, include_trained=True).objects) == 2


def test_a_run_without_a_record_whose_data_has_changed(home, released, tmp_path):
    path = shutil.copytree(home / "grown", tmp_path / "data")
    config = (released / "config.json").read_text()
    (released / "config.json").write_text(config.replace(str(home / "my data"), str(path)))
    flags = (f"--config.data.path={path}", f"--config.start_from={released}")
    assert "has no record" in refusal(*TINY, *flags, f"--workdir={tmp_path / 'w'}")
    command = ("evaluate", f"--workdir={released}", "--split=ood")
    assert "has no record" in refusal(*command, f"--data={path}")
    assert "ood (perhaps trained on" in rlf(*command, f"--data={home / 'grown'}").stdout
    rlf(*command, f"--data={home / 'my data'}")
    assert "ood (unseen objects)" in rlf(*command, f"--data={path}").stdout


def test_other_data_is_read_on_its_own_terms(home, tmp_path):
    workdir = shutil.copytree(home / "w", tmp_path / "w")
    config = json.loads((workdir / "config.json").read_text())
    config["data"] |= {"format": "table", "turntable": config["data"]["turntable"] | {"sweep": 180}}
    (workdir / "config.json").write_text(json.dumps(config))
    turn = data.render_views(data.Rendering(objects=1, views=24, seed=3), 64)
    for number, picture in enumerate(turn.images):
        save(tmp_path / "turn" / f"{number:02d}.png", picture)
    command = ("evaluate", f"--workdir={workdir}", f"--data={tmp_path / 'turn'}", "--sources=0")
    rlf(*command, f"--out={tmp_path / 'out'}")
    assert metrics_of(tmp_path / "out")["by_angle"]["all"]["pairs"] == [2] * 11 + [1]
    assert "of the format nerf" in refusal(*command, "--config.data.format=nerf")
