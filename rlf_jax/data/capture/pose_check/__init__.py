"""Checks poses against pictures: near poses should look alike, and move the way that g says.

docs/pose-check.md has the method and its limits.
"""

import logging
from collections.abc import Sequence

import numpy as np
from jaxtyping import Float

from rlf_jax.data.capture.pose_check import likeness, motion, sample
from rlf_jax.data.capture.pose_check.sample import SAME_POSE, Orbit
from rlf_jax.data.views import Views
from rlf_jax.groups import SO2, SO3, Group

_PAIRS, _FEWEST_OF_AN_ORBIT, _MOST_OF_AN_ORBIT = 576, 12, 128
_CLOSER_LOOKS = 3
# The mean evidence that counts, in one orbit and over many.
_CLEAR_IN_ONE, _CLEAR_IN_MANY, _FEWEST_PAIRS = 0.06, 0.025, 8

_REVERSED = (
    "the pictures turn the opposite way to their angles; unless the camera looks from below, the "
    "turntable is probably reversed, so flip data.turntable.clockwise or negate the angles"
)
_MIRRORED = (
    "the pictures turn the opposite way to their poses; the azimuth or the elevation is probably "
    "reversed, or the cameras have OpenCV's axes (y down, looking along +z)"
)
_INVERTED = (
    "the pictures fit the inverse of their poses better; the matrices or quaternions are probably "
    "inverted (world-to-camera in place of camera-to-world, or the other way round)"
)
_SHUFFLED = (
    "views with near poses look no more alike than any others; the poses are probably shuffled, "
    "in the wrong unit, or belong to other pictures"
)

_log = logging.getLogger(__name__)


def can_judge(views: Views, group: Group) -> bool:
    """Only rotations can be: the elements of any other group may change a picture in any way."""
    rotations = type(group) in (SO2, SO3) and views.group_name in ("so2", "so3")
    return rotations and not views.in_plane


def is_rendered(views: Views) -> bool:
    """Whether rlf_jax made the pictures from the poses, which leaves nothing to check."""
    return "rendered by rlf_jax" in views.source


def warn(views: Views) -> list[str]:
    """Logs and returns what `check_poses` finds. Advice is not worth a run, so it never raises."""
    try:
        warnings = check_poses(views)
    except Exception as error:
        warnings = [f"the poses could not be checked against the pictures: {error!r}"]
    for warning in warnings:
        _log.warning("%s", warning)
    return warnings


def check_poses(views: Views) -> list[str]:
    """Warnings that SO(2) or SO(3) poses do not fit the pictures, each with the likely cause."""
    orbits, warnings = sample.orbits(views), []
    turning = [orbit for orbit in orbits if orbit.angles.max() > SAME_POSE]
    constant = [orbit for orbit in orbits if orbit.angles.max() <= SAME_POSE]
    # Two or three views may share a pose by chance.
    if constant and (not turning or max(len(orbit.poses) for orbit in constant) > 3):
        warnings.append(
            f"the poses are constant: all views of {_named(constant)} have the same pose, "
            "although their pictures differ"
        )
    return warnings + (_misfits(turning) if turning else [])


def _misfits(orbits: Sequence[Orbit]) -> list[str]:
    planar = orbits[0].planar
    pairs = int(np.clip(_PAIRS // len(orbits), _FEWEST_OF_AN_ORBIT, _MOST_OF_AN_ORBIT))
    evidence = [motion.evidence(orbit, pairs) for orbit in orbits]
    # A symmetric object has look-alikes far away too, but it moves with its poses or against them.
    directed = [_is_clear(own[0] * np.sign(own[0].sum()), _CLEAR_IN_MANY, 3) for own in evidence]
    if np.mean(directed) <= 0.5 and likeness.is_by_chance(orbits):
        return [_SHUFFLED]

    right, wrong = _sides(orbits, evidence)
    if right and wrong:
        return [
            f"the objects turn opposite ways: the pictures of {_named(right)} follow their poses, "
            f"and those of {_named(wrong)} do not, so theirs are probably reversed"
            + ("" if planar else " or inverted")
        ]
    pooled, telling = np.concatenate(evidence, axis=1), sum(own.size > 0 for own in evidence)
    least = max(_CLEAR_IN_MANY, _CLEAR_IN_ONE / max(telling, 1) ** 0.5)
    clear = [rival for rival, row in enumerate(pooled) if _is_clear(row, least)]
    if not clear:
        return []
    inverted, _ = motion.RIVALS[max(clear, key=lambda rival: pooled[rival].mean())]
    return [_REVERSED if planar else _INVERTED if inverted else _MIRRORED]


def _sides(
    orbits: Sequence[Orbit], evidence: Sequence[motion.Evidence]
) -> tuple[list[Orbit], list[Orbit]]:
    """The orbits that clearly follow their poses, and those that clearly follow a rival."""
    leanings = np.array([own.mean(axis=1).max() if own.size else 0 for own in evidence])
    if min(leanings.max(), -leanings.min()) < _CLEAR_IN_ONE / 2:
        return [], []
    order, right, wrong = np.argsort(leanings), [], []
    furthest = {*order[:_CLOSER_LOOKS], *order[-_CLOSER_LOOKS:]}
    for index, (orbit, seen) in enumerate(zip(orbits, evidence, strict=True)):
        own = motion.evidence(orbit, _MOST_OF_AN_ORBIT) if index in furthest else seen
        if all(_is_clear(-row, _CLEAR_IN_ONE) for row in own):
            right.append(orbit)
        elif any(_is_clear(row, _CLEAR_IN_ONE) for row in own):
            wrong.append(orbit)
    return right, wrong


def _is_clear(evidence: Float[np.ndarray, " pairs"], least: float, errors: float = 4.0) -> bool:
    """Whether the mean is above `least`, and that many standard errors above zero."""
    if len(evidence) < _FEWEST_PAIRS:
        return False
    return evidence.mean() > max(least, errors * evidence.std() / len(evidence) ** 0.5)


def _named(orbits: Sequence[Orbit]) -> str:
    names = list(dict.fromkeys(orbit.name for orbit in orbits))
    return ", ".join(names[:3]) + (f" and {len(names) - 3} more" if len(names) > 3 else "")
