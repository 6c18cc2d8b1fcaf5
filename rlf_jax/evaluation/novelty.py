"""Telling a picture that is unlike a model's own by how badly the model reconstructs it."""

import math
from collections.abc import Mapping

import jax
import numpy as np
from jaxtyping import Array, Float

from rlf_jax import devices
from rlf_jax.data.views import Views
from rlf_jax.evaluation import metrics
from rlf_jax.model import Images, Model
from rlf_jax.resampling import resized

_PERCENTILE, _MARGIN_DB = 1, 2.0
_MOST_PICTURES, _PICTURES_AT_ONCE = 512, 16


def thresholds(models: Mapping[str, Model], views: Views, rows: np.ndarray) -> dict[str, float]:
    """For each method, a PSNR well below nearly all of its own reconstructions of these views."""
    rows = rows[:: math.ceil(len(rows) / _MOST_PICTURES)]

    def threshold(model: Model) -> float:
        # Without the parts that a reconstruction does not use, all methods compile as one.
        bare = model.replace(corrector=None, detail=None, detail_params=None)
        bare = bare.replace(generative=None, generative_params=None)
        psnr = devices.in_chunks(
            lambda chunk: reconstruction_psnr(bare, views.images[rows[chunk]] / np.float32(255)),
            len(rows),
            _PICTURES_AT_ONCE,
        )
        return float(np.percentile(psnr, _PERCENTILE) - _MARGIN_DB)

    return {method: threshold(devices.on_host(model)) for method, model in models.items()}


@jax.jit
def reconstruction_psnr(model: Model, images: Images) -> Float[Array, "..."]:
    images = resized(images, model.image_shape[0])
    return metrics.psnr(model.decode(model.encode(images)), images)
