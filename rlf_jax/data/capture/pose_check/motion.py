"""Whether the pictures move the way that g says, or as a rival reading of the poses says.

Evidence is the log of the ratio of two misfits, and is positive where the rival fits better.
"""

import dataclasses

import numpy as np
from jaxtyping import Float, Int
from scipy import ndimage
from scipy.spatial.transform import Rotation

from rlf_jax.data.capture.pose_check.sample import (
    SAME_POSE,
    SIZE,
    Distances,
    Orbit,
    Thumbnails,
    wrapped,
)

# What SO(3) poses may really be: whether inverted, and the signs of the camera's axes.
RIVALS = ((False, (-1, 1, 1)), (True, (1, 1, 1)), (True, (-1, 1, 1)))

# Towards the camera from the object's centre, in half widths of the frame.
_ANY_DEPTHS = (0.0, 0.22, -0.22, 0.5, -0.5, 1.1, -1.1)
# Over a whole turn, what is seen of a lone object lies mostly on the near side. For a level
# camera, nothing else tells a turn to the left from a turn to the right.
_NEAR_DEPTHS = (0.0, 0.17, 0.34, 0.55)
_CHANGE_OF_A_ROOM = 0.15  # In the corners, as a share of the change in the middle.
# A turn seen from below moves almost as the opposite turn seen from above, so one is assumed.
_ELEVATIONS = np.radians([0, 30])
_PATCH, _SHADING = 5, 3.0  # In pixels.
_SMALLEST_MISFIT = 0.05  # In grey levels.
_LEFT_BY_A_TURN = 0.9  # Of the change between two views; a moving light leaves more.
# Pairs are chosen to move the picture by a pixel or two.
_BEST_STEP, _LONGEST_STEP = np.radians(15), np.radians(50)
_X, _Y = np.meshgrid(*np.linspace([-1, 1], [1, -1], SIZE, dtype=np.float32).T)

Evidence = Float[np.ndarray, "rivals pairs"]
Pairs = Int[np.ndarray, "2 pairs"]


def evidence(orbit: Orbit, count: int) -> Evidence:
    """From about `count` pairs. An angle's one rival is its negative."""
    # Exposure and broad shading change between views, and do not move with the object.
    shading = ndimage.gaussian_filter(orbit.pictures, _SHADING, axes=(1, 2))
    detail = dataclasses.replace(orbit, pictures=orbit.pictures - shading)
    if not orbit.planar:
        return _cameras(detail, count)
    found = [_turntable(detail, count, _ANY_DEPTHS)]
    whole_turn = abs(np.exp(1j * orbit.poses).mean()) < 0.25
    if whole_turn and not _surroundings_move(orbit, detail):
        found.append(_turntable(detail, count, _NEAR_DEPTHS))
    return max(found, key=lambda own: abs(own.mean()) / (own.std() + 1e-6) if own.size else 0)


def _surroundings_move(orbit: Orbit, detail: Orbit) -> bool:
    """Whether the corners change between neighbouring views, as when a camera walks round."""
    pairs = _pairs(np.where(orbit.angles > SAME_POSE, abs(orbit.angles - _BEST_STEP), np.inf), 16)
    # The detail has a halo round the object, and the picture has the changes of exposure.
    change = np.minimum(*(abs(np.subtract(*each.pictures[pairs])) for each in (orbit, detail)))
    radius = np.hypot(_X, _Y)
    return np.median(change[:, radius > 1.1]) > _CHANGE_OF_A_ROOM * change[:, radius < 0.6].mean()


def _turntable(orbit: Orbit, count: int, depths: tuple[float, ...]) -> Evidence:
    steps = wrapped(orbit.poses[None] - orbit.poses[:, None])
    usable = (steps > SAME_POSE) & (steps < _LONGEST_STEP)
    pairs = _pairs(np.where(usable, abs(steps - _BEST_STEP), np.inf), count)
    if not pairs.size:
        return np.empty((1, 0))

    def misfit(*axis: float) -> np.ndarray:
        turns = Rotation.from_rotvec(np.outer(steps[*pairs], axis)).as_matrix()
        # A turn about the line of sight moves every depth alike.
        return _misfit(orbit, pairs, turns, depths if axis[1] else (0.0,))

    # The camera's azimuth rises as the object turns clockwise about its vertical.
    given, opposite = (
        min((misfit(0, sign * np.cos(e), sign * np.sin(e)) for e in _ELEVATIONS), key=np.mean)
        for sign in (-1, 1)
    )
    # In its own plane a picture may turn either way: as a digit does, or as if seen from above.
    in_plane = min(misfit(0, 0, sign).mean() for sign in (-1, 1))
    unmoved = abs(np.subtract(*orbit.pictures[pairs])).mean()
    if min(in_plane, _LEFT_BY_A_TURN * unmoved) < min(given.mean(), opposite.mean()):
        return np.empty((1, 0))
    return np.log(given / opposite)[None]


def _cameras(orbit: Orbit, count: int) -> Evidence:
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
    given, *others = (_misfit(orbit, pairs, g, _ANY_DEPTHS) for g in (turns[0], *rivals))
    return np.log(given / np.array(others))


def _pairs(costs: Distances, count: int) -> Pairs:
    """Up to `count` views, each with its cheapest partner."""
    sources = np.flatnonzero(np.isfinite(costs.min(axis=1)))[:count]
    return np.stack([sources, costs[sources].argmin(axis=1)])


def _misfit(
    orbit: Orbit, pairs: Pairs, g: Float[np.ndarray, "pairs 3 3"], depths: tuple[float, ...]
) -> Float[np.ndarray, " pairs"]:
    """The error left when each patch of a target takes the depth that best matches the source."""
    sources, targets = orbit.pictures[pairs]
    right, up, towards = np.moveaxis(g.astype(np.float32), 0, -1)[:, :2, :, None, None]
    in_the_plane = _X * right + _Y * up
    best = _patch_errors(sources - targets)  # A backdrop stands still.
    for depth in depths:
        moved = _sampled(sources, *(in_the_plane + depth * towards))
        best = np.minimum(best, _patch_errors(moved - targets))
    return best.mean(axis=(1, 2)) + _SMALLEST_MISFIT


def _patch_errors(differences: Thumbnails) -> Thumbnails:
    return ndimage.uniform_filter(abs(differences), _PATCH, axes=(1, 2))


def _sampled(pictures: Thumbnails, across: Thumbnails, up: Thumbnails) -> Thumbnails:
    """Bilinearly. SciPy's `map_coordinates` would also interpolate between the pictures."""
    half = (SIZE - 1) / 2
    row, column = (np.clip(half + half * v, 0, SIZE - 1.001) for v in (-up, across))
    top, left = np.floor(row), np.floor(column)
    first = (top * SIZE + left).astype(np.intp) + SIZE**2 * np.arange(len(pictures))[:, None, None]
    a, b, c, d = (pictures.take(first + step) for step in (0, 1, SIZE, SIZE + 1))
    above, below = a + (column - left) * (b - a), c + (column - left) * (d - c)
    return above + (row - top) * (below - above)
