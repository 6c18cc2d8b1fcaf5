"""How a set of pictures compares with real ones."""

import functools
from typing import Any

import numpy as np
from jaxtyping import Float

from benchmarks.augmentation.data import Pictures
from rlf_jax import hub

Features = Float[np.ndarray, "_ features"]

_PATCH = 14
_MEAN, _SPREAD = np.array([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]], np.float32)


def features(pictures: Pictures) -> Features:
    """DINOv2's class token, of as many whole patches as the pictures hold."""
    side = pictures.shape[1] // _PATCH * _PATCH
    start, dino = (pictures.shape[1] - side) // 2, _dino()
    pixels = (pictures[:, start : start + side, start : start + side] / 255 - _MEAN) / _SPREAD
    batches = dino.layernorm.weight.new_tensor(pixels).permute(0, 3, 1, 2).split(32)
    return np.concatenate([dino(pixel_values=x).pooler_output.numpy() for x in batches])


def kernel_distance(ours: Features, real: Features) -> float:
    """The unbiased squared MMD with a cubic kernel, as in KID (Bińkowski et al., 2018)."""

    def kernel(a: Features, b: Features) -> np.ndarray:
        return (a.astype(float) @ b.T / a.shape[1] + 1) ** 3

    within = [kernel(x, x)[~np.eye(len(x), dtype=bool)].mean() for x in (ours, real)]
    return float(sum(within) - 2 * kernel(ours, real).mean())


def nearness(ours: Features, training: Features) -> float:
    """The mean cosine to the nearest training picture, which is 1 for copies."""
    a, b = (x / np.linalg.norm(x, axis=1, keepdims=True) for x in (ours, training))
    return float((a @ b.T).max(axis=1).mean())


def sharpness(pictures: Pictures) -> float:
    """The root mean square step between neighbouring pixels, in grey levels."""
    steps = [np.diff(pictures.astype(np.float32), axis=axis) for axis in (1, 2)]
    return float(np.sqrt(np.mean([np.square(x).mean() for x in steps])))


@functools.cache
def _dino() -> Any:
    from transformers import Dinov2Model  # noqa: PLC0415 (The other measures do without it.)

    name = "facebook/dinov2-small"
    return Dinov2Model.from_pretrained(name, revision=hub.REVISIONS[name]).requires_grad_(False)
