"""The viewpoints that a run records as covered."""

import json

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from rlf_jax import data
from rlf_jax.data import poses
from rlf_jax.data.splits import Split
from rlf_jax.errors import UserError
from rlf_jax.runs import coverage


def rings(azimuths, elevations):
    return poses.from_camera_degrees(*np.meshgrid(azimuths, elevations)).reshape(-1, 3, 3)


def covered(given, labels=0):
    views = data.from_arrays(np.zeros((len(given), 2, 2)), given, [0] * len(given))
    return coverage.of_training(Split(views, np.full(len(given), labels)))


@pytest.mark.parametrize(
    ("azimuths", "arc"),
    [
        (range(0, 360, 30), None),
        (range(0, 360, 90), None),
        ([0, 30, 60, 120, 150, 180, 210, 240, 270, 300, 330], None),
        (range(-60, 61, 20), (-60, 60)),
        (range(120, 241, 20), (120, 240)),
        (range(0, 271, 30), (0, 270)),
        ([40], (40, 40)),
    ],
)
def test_the_arc_and_the_elevations(azimuths, arc):
    assert covered(rings(azimuths, [10, 25, 50])) == (arc, (10, 50))


def test_only_training_views_count():
    labels = np.repeat([0, 0, 2], 12)
    assert covered(rings(range(0, 360, 30), [10, 25, 50]), labels) == (None, (10, 25))


def test_elevations_count_from_the_level_of_the_cameras():
    y_up = rings(range(0, 360, 30), [10, 50]) @ Rotation.from_euler("x", np.pi / 2).as_matrix()
    assert covered(y_up) == (None, (10, 50))


def test_a_view_from_above_has_no_azimuth():
    assert covered(rings([0, 90], [90])) == (None, (90, 90))
    both = np.concatenate([rings([0, 20, 40], [30]), rings([200], [88])])
    assert covered(both) == ((0, 40), (30, 88))


def test_a_partial_so2_sweep():
    assert covered(np.radians([10, 20, 30])) == ((10, 30), None)


def test_training_records_it(so3_run):
    described = json.loads((so3_run / "dataset.json").read_text())
    low, high = described["elevation_degrees"]
    assert described["sweep_degrees"] is None
    assert -90 <= low < -60 < 60 < high <= 90  # Its poses are uniform.


@pytest.mark.parametrize("span", [[], [1], [2, 1], ["a", "b"], [0, float("nan")], "ab", 3])
def test_a_damaged_record_is_named(span):
    with pytest.raises(UserError, match="w is damaged"):
        coverage.stored(None, span, "w")
