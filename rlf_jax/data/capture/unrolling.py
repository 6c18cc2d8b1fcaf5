"""Which way an object turns, from its surface unrolled as if each row were a cylinder's.

As the camera goes counter-clockwise, the right side of one picture comes back on the left of the
next. That needs no corners, so it holds for plain objects, tiny pictures and steps of up to 90°.
"""

from collections.abc import Sequence

import cv2
import numpy as np
from jaxtyping import Float, UInt8

from rlf_jax.data.capture.turntable import motion

_WIDTH, _HEIGHT = 48, 24
_MOST_PICTURES = 24
_SPACING = 5  # Degrees of longitude.
_ACROSS = (1 + np.sin(np.radians(np.arange(-75, 76, _SPACING)))) / 2


def lean(pictures: Sequence[UInt8[np.ndarray, "height width 3"]]) -> float:
    """Of a turn in order: over 1 if plainly counter-clockwise, under -1 if plainly clockwise."""
    pictures = pictures[:: -(-len(pictures) // _MOST_PICTURES)]
    if len(pictures) < 4 or not (box := motion.moving_box(pictures)):
        return 0.0
    size = _WIDTH, _HEIGHT
    small = [cv2.resize(each[box], size, interpolation=cv2.INTER_AREA) for each in pictures]
    now = _unrolled(np.array(small, np.float32))
    after = np.roll(now, -1, axis=0)
    # A flat side moves less far than a cylinder's.
    step = round(360 / len(pictures) / _SPACING)
    shifts = range(2 * step // 3, 7 * step // 6 + 1)
    left, right = (
        max(_correlation(one[:, :, n:], two[:, :, :-n]) for n in shifts)
        for one, two in ((now, after), (after, now))
    )
    # Fewer pictures have less in common, and agree more often by chance.
    return (left - right) / max(0.9 / len(pictures), 0.06)


def _unrolled(frames: Float[np.ndarray, "frames rows columns 3"]) -> np.ndarray:
    """Each row of the object by longitude, without what stays in place, such as its shading."""
    backdrop = np.median(np.concatenate([frames[:, :, 0], frames[:, :, -1]]), axis=0)[:, None]
    contrast = np.abs(frames - backdrop).max(axis=-1)
    covered = contrast > max(0.15 * np.quantile(contrast, 0.9), 6)
    first, last = covered.argmax(axis=-1), _WIDTH - 1 - covered[..., ::-1].argmax(axis=-1)
    columns = first[..., None] + (last - first)[..., None] * _ACROSS
    places = np.stack(np.broadcast_arrays(columns, np.arange(_HEIGHT)[:, None]), -1, dtype="f4")
    surface = np.array([motion.sampled(*each) for each in zip(frames, places, strict=True)])
    weights = ((covered.sum(axis=-1) > 3) * (last - first))[..., None, None]
    surface = surface - (weights * surface).sum(axis=0) / (weights.sum(axis=0) + 1e-6)
    surface *= np.sqrt(weights)
    return np.tanh(surface / (surface.std() + 1e-3))


def _correlation(one: np.ndarray, two: np.ndarray) -> float:
    return float(np.sum(one * two) / (np.linalg.norm(one) * np.linalg.norm(two) + 1e-9))
