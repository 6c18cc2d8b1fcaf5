import numpy as np
import pytest

from rlf_jax.steering import scoring


def test_shares_count_the_valid_cells_alone():
    truth, valid = np.full((4, 4, 3), 0.5), np.array([[True, True], [True, False]])
    true = np.float32([[0.49, 0.51], [0.49, 0.5]])[..., None]
    latents = {scoring.GRID: 0.5 + 16 * (true - 0.5), "half": 0.5 + 4 * (true - 0.5)}
    latents["half"][1, 1] = 0

    def decode(z):
        return z.repeat(2, 1).repeat(2, 2).repeat(3, 3)

    found = scoring.score(latents | {scoring.TRUE: true}, truth, valid, decode, None)
    table = scoring.summary([found])
    assert table[scoring.TRUE]["psnr"] == pytest.approx(40, abs=1e-3)
    # Its errors are 3 x 0.01, and the true values' variance is 8/9 x 0.01².
    expected = {"psnr_share": 0.5, "spread": 4, "latent_error": 9 / (8 / 9)}
    assert {name: table["half"][name] for name in expected} == pytest.approx(expected, rel=1e-3)
