import jax
import numpy as np
import pytest
from numpy.testing import assert_allclose

from rlf_jax.training.pixel_loss import PixelLoss

IMAGES, TARGETS = np.random.default_rng(0).random((2, 4, 16, 16, 3), np.float32)


def test_the_edge_term_is_the_squared_slope_of_the_error():
    down, right = np.indices((16, 16, 3))[:2]
    error = 0.5 + 0.02 * down - 0.03 * right
    found = PixelLoss(edge_weight=7)(TARGETS + error, TARGETS)
    assert_allclose(found, np.mean(error**2) + 7 * (0.02**2 + 0.03**2), rtol=1e-5)


def test_the_ssim_term_is_scikit_images():
    reference = pytest.importorskip("skimage.metrics")
    options = {"data_range": 1, "channel_axis": -1, "gaussian_weights": True}
    similarities = [
        reference.structural_similarity(found, true, use_sample_covariance=False, **options)
        for found, true in zip(IMAGES.astype(float), TARGETS, strict=True)
    ]
    difference = PixelLoss(ssim_weight=0.5)(IMAGES, TARGETS) - PixelLoss()(IMAGES, TARGETS)
    assert_allclose(difference, 0.5 * (1 - np.mean(similarities)), rtol=1e-4)


def test_a_clipped_pixel_is_pulled_back_when_wrong_and_never_pushed_outward():
    loss = PixelLoss(clipped=True, edge_weight=1, ssim_weight=1)
    images, targets = 3 * IMAGES - 1, np.clip(3 * TARGETS - 1, 0, 1)
    gradient = np.asarray(jax.grad(loss)(images, targets))
    assert np.array_equal(np.sign(gradient[images > 1]), targets[images > 1] < 1)
    assert np.array_equal(np.sign(-gradient[images < 0]), targets[images < 0] > 0)


def test_the_logarithm_is_taken_picture_by_picture():
    errors = np.array([[0.1, 0.2], [0.3, 0.0]])
    images = np.broadcast_to(0.5 + errors[..., None, None, None], (2, 2, 4, 4, 3))
    found = PixelLoss(log_above=0.01)(images, np.full(images.shape, 0.5))
    assert found == pytest.approx(np.log([2, 5, 10, 1]).mean(), rel=1e-5)
