"""Checks poses against pictures: near poses should look alike, and move the way that g says.

docs/how-to/photographs.md has the method and its limits.
"""

import enum
import pathlib
from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from jaxtyping import Float

from rlf_jax.data import cache, doubts, sweeps
from rlf_jax.data.capture import turntable
from rlf_jax.data.capture.pose_check import likeness, motion, sample
from rlf_jax.data.capture.pose_check.sample import SAME_POSE, Orbit
from rlf_jax.data.capture.turntable import unrolling
from rlf_jax.data.views import Views

if TYPE_CHECKING:
    from rlf_jax.groups import Group

_PAIRS, _FEWEST_OF_AN_ORBIT, _MOST_OF_AN_ORBIT = 576, 12, 128
_CLOSER_LOOKS = 3
# The mean evidence that counts, in one orbit and over many.
_CLEAR_IN_ONE, _CLEAR_IN_MANY, _FEWEST_PAIRS = 0.06, 0.025, 8


class Fault(enum.Enum):
    """What is wrong with poses. The values tell their user, and `{}` stands for the objects."""

    CONSTANT = "all views of {} have the same pose, although their pictures differ"
    SHUFFLED = (
        "views with near poses look no more alike than any others; the poses seem to be shuffled, "
        "in the wrong unit, or those of other pictures"
    )
    REVERSED = (
        "the pictures turn the opposite way to their angles; negate the angles, which are the "
        "camera's azimuth and rise as the object turns clockwise, seen from above"
    )
    MIRRORED = (
        "the pictures turn the opposite way to their poses; the azimuth or the elevation seems to "
        "be reversed, or the cameras have OpenCV's axes (y down, looking along +z)"
    )
    INVERTED = (
        "the pictures fit the inverse of their poses; the matrices or quaternions seem to be "
        "world-to-camera in place of camera-to-world, or the other way round"
    )
    MIXED = (
        "the pictures of {} turn the opposite way to their poses, and those of other objects do "
        "not; reverse or invert their poses"
    )


class Finding(NamedTuple):
    """`objects` are those at fault, or none if all are."""

    fault: Fault
    objects: tuple[str, ...] = ()

    def __str__(self) -> str:
        more = f" and {len(self.objects) - 3} more" if len(self.objects) > 3 else ""
        return self.fault.value.format(", ".join(self.objects[:3]) + more)


def can_judge(views: Views, group: "Group") -> bool:
    """Only rotations can be: the elements of any other group may change a picture in any way."""
    from rlf_jax.groups import SO2, SO3  # noqa: PLC0415 - reading alone loads no JAX

    rotations = type(group) in (SO2, SO3) and views.group_name in ("so2", "so3")
    return rotations and not views.in_plane


def require_fit(views: Views, cache_folder: pathlib.Path | None = None) -> None:
    """Refuses rotations that the pictures plainly contradict."""
    if views.poses.shape[1:] not in ((), (3, 3)):
        return
    key = "pose check", views.fingerprint, views.object_names
    if problem := cache.measured(cache_folder, key, lambda: str(check_poses(views) or "")):
        raise doubts.about_poses(problem)


def check_poses(views: Views) -> Finding | None:
    """The likely cause, if SO(2) or SO(3) poses do not fit the pictures."""
    orbits = sample.orbits(views)
    # Two or three views may share a pose by chance.
    constant = [each for each in orbits if each.angles.max() <= SAME_POSE and len(each.poses) > 3]
    if constant:
        return Finding(Fault.CONSTANT, _names(constant))
    turning = [orbit for orbit in orbits if orbit.angles.max() > SAME_POSE]
    if not turning:
        return None
    return _against_angles(views, turning) if turning[0].planar else _against_cameras(turning)


def _against_angles(views: Views, orbits: Sequence[Orbit]) -> Finding | None:
    """The surface's drift picks the suspects, and the turntable's geometry has the last word."""
    leans = np.array([_lean(orbit) for orbit in orbits])
    # A symmetric object has look-alikes far away too, but it moves with its poses or against them.
    if np.abs(leans).mean() < 1 and likeness.is_by_chance(orbits):
        return Finding(Fault.SHUFFLED)

    def turns(orbit: Orbit, way: int) -> bool:
        pictures, degrees = list(np.asarray(views.images[orbit.rows])), np.degrees(orbit.poses)
        is_turntable = likeness.may_be_a_turntable(orbit)
        return is_turntable and turntable.stated_direction(pictures, degrees) == way

    def turning(way: int) -> list[Orbit]:
        suspects = [n for n in np.argsort(-way * leans)[:_CLOSER_LOOKS] if way * leans[n] > 0]
        return [orbits[n] for n in suspects if turns(orbits[n], way)]

    if not (wrong := turning(-1)):
        return None
    return Finding(Fault.MIXED, _names(wrong)) if turning(1) else Finding(Fault.REVERSED)


def _lean(orbit: Orbit) -> float:
    degrees = sweeps.unwrapped(np.degrees(orbit.poses) % 360)
    pictures = orbit.pictures[np.argsort(degrees), ..., None].repeat(3, axis=-1).astype(np.uint8)
    return unrolling.lean(list(pictures), np.median(np.diff(np.sort(degrees))))


def _against_cameras(orbits: Sequence[Orbit]) -> Finding | None:
    pairs = int(np.clip(_PAIRS // len(orbits), _FEWEST_OF_AN_ORBIT, _MOST_OF_AN_ORBIT))
    evidence = [motion.evidence(orbit, pairs) for orbit in orbits]
    directed = [_is_clear(own[0] * np.sign(own[0].sum()), _CLEAR_IN_MANY, 3) for own in evidence]
    if np.mean(directed) <= 0.5 and likeness.is_by_chance(orbits):
        return Finding(Fault.SHUFFLED)

    right, wrong = _sides(orbits, evidence)
    if right and wrong:
        return Finding(Fault.MIXED, _names(wrong))
    pooled, telling = np.concatenate(evidence, axis=1), sum(own.size > 0 for own in evidence)
    least = max(_CLEAR_IN_MANY, _CLEAR_IN_ONE / max(telling, 1) ** 0.5)
    clear = [rival for rival, row in enumerate(pooled) if _is_clear(row, least)]
    if not clear:
        return None
    inverted, _ = motion.RIVALS[max(clear, key=lambda rival: pooled[rival].mean())]
    return Finding(Fault.INVERTED if inverted else Fault.MIRRORED)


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


def _names(orbits: Sequence[Orbit]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(orbit.name for orbit in orbits))
