import json

import jax
import numpy as np
import pytest
from numpy.testing import assert_allclose

import rlf_jax
from rlf_jax.evaluation import self_similarity
from rlf_jax.symmetry.rotational import ROUND
from tests.support import noise, refusal, rlf, save


def pictures(folder, *images):
    files = (save(folder / f"{index}.png", image) for index, image in enumerate(images))
    return [f"--{flag}={file}" for flag, file in zip(("image", "target"), files, strict=True)]


@pytest.mark.parametrize("workdir", [[], ["--workdir=pretrained"]])
def test_the_pretrained_model_is_refused(workdir, tmp_path):
    assert "train one" in refusal("pose", *workdir, *pictures(tmp_path, noise(0), noise(1)))


def test_doubtful_pictures_are_refused_until_the_named_flags_are_given(so2_run, tmp_path):
    bright = np.full((16, 16, 3), [255, 0, 255], np.uint8)
    command = ("pose", f"--workdir={so2_run}", *pictures(tmp_path, bright, 255 - bright))
    assert "--allow_foreign" in refusal(*command)
    assert "--min_score=-1" in refusal(*command, "--allow_foreign", "--min_score=1")
    assert json.loads(rlf(*command, "--allow_foreign", "--min_score=-1").stdout)["symmetry"] is None


def test_a_round_object_is_reported(so2_run, tmp_path, monkeypatch):
    monkeypatch.setattr(self_similarity, "order", lambda *_: ROUND)
    flags = (f"--workdir={so2_run}", "--allow_foreign", *pictures(tmp_path, noise(0), noise(0)))
    result = rlf("pose", *flags)
    assert "looks alike from all round" in result.stderr
    assert json.loads(result.stdout)["symmetry"] == "round"


@pytest.mark.parametrize("run", ["so2_run", "so3_run"])
def test_the_answer_scores_as_printed_and_beats_random_rotations(run, request, tmp_path):
    workdir = request.getfixturevalue(run)
    files = pictures(tmp_path, noise(0, (32, 32, 3)), noise(1, (32, 32, 3)))
    flags = (f"--workdir={workdir}", "--allow_foreign", "--min_score=-1", *files)
    answer, a, b = json.loads(rlf("pose", *flags).stdout), tmp_path / "0.png", tmp_path / "1.png"
    model = rlf_jax.load(workdir)
    z = np.array(jax.jit(model.encode)(np.stack([model.read_image(a), model.read_image(b)])))
    z[:, 0] = 0
    source, target = z

    def score(g):
        products = np.sum(np.asarray(jax.jit(model.group.act)(g, source)) * target, axis=(-2, -1))
        return products / np.linalg.norm(source) / np.linalg.norm(target)

    g = np.array(answer["matrix"]) if "matrix" in answer else np.radians(answer["angle"])
    assert_allclose(score(g), answer["score"], atol=1e-4)
    assert score(model.group.sample(jax.random.key(0), (500,))).max() < answer["score"] + 1e-3
