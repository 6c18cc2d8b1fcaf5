"""Whether the pictures move the way that SO(3) poses say, or as a rival reading of the poses says.

Evidence is the log of the ratio of two misfits, and is positive where the rival fits better.
"""

import dataclasses

import cv2
import numpy as np
import scipy  # It loads each of its parts at the first use.
from jaxtyping import Float, Int

from rlf_jax.data.capture.pose_check.sample import (
    SAME_POSE,
    SIZE,
    Distances,
    Orbit,
    Thumbnails,
)

# What SO(3) poses may really be: whether inverted, and the signs of the camera's axes.
RIVALS = ((False, (-1, 1, 1)), (True, (1, 1, 1)), (True, (-1, 1, 1)))

# Towards the camera from the object's centre, in half widths of the frame.
_DEPTHS = (0.0, 0.22, -0.22, 0.5, -0.5, 1.1, -1.1)
_PATCH, _SHADING = 5, 3.0  # In pixels.
_SMALLEST_MISFIT = 0.05  # In grey levels.
# Pairs are chosen to move the picture by a pixel or two.
_BEST_STEP, _LONGEST_STEP = np.radians(15), np.radians(50)
_X, _Y = np.meshgrid(*np.linspace([-1, 1], [1, -1], SIZE, dtype=np.float32).T)

Evidence = Float[np.ndarray, "rivals pairs"]
Pairs = Int[np.ndarray, "2 pairs"]


def evidence(orbit: Orbit, count: int) -> Evidence:
    """From about `count` pairs."""
    # Exposure and broad shading change between views, and do not move with the object.
    shading = scipy.ndimage.gaussian_filter(orbit.pictures, _SHADING, axes=(1, 2))
    orbit = dataclasses.replace(orbit, pictures=orbit.pictures - shading)
    readings = orbit.poses, orbit.poses.mT
    # Each reading chooses half of the pairs. A roll hides nothing, so it matters little.
    chosen = []
    for reading in readings:
        tilts = np.arccos(np.clip(reading[:, 2] @ reading[:, 2].T, -1, 1))
        costs = abs(tilts - _BEST_STEP) + 0.2 * orbit.angles
        usable = (orbit.angles > SAME_POSE) & (tilts < _LONGEST_STEP)
        chosen.append(_pairs(np.where(usable, costs, np.inf), count * 2 // 3))
    fewest = min(own.shape[1] for own in chosen)
    pairs = np.concatenate([own[:, :fewest] for own in chosen], axis=1)
    pairs = np.unique(np.sort(pairs, axis=0), axis=1)  # A pair seen twice is no more evidence.
    turns = [reading[pairs[1]] @ reading[pairs[0]].mT for reading in readings]
    rivals = [np.outer(signs, signs) * turns[inverted] for inverted, signs in RIVALS]
    given, *others = (_misfit(orbit, pairs, g) for g in (turns[0], *rivals))
    return np.log(given / np.array(others))


def _pairs(costs: Distances, count: int) -> Pairs:
    """Up to `count` views, each with its cheapest partner."""
    sources = np.flatnonzero(np.isfinite(costs.min(axis=1)))[:count]
    return np.stack([sources, costs[sources].argmin(axis=1)])


def _misfit(
    orbit: Orbit, pairs: Pairs, g: Float[np.ndarray, "pairs 3 3"]
) -> Float[np.ndarray, " pairs"]:
    """The error left when each patch of a target takes the depth that best matches the source."""
    sources, targets = orbit.pictures[pairs]
    right, up, towards = np.moveaxis(g.astype(np.float32), 0, -1)[:, :2, :, None, None]
    in_the_plane = _X * right + _Y * up
    best = _patch_errors(sources - targets)  # A backdrop stands still.
    for depth in _DEPTHS:
        moved = _sampled(sources, *(in_the_plane + depth * towards))
        best = np.minimum(best, _patch_errors(moved - targets))
    return best.mean(axis=(1, 2)) + _SMALLEST_MISFIT


def _patch_errors(differences: Thumbnails) -> Thumbnails:
    return scipy.ndimage.uniform_filter(abs(differences), _PATCH, axes=(1, 2))


def _sampled(pictures: Thumbnails, across: Thumbnails, up: Thumbnails) -> Thumbnails:
    """All in one call, with the pictures stacked in a column."""
    half = (SIZE - 1) / 2
    row, column = (np.clip(half + half * v, 0, SIZE - 1) for v in (-up, across))
    row += SIZE * np.arange(len(pictures))[:, None, None]
    stacked, x, y = (each.astype(np.float32).reshape(-1, SIZE) for each in (pictures, column, row))
    if not len(pictures):
        return pictures
    return cv2.remap(stacked, x, y, cv2.INTER_LINEAR).reshape(pictures.shape)
