import json

import jax
import numpy as np
import pytest
from numpy.testing import assert_allclose

import rlf_jax
from tests.support import noise, rlf, save


@pytest.mark.parametrize("run", ["so2_run", "so3_run"])
def test_the_answer_scores_as_printed_and_beats_random_rotations(run, request, tmp_path):
    workdir = request.getfixturevalue(run)
    a, b = (save(tmp_path / f"{seed}.png", noise(seed, (32, 32, 3))) for seed in range(2))
    answer = json.loads(rlf("pose", f"--workdir={workdir}", f"--image={a}", f"--target={b}").stdout)
    model = rlf_jax.load(workdir)
    source, target = (
        model.encode(np.stack([model.read_image(a), model.read_image(b)])).at[:, 0].set(0)
    )

    def score(g):
        products = np.sum(
            np.asarray(model.group.act(g, source)) * np.asarray(target), axis=(-2, -1)
        )
        return products / np.linalg.norm(source) / np.linalg.norm(target)

    g = np.array(answer["matrix"]) if "matrix" in answer else np.radians(answer["angle"])
    assert_allclose(score(g), answer["score"], atol=1e-4)
    assert score(model.group.sample(jax.random.key(0), (500,))).max() < answer["score"] + 1e-3
