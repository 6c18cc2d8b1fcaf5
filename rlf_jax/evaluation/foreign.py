"""Telling a picture that is unlike a model's own by how badly the model reconstructs it."""

import jax
import numpy as np
from jaxtyping import Array, Float

from rlf_jax.evaluation import metrics
from rlf_jax.model import Images, Model

_PERCENTILE, _MARGIN_DB = 1, 2.0


def threshold(psnr: Float[np.ndarray, " pictures"]) -> float:
    """Well below nearly all of these reconstructions of held-out pictures, in dB."""
    return float(np.percentile(psnr, _PERCENTILE) - _MARGIN_DB)


@jax.jit
def reconstruction_psnr(model: Model, images: Images) -> Float[Array, "..."]:
    return metrics.psnr(model.decode(model.encode(images)), images)
