"""Sixteen bytes that identify a picture, under any name, size or compression.

They are fixed projections of an 8 x 8 thumbnail, modulo 256, so they do not show the picture.
Runs and exports store them, and a change here would lose those records.
"""

from typing import Any

import numpy as np
from jaxtyping import Float, UInt8

BYTES = 16
_SIDE, _STEPS_PER_LEVEL = 8, 2
_BLUR = 0.7  # In the thumbnail's pixels, so that the way of resizing hardly shows.
_VALUES_AT_ONCE = 2**22

Signatures = UInt8[np.ndarray, "_pictures 16"]


def of(images: Any) -> Signatures:
    """Of uint8 `[pictures, side, side, colours]`, read a block at a time."""
    count, side, _, colours = images.shape
    offsets = (np.arange(side) + 0.5) * _SIDE / side - (np.arange(_SIDE)[:, None] + 0.5)
    means = np.exp(-0.5 * (offsets / _BLUR) ** 2)
    means /= means.sum(axis=1, keepdims=True)
    # Unlike `default_rng`, this generator gives the same numbers in every release of NumPy.
    signs = np.random.RandomState(0).choice([-1.0, 1.0], (_SIDE, _SIDE, 3, BYTES))
    weights = signs.reshape(_SIDE, _SIDE, colours, -1, BYTES).sum(axis=3).reshape(-1, BYTES)
    weights *= _STEPS_PER_LEVEL / np.sqrt(3 * _SIDE**2)
    found, block = np.empty((count, BYTES), np.uint8), max(1, _VALUES_AT_ONCE // side**2 // colours)
    for start in range(0, count, block):
        pixels = np.asarray(images[start : start + block])
        rows = (means @ pixels.reshape(len(pixels), side, -1)).reshape(-1, _SIDE, side, colours)
        thumbnails = (means @ rows).reshape(len(pixels), -1)
        found[start : start + block] = np.rint(thumbnails @ weights) % 256
    return found


def distances(
    pictures: Signatures, known: Signatures, most: float
) -> Float[np.ndarray, " pictures"]:
    """How many grey levels each picture's thumbnail is from a known one; infinite past `most`.

    Each known picture claims only its closest likeness, so that the next view of a slowly turning
    object is not taken for it.
    """
    from scipy.spatial import KDTree  # noqa: PLC0415 - slow to import

    tree, found = KDTree(pictures, boxsize=256), np.full(len(pictures), np.inf)
    level = _STEPS_PER_LEVEL * np.sqrt(BYTES)
    apart, _ = tree.query(known, distance_upper_bound=most * level)
    known, apart = known[np.isfinite(apart)], apart[np.isfinite(apart)]
    for rows, distance in zip(tree.query_ball_point(known, apart + 1e-6), apart, strict=True):
        found[rows] = np.minimum(found[rows], distance / level)
    return found
