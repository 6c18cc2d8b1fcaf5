"""Mirror axes in a picture, from a pretrained network's features, fixed filters, or your own."""

import os

import jax
import numpy as np
from jaxtyping import ArrayLike, Float
from threadpoolctl import threadpool_limits

from rlf_jax.errors import UserError
from rlf_jax.symmetry import level_weights, pretrained, search
from rlf_jax.symmetry.axis import Axis
from rlf_jax.symmetry.level_weights import Extractor
from rlf_jax.symmetry.windows import Window

Features = str | os.PathLike[str] | Extractor | ArrayLike | None

SMALLEST_SIDE, MOST_OBLONG = 16, 8
_OVERSHOOT = 0.5  # Resampling and noise leave floats a little outside [0, 1].


def detect_axes(
    image: ArrayLike, *, features: Features = None, threshold: float = 0.5, max_axes: int = 5
) -> list[Axis]:
    """The mirror axes of a picture, best first; none where nothing is symmetric enough.

    Args:
        image: `[height, width]` or `[height, width, 1 or 3]`; uint8, or floats in [0, 1].
        features: By default a pretrained ResNet-18, which is downloaded once. Or `"filters"`,
            which are weaker and need no download; a ResNet's folder or its name on Hugging Face;
            your own D_n-equivariant features `[height, width, 2n, channels]`, at any resolution;
            or a JAX function that makes them from an RGB picture in [0, 1].
        threshold: The lowest score to report. Scores lie between 0 and 1.
        max_axes: The most axes to report.

    Raises:
        ValueError: If the image has another shape or range, or the network cannot be had.
    """
    picture = _as_picture(image)
    height, width = picture.shape[:2]
    # The products are small, so the cores do better on tasks of their own than inside BLAS.
    with threadpool_limits(1, "blas"):
        found = search.strongest(_cues(picture, features), width, height, max_axes)
    axes = [_segment(window, width, height) for window in found]
    return [axis for axis in axes if axis.score >= threshold]


def _cues(picture: level_weights.Picture, features: Features) -> list[search.Cue]:
    if features is None or isinstance(features, str | os.PathLike):
        weights = pretrained.chosen(features)
        if weights is None:
            return level_weights.of_filters(picture)
        return level_weights.of_resnet(picture, weights)
    return level_weights.of_own(picture, jax.jit(features) if callable(features) else features)


def _as_picture(image: ArrayLike) -> Float[np.ndarray, "height width 3"]:
    picture = np.atleast_3d(np.asarray(image))
    if picture.ndim != 3 or picture.shape[2] not in (1, 3):
        raise UserError(f"expected an image [H, W] or [H, W, 1 or 3], got {np.shape(image)}")
    short, long = sorted(picture.shape[:2])
    if short < SMALLEST_SIDE or long > MOST_OBLONG * short:
        raise UserError(
            f"the image is {picture.shape[1]} x {picture.shape[0]}; its shorter side must be "
            f"{SMALLEST_SIDE} pixels or more, and at least 1/{MOST_OBLONG} of the longer"
        )
    white = np.iinfo(picture.dtype).max if picture.dtype.kind == "u" else 1
    picture = picture.astype(np.float32) / white
    if not np.isfinite(picture).all():
        raise UserError("the image holds NaN or infinity")
    if np.abs(picture - 0.5).max() > 0.5 + _OVERSHOOT:
        raise UserError(
            f"the image runs from {picture.min():.3g} to {picture.max():.3g}; "
            "give uint8, or floats in [0, 1]"
        )
    return np.broadcast_to(picture, (*picture.shape[:2], 3))


def _segment(window: Window, width: int, height: int) -> Axis:
    """The part of a window's axis that lies on the picture, with its score."""
    distances = np.linspace(-1, 1, 513) * window.half_length
    points = window.centre + distances * window.along
    clipped = np.clip(points.real, 0, width - 1) + 1j * np.clip(points.imag, 0, height - 1)
    outside = np.abs(points - clipped)
    inside = clipped[outside == outside.min()]
    ends = sorted(inside[[0, -1]], key=lambda p: (p.imag, p.real))
    # A point and its mirror image must both lie on the picture.
    x_y, across = inside[:, None].view(float), np.abs([window.along.imag, window.along.real])
    room = (np.minimum(x_y + 0.5, [width - 0.5, height - 0.5] - x_y) / (across + 1e-9)).min(axis=1)
    score = window.evidence**2 / (window.evidence**2 + level_weights.BORDERLINE**2)
    x1, y1, x2, y2 = np.array(ends).view(float).tolist()
    return Axis(x1, y1, x2, y2, float(score), float(2 * min(window.half_width, room.max())))
