import re

import numpy as np
import pytest
from numpy.testing import assert_allclose

from rlf_jax.evaluation import breakdown
from rlf_jax.evaluation.scoring import Measured
from rlf_jax.groups import SO2


@pytest.mark.parametrize("run", ["so2_run", "so3_run"])
def test_the_page_needs_no_other_file_and_its_figures_are_saved(run, request):
    workdir = request.getfixturevalue(run)
    page = (workdir / "report.html").read_text()
    assert all(url.startswith("data:") for url in re.findall(r'(?:src|href)="([^"]*)"', page))
    assert page.count("image/svg+xml") == 4
    assert "LPIPS is not measured" in page
    assert "<th>corrected</th>" not in page
    assert page.count("<tr><th>flow_finetuned</th>") == 7  # Three tables and four grids.
    for name in ("degrees", "error_against_angle", "training_curves", "trajectories"):
        assert (workdir / "figures" / f"{name}.pdf").read_bytes().startswith(b"%PDF")


def test_the_breakdowns_of_known_latents():
    group, target = SO2(2), np.zeros((4, 5, 1), np.float32)
    target[:2, 1], target[:, 3] = 1, 2  # The second object has degree 2 alone.
    half_turned = np.asarray(group.act(np.pi, target))
    latents = {"target": target, "flow": target, "base": half_turned}
    measures = {"base": {"psnr": np.array([10.0, 20, 30, 50])}}
    scores = Measured(measures, latents, np.array([14, 16, 89, 91]), np.array([0, 0, 1, 1]))
    assert breakdown.by_angle(scores) == {
        "degrees": [15, 90],
        "pairs": [2, 2],
        "base": {"psnr": [15, 40]},
    }
    assert_allclose(breakdown.by_degree(group, scores)["energy"], [0, 1 / 9, 8 / 9], atol=1e-6)
    assert_allclose(breakdown.by_degree(group, scores)["base"][1:], [4, 0], atol=1e-6)
    assert breakdown.add_symmetry(group, scores, ["mug", "brick"], {"base": "base"}) == {
        "brick": "2-fold"
    }
    found = measures["base"]["angle_error_degrees_modulo_symmetry"]
    assert_allclose(found, [90, 90, 0, 0], atol=1e-3)
