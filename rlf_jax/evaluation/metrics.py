"""Per-example measures of images. All are pure, and keep the leading axes."""

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from rlf_jax.groups.base import EXACT, Values
from rlf_jax.model import Images

_SSIM_WINDOW, _SSIM_SIGMA = 11, 1.5
_SSIM_C1, _SSIM_C2 = 0.01**2, 0.03**2


def mse(prediction: Images, target: Images) -> Values:
    """On [0, 1], with the prediction clipped."""
    return jnp.mean(jnp.square(jnp.clip(prediction, 0, 1) - target), axis=(-3, -2, -1))


def psnr(prediction: Images, target: Images) -> Values:
    """In dB for a peak of 1, capped at 100."""
    return -10 * jnp.log10(jnp.maximum(mse(prediction, target), 1e-10))


def ssim(prediction: Images, target: Images) -> Values:
    """Wang et al.'s SSIM for a data range of 1: an 11 x 11 Gaussian window, without borders."""
    rows, columns = (_gaussian_windows(size) for size in target.shape[-3:-1])

    def local_mean(x: Images) -> Float[Array, "... rows columns colours"]:
        return jnp.einsum("ih,jw,...hwc->...ijc", rows, columns, x, precision=EXACT)

    a, b = jnp.clip(prediction, 0, 1), target
    mean_a, mean_b = local_mean(a), local_mean(b)
    product, squares = mean_a * mean_b, mean_a**2 + mean_b**2
    covariance, variances = local_mean(a * b) - product, local_mean(a * a + b * b) - squares
    luminance = (2 * product + _SSIM_C1) / (squares + _SSIM_C1)
    structure = (2 * covariance + _SSIM_C2) / (variances + _SSIM_C2)
    return jnp.mean(luminance * structure, axis=(-3, -2, -1))


def _gaussian_windows(size: int) -> Float[np.ndarray, "positions size"]:
    width = min(_SSIM_WINDOW, size)
    weights = np.exp(-0.5 * ((np.arange(width) - (width - 1) / 2) / _SSIM_SIGMA) ** 2)
    rows = [np.pad(weights, (start, size - width - start)) for start in range(size - width + 1)]
    return (np.stack(rows) / weights.sum()).astype(np.float32)
