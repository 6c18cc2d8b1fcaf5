"""Which way an object turns, from its surface unrolled as if each row were a cylinder's.

As the camera goes counter-clockwise, the right side of one picture comes back on the left of the
next. That needs no corners, so it holds for plain objects, tiny pictures and steps of up to 45°.
"""

from collections.abc import Sequence

import numpy as np
from jaxtyping import Float

from rlf_jax.data.capture.turntable import likeness, motion

Surfaces = Float[np.ndarray, "pictures rows longitudes 3"]

_WIDTH, _HEIGHT = 48, 24
_MOST_PICTURES = 24
_SPACING = 5  # Degrees of longitude.
_ACROSS = (1 + np.sin(np.radians(np.arange(-75, 76, _SPACING)))) / 2


def lean(pictures: Sequence[motion.Picture], step: float) -> float:
    """Of pictures `step` degrees apart: over 1 if plainly counter-clockwise, under -1 if not."""
    stride = -(-len(pictures) // _MOST_PICTURES)
    surfaces = unrolled(pictures[::stride])
    # Fewer pictures have less in common, and agree more often by chance.
    return leftward(surfaces, stride * step) / max(0.9 / len(surfaces), 0.06)


def leftward(surfaces: Surfaces, step: float) -> float:
    """How much better each surface matches the next when it is moved left than right."""
    after, cells = np.roll(surfaces, -1, axis=0), round(min(step, 90) / _SPACING) or 1
    # A flat side moves less far than a cylinder's.
    shifts = range(2 * cells // 3 or 1, 7 * cells // 6 + 1)
    left, right = (
        max(_correlation(one[:, :, n:], two[:, :, :-n]) for n in shifts)
        for one, two in ((surfaces, after), (after, surfaces))
    )
    return left - right


def unrolled(pictures: Sequence[motion.Picture]) -> Surfaces:
    """Each row of the object by longitude, without what stays in place, such as its shading."""
    frames = likeness.thumbnails(pictures, (_WIDTH, _HEIGHT))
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
