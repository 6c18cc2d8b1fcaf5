"""The scripts in examples/ run, at fewer steps, on the public interface alone."""

import json
import re
import runpy

import jax
import numpy as np
import pytest

import rlf_jax
from rlf_jax.render import layouts
from tests.support import ROOT, metrics_of, noise, require_nnx, rlf, save, slow, tiny

EXAMPLES = ROOT / "examples"


def main_of(name):
    return runpy.run_path(str(EXAMPLES / f"{name}.py"))["main"]


@pytest.fixture
def without_report(monkeypatch):
    config = tiny(run__log_steps=50)
    monkeypatch.setattr(rlf_jax.config, "named", lambda _: config)


@pytest.mark.parametrize("flavour", [slow("linen"), "nnx"])
@pytest.mark.usefixtures("without_report")
def test_own_networks_learn(flavour, tmp_path):
    if flavour == "nnx":
        require_nnx()
    model = main_of(f"own_networks_{flavour}")(tmp_path, steps=500)
    assert metrics_of(tmp_path)["gains"]["test"]["over_mean_image"]["psnr"] > 1
    # Outside training, BatchNorm and Dropout leave each row to itself.
    images = noise(0, (3, 16, 16, 3))
    encode = jax.jit(rlf_jax.Model.encode)
    np.testing.assert_allclose(encode(model, images)[:1], encode(model, images[:1]), atol=1e-4)


@pytest.mark.slow
def test_an_own_group_goes_through_all_stages_and_the_report(tmp_path):
    model = main_of("own_group")(tmp_path, steps=20, objects=40)
    row = metrics_of(tmp_path)["splits"]["test"]["flow_finetuned"]
    assert f"{row['psnr']:.2f}" in (tmp_path / "report.html").read_text()
    assert 0 < row["angle_error_degrees"] < 180
    with pytest.raises(
        ValueError, match=r"own group \(Product\(first=SO2\(max_degree=2\), second=H"
    ):
        rlf_jax.load(tmp_path)
    assert rlf_jax.load(tmp_path, group=model.group).group == model.group


@pytest.mark.slow
@pytest.mark.usefixtures("without_report")
def test_turn_and_sun(tmp_path):
    flags = {"data__render__layout": "turn_and_sun", "latent__group": "so2xso2"}
    grid = main_of("turn_and_sun")(tmp_path, tiny(**flags))
    assert grid.shape == (5 * 16, 8 * 16, 3)
    files = (f"--workdir={tmp_path}", f"--image={save(tmp_path / 'a.png', grid[:16, :16])}")
    assert "Wrote" in rlf("synthesize", *files, "--angle=90", f"--out={tmp_path / 'b.png'}").stdout
    same = rlf("pose", *files, f"--target={tmp_path / 'a.png'}", "--allow_foreign").stdout
    np.testing.assert_allclose(np.cos(json.loads(same)["element"]), [1, 1], atol=1e-3)


def test_the_sun_keeps_its_place_in_the_picture_while_the_object_turns():
    shots, poses = layouts.plan("turn_and_sun", 9)
    in_camera = np.einsum("vij,vj->vi", shots.cameras, shots.lights)
    np.testing.assert_allclose(in_camera[:, 0], np.cos(poses[:, 1]), atol=1e-6)
    np.testing.assert_allclose(np.arctan2(*shots.cameras[:, 2, 1::-1].T) % (2 * np.pi), poses[:, 0])


@pytest.mark.parametrize("script", sorted(EXAMPLES.glob("*.py")), ids=lambda file: file.name)
def test_no_example_reaches_inside_the_package(script):
    assert not re.search(r"(from|import) rlf_jax\.", script.read_text())
