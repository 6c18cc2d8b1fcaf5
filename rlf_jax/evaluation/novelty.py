"""Telling a picture that is unlike a model's own by how badly the model reconstructs it."""

from collections.abc import Mapping

import jax
import numpy as np
from jaxtyping import Array, Float

from rlf_jax.evaluation import metrics
from rlf_jax.model import Images, Model
from rlf_jax.resampling import resized

_PERCENTILE, _MARGIN_DB = 1, 2.0
_ROW = "target_latent"


def thresholds(per_pair: Mapping[str, Mapping[str, np.ndarray]]) -> dict[str, float]:
    """For each decoder, a PSNR well below nearly all of its reconstructions of these pictures."""
    return {
        row: float(np.percentile(measures["psnr"], _PERCENTILE) - _MARGIN_DB)
        for row, measures in per_pair.items()
        if row.startswith(_ROW)
    }


def threshold_of(method: str, by_row: Mapping[str, float]) -> float:
    return float(by_row[_ROW + "_finetuned" * (method not in ("base", "flow"))])


@jax.jit
def reconstruction_psnr(model: Model, images: Images) -> Float[Array, "..."]:
    images = resized(images, model.image_shape[0])
    return metrics.psnr(model.decode(model.encode(images)), images)
