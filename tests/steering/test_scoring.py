import numpy as np
import pytest
from scipy import ndimage

import rlf_jax
from rlf_jax.steering.fitting import scoring
from tests.support import noise


def test_a_share_runs_from_the_better_grid_to_the_round_trip():
    def picture(guess):
        psnr = dict(zip(scoring.GRIDS, (18, 20), strict=True))
        psnr |= {scoring.GUESS: guess, scoring.ROUND_TRIP: 30}
        return scoring.Scored({}, {name: {"psnr": x} for name, x in psnr.items()})

    row = scoring.summary([picture(26), picture(28)])[scoring.GUESS]
    assert row == pytest.approx({"psnr": 27, "psnr_share": 0.7, "psnr_share_error": 0.1})


def test_only_valid_cells_count_and_blur_shows_in_the_fine_band():
    """Here a latent is its picture, so moving the grid is right."""

    def encode(x):
        return np.concatenate([x, x[..., :1]], axis=-1)

    def spoilt(z, warp):
        return np.where(warp.valid[..., None], warp.moved(z) + 0.01, 0)

    def blurred(z, warp):
        return ndimage.gaussian_filter(warp.moved(z), 1, axes=(1, 2))

    steerer = rlf_jax.load_steerer("sd-vae").replace(stride=1, helps=False)
    judge = scoring.Judge(steerer, encode, lambda z: z[..., :3], None)
    case = scoring.Case(24, {"flip": True, "shift": (3, 0)})
    found = judge.score(
        noise(0, (24, 24, 3)) // 2, case, 0, spoilt=spoilt, blurred=blurred
    ).measures
    assert found[scoring.ROUND_TRIP]["psnr"] == found[scoring.GUESS]["psnr"] == 100
    assert found["spoilt"] == pytest.approx({"psnr": 40, "coarse": 1, "middle": 1, "fine": 1}, 1e-3)
    assert (
        found["blurred"]["fine"]
        < 0.1
        < found["blurred"]["middle"]
        < 0.5
        < found["blurred"]["coarse"]
    )
