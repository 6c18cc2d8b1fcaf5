import jax
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.spatial.transform import Rotation

from rlf_jax.evaluation import metrics
from rlf_jax.evaluation.scoring import Measured
from rlf_jax.groups import SO2, SO3

RNG = np.random.default_rng(0)
TARGET = RNG.uniform(size=(3, 28, 32, 3)).astype(np.float32)
PREDICTION = TARGET + RNG.normal(size=TARGET.shape).astype(np.float32) * 0.2
PAIRS = list(zip(TARGET, PREDICTION.clip(0, 1), strict=True))


def test_psnr_is_scikit_images_on_the_clipped_prediction():
    reference = pytest.importorskip("skimage.metrics")
    expected = [reference.peak_signal_noise_ratio(*pair, data_range=1) for pair in PAIRS]
    assert_allclose(metrics.psnr(PREDICTION, TARGET), expected, rtol=1e-5)
    assert_allclose(metrics.psnr(TARGET, TARGET), 100)


def test_ssim_is_scikit_images():
    reference = pytest.importorskip("skimage.metrics")
    options = {"gaussian_weights": True, "use_sample_covariance": False, "channel_axis": -1}
    expected = [reference.structural_similarity(*p, data_range=1, **options) for p in PAIRS]
    assert_allclose(metrics.ssim(PREDICTION, TARGET), expected, atol=1e-5)


@pytest.mark.parametrize("angle", [1e-3, 0.3])
def test_angle_errors_measure_a_known_turn(angle):
    turn = Rotation.from_rotvec(angle * np.array([0.6, 0, 0.8])).as_matrix()
    for group, g, expected in (
        (SO2(4), -angle, 1 - np.cos(angle)),
        (SO3(2), turn, 1 - np.cos(angle / 2)),
    ):
        z = jax.random.normal(jax.random.key(0), (group.dim, 6))
        found = jax.jit(group.angle_errors)(z, jax.jit(group.act)(g, z))
        assert_allclose(found["angle_error"], expected, rtol=5e-3)
        assert_allclose(found["angle_error_degrees"], np.degrees(angle), rtol=5e-3)


def test_an_empty_degree_does_not_count_in_the_weighted_error():
    z = np.array([[0.0], [1], [0], [1e-4], [0]])
    found = SO2(2).angle_errors(z, z * np.array([[1], [1], [1], [-1], [1]]))
    assert_allclose(found["angle_error_degrees"], 45, rtol=1e-5)
    assert found["angle_error_weighted"] < 1e-10


def test_opposite_phases_cancel_only_in_the_signed_error():
    z = np.array([0.0, 1, 0, 1, 0])[:, None]
    # Degree 1 is off by a turn of 0.3, and degree 2 by one of -0.1.
    turned = np.array([0, np.cos(0.3), np.sin(0.3), np.cos(0.2), -np.sin(0.2)])[:, None]
    found = SO2(2).angle_errors(z, turned)
    assert_allclose(found["angle_error"], 1 - np.cos(0.2), rtol=1e-4)
    assert_allclose(found["angle_error_signed"], 1 - np.cos(0.1), rtol=1e-4)


def test_objects_weigh_equally_and_errors_are_over_objects():
    found = Measured({"a": {"x": np.array([1.0, 2, 3, 6])}}, {}, None, np.array([7, 7, 7, 2]))
    assert found.table()["a"] == pytest.approx({"x": 4, "x_stderr": 2})
    alone = Measured({"a": {"x": np.array([1.0, 2])}}, {}, None, np.array([1, 1]))
    assert alone.table() == {"a": {"x": 1.5}}
