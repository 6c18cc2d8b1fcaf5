"""Data that format 1 read differently is found again by its fingerprint."""

import numpy as np
import pytest

from benchmarks.capture import filming
from rlf_jax import data
from rlf_jax.data.settings import Framing, ReadOptions
from rlf_jax.runs.migrations.reading import released_views
from tests.data.samples import globe, write_table
from tests.support import save


def frames(root, names, angles):
    for name, angle in zip(names, angles, strict=True):
        save(root / f"{name}.png", globe(angle))
    return root


# Each with the degrees that commit 1a9e054 gave its pictures.
CASES = {
    "clockwise, with a closing frame": (
        lambda root: frames(root, range(9), range(0, -361, -45)),
        range(0, 360, 40),
    ),
    "a counter called an angle": (
        lambda root: frames(root, [f"angle_{n}" for n in range(1, 5)], range(0, 360, 90)),
        range(1, 5),
    ),
    "degrees": (lambda root: frames(root, (0, 30, 60), (0, 30, 60)), (0, 30, 60)),
    "radians": (
        lambda root: write_table(root, [globe(0), globe(90)], {"angle": [0, 1.57]}),
        (0, 1.57),
    ),
}


@pytest.mark.parametrize("case", CASES)
def test_folders_and_tables(case, tmp_path):
    write, degrees = CASES[case]
    files = sorted(write(tmp_path).rglob("*.png"))
    pictures = [data.images.read_image(file, Framing(8), 3) for file in files]
    then = data.from_arrays(pictures, np.radians(degrees), [0] * len(files)).fingerprint
    options = ReadOptions(Framing(8))
    found = released_views(str(tmp_path), options, data.Cache(), then)
    np.testing.assert_allclose(np.degrees(found.poses), degrees, atol=1e-4)
    assert released_views(str(tmp_path), options, data.Cache(), "0" * 32) is None


def test_rows_that_0_2_read_as_conditions(tmp_path):
    taken = 2 * list(range(0, -360, -30))
    for n, angle in enumerate(taken):
        save(tmp_path / f"{n:02d}.png", globe(angle, 10 if n < 12 else 40))
    pictures = [data.images.read_image(file, Framing(8), 3) for file in sorted(tmp_path.iterdir())]
    then = data.from_arrays(pictures, np.radians(taken), [0] * 24, conditions=np.arange(24) // 12)
    found = released_views(str(tmp_path), ReadOptions(Framing(8)), data.Cache(), then.fingerprint)
    np.testing.assert_allclose(np.degrees(found.poses), taken, atol=1e-4)


def test_a_video_that_was_read_in_the_wrong_direction(tmp_path):
    file = filming.write_video(tmp_path / "a.mp4", [globe(5 * n, size=32) for n in range(100)])
    wrong = data.Turntable(clockwise=True, find_direction=False)
    then = data.read_views(file, 8, turntable=wrong).fingerprint
    found = released_views(str(file), ReadOptions(Framing(8)), data.Cache(), then)
    assert np.degrees(found.poses[1]) == pytest.approx(355, abs=0.1)
