"""Whether views with near poses look alike."""

from collections.abc import Sequence

import cv2
import numpy as np
from jaxtyping import Float

from rlf_jax.data.capture.pose_check.sample import SAME_POSE, SIZE, Distances, Orbit, distances

_FEWEST_VIEWS, _FEWEST_RANKS = 8, 20
_FARTHEST_ON_A_CIRCLE, _FARTHEST_IN_SPACE = np.radians(31), np.radians(60)
_CHANGE_OF_A_ROOM = 0.15  # In the corners, as a share of the change in the middle.
_LEFT_BY_A_ROLL = 0.6  # Of the change between neighbours.


def is_by_chance(orbits: Sequence[Orbit]) -> bool:
    """Whether no measure of likeness and of nearness ranks a view's neighbour better than chance.

    Ranked by likeness from 0 to 1, a view that is drawn at random comes at 0.5.
    """
    telling = [ranks for orbit in orbits if (ranks := _neighbour_ranks(orbit)) is not None]
    if (count := sum(ranks.shape[1] for ranks in telling)) < _FEWEST_RANKS:
        return False
    # Four standard errors, since the best of several measures is taken.
    margin = np.clip(4 / np.sqrt(12 * count), 0.08, 0.12)
    return np.concatenate(telling, axis=1).mean(axis=1).min() > 0.5 - margin


def may_be_a_turntable(orbit: Orbit) -> bool:
    """Not if the room moves too, or if the picture turns in its plane, as it may either way."""
    order = np.argsort(orbit.poses)
    pictures, steps = orbit.pictures[order], np.degrees(np.diff(orbit.poses[order]))
    radius = np.hypot(*np.indices((SIZE, SIZE)) / (SIZE - 1) * 2 - 1)
    change = np.diff(pictures, axis=0)
    # A change of exposure is alike in all the corners.
    change = np.abs(change - np.median(change[:, radius > 1.1], axis=1)[:, None, None])
    if np.median(change[:, radius > 1.1]) > _CHANGE_OF_A_ROOM * change[:, radius < 0.6].mean():
        return False

    def left_by_rolling(sign: int) -> float:
        rolls = (cv2.getRotationMatrix2D(((SIZE - 1) / 2,) * 2, sign * s, 1) for s in steps)
        rolled = [cv2.warpAffine(p, m, p.shape) for p, m in zip(pictures, rolls, strict=False)]
        return np.abs(rolled - pictures[1:])[:, radius < 0.9].mean()

    return min(left_by_rolling(1), left_by_rolling(-1)) > _LEFT_BY_A_ROLL * left_by_rolling(0)


def _neighbour_ranks(orbit: Orbit) -> Float[np.ndarray, "measures views"] | None:
    """For each view, the share of the others that look more like it than its nearest in pose."""
    count = len(orbit.poses)
    others = np.diag(np.full(count, np.inf))
    angles = np.where(orbit.angles < SAME_POSE, np.inf, orbit.angles)
    step = np.median(angles.min(axis=1))
    farthest = _FARTHEST_ON_A_CIRCLE if orbit.planar else _FARTHEST_IN_SPACE
    if count < _FEWEST_VIEWS or step > farthest:
        return None
    changes = distances(orbit.pictures, "cityblock") + others
    # Noise has no look-alikes, and says nothing about its poses.
    if np.median(changes.min(axis=1)) >= 0.8 * np.median(changes):
        return None
    if orbit.planar and _is_periodic(orbit, changes, step):
        return None

    # A spectrum stays the same when the object is off centre or the exposure changes.
    spectra = np.abs(np.fft.rfft2(orbit.pictures)).reshape(count, -1)[:, 1:]
    spectra /= np.linalg.norm(spectra, axis=1, keepdims=True) + 1e-6
    # A vase looks alike from wherever its own axis points the same way.
    axes = [] if orbit.planar else [distances(orbit.poses[..., k]) + others for k in range(3)]
    ranks = [
        (unlike < unlike[np.arange(count), apart.argmin(axis=1), None]).sum(axis=1)
        for unlike in (changes, distances(spectra) + others)
        for apart in (angles, *axes)
    ]
    return np.array(ranks) / (count - 2)


def _is_periodic(orbit: Orbit, changes: Distances, step: float) -> bool:
    """The look-alikes of a cube or a gear lie whole periods away, and not next door."""
    apart = orbit.angles[np.arange(len(changes)), changes.argmin(axis=1)]
    folds = np.arange(2, np.pi / step + 1.5)
    regular = np.cos(np.outer(folds, apart)).mean(axis=1).max(initial=0) > 0.9
    return regular and np.median(apart) > 1.5 * step
