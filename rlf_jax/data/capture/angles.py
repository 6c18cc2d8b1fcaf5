"""A turntable's angles: what its pictures show, held against what its user states."""

import itertools
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import Float, UInt8
from PIL import Image, ImageOps

from rlf_jax.data import doubts, images
from rlf_jax.data.capture import drift, turntable
from rlf_jax.data.capture.turntable import motion
from rlf_jax.data.listing import Listing
from rlf_jax.data.settings import Turntable

Frames = Sequence[UInt8[np.ndarray, "height width 3"]]
Degrees = Float[np.ndarray, " frames"]

# Fewer or smaller pictures than these seldom show their motion, and follow the convention.
_FEWEST_TELLING, _SMALLEST_TELLING = 8, 48
# A closing picture and a doubled one differ by less than these shares of a usual step.
_SAME_PICTURE, _SAME_FRAME = 0.3, 0.05
_CLEAR_SHARE, _FEWEST_MATCHES = 0.2, 60
_FEWEST_DRIFTING = 18
_ROUGH = 5  # Degrees. The steps of a whole turn with a larger error are taken as even.
GLANCED_SIDE = 128


class MeasuredListing(Listing):
    """Its poses come from its pictures, so there is nothing to check them against."""


class Sighting(NamedTuple):
    """What a series of pictures shows, in values that the cache can keep.

    Attributes:
        degrees: How far each picture has come from the first.
        error: About how far those may be off. None if they are only spread evenly.
        closed: The pictures come round to the first again.
        direction: 1 for a camera that goes counter-clockwise, -1 for clockwise, 0 if unclear.
        rows: The first picture of each row, where rows are at different elevations.
        is_telling: These are enough pictures of one thing that its direction would matter.
    """

    degrees: list[float]
    error: float | None
    closed: bool
    direction: int
    rows: list[int]
    is_telling: bool


class Named(NamedTuple):
    """Numbers in the files' names that may be degrees. `is_stated` if the names say that."""

    degrees: Degrees
    is_stated: bool


def as_frames(pictures: Iterable[Image.Image]) -> Frames:
    """Opaque, and all in the first one's shape. Others are centred in it, and not stretched."""
    frames: list[np.ndarray] = []
    for picture in pictures:
        opaque = images.flattened(picture, 0.5)
        if frames and opaque.size != (size := frames[0].shape[1::-1]):
            opaque = ImageOps.pad(opaque, size, color=opaque.getpixel((0, 0)))
        frames.append(np.asarray(opaque))
    return frames


def sight(frames: Frames) -> Sighting:
    count, small = len(frames), _thumbnails(frames)
    changes = np.abs(small - np.roll(small, -1, axis=0)).mean(axis=(1, 2, 3))
    # Pictures of one object have more in common than noise has, and differ where flat ones do not.
    contrast = np.abs(small - np.roll(small, small.shape[1] // 3, axis=1)).mean()
    is_related = count > 3 and 0 < np.median(changes) < 0.85 * contrast
    is_judged = bool(is_related and max(frames[0].shape[:2]) >= _SMALLEST_TELLING)
    is_telling = is_judged and count >= _FEWEST_TELLING
    turn = turntable.measure(frames)
    direction = int(turn.direction) if turn else 0
    if is_telling and not direction:
        direction = _rough_direction(frames)

    if turn is None:
        closed = not is_judged or changes[-1] < 1.2 * changes[:-1].max()
    else:  # Ends that are far apart close a turn only across a gap.
        is_gap = 360 - turn.degrees[-1] % 360 > 1.5 * np.median(np.diff(turn.degrees))
        closed = turn.closed and (
            is_gap or len(turn.rows) > 1 or changes[-1] < 2 * changes[:-1].max()
        )
    is_measured = turn and turn.closed == closed and turn.error < (_ROUGH if closed else np.inf)
    if turn and (is_measured or turn.degrees[-1] > 400):
        error = float(turn.error) if is_measured else None
        rows = [int(row) for row in turn.rows]
        return Sighting(turn.degrees.tolist(), error, bool(closed), direction, rows, is_telling)
    # With no steps to go by, only a picture that plainly repeats another takes none.
    is_step = changes >= _SAME_FRAME * np.median(changes)
    is_step[-1] &= count < 3 or not ends_as_it_began(frames)
    even = 360 * np.cumsum([0, *is_step[:-1]]) / is_step.sum()
    return Sighting(even.tolist(), None, bool(closed), direction, [0], is_telling)


def leftward(pairs: Iterable[Sequence[np.ndarray]]) -> float:
    """From -1 to 1. As the camera goes counter-clockwise, the side that faces it moves left.

    This rough cue is for steps too wide for the geometry, and for a glance at many objects.
    """
    small = ([motion.resized(picture, GLANCED_SIDE) for picture in pair] for pair in pairs)
    found = np.concatenate([turntable.matches(*pair) for pair in small])
    return float(np.sign(found[:, 0, 0] - found[:, 1, 0]).sum() / max(len(found), _FEWEST_MATCHES))


def ends_as_it_began(frames: Frames) -> bool:
    first, second, last = _thumbnails([frames[0], frames[1], frames[-1]])
    return bool(np.abs(last - first).mean() < _SAME_PICTURE * np.abs(second - first).mean())


def settled_degrees(
    seen: Sighting, sweep: float, check: bool, what: object, named: Named | None = None
) -> Degrees:
    """How far each picture has come, or a refusal. `sweep` is as stated, or 0."""
    if sweep:
        return _stated(seen, sweep, check, what)
    if named and _confirms(seen, named):
        return named.degrees
    # Unmeasured pictures may come round and still be a part of a turn, if their names say so.
    if seen.closed and (seen.error is not None or not named):
        return np.array(seen.degrees)
    # Only coming round fixes the scale; a partial sweep is measured some 5% off.
    raise unknown_sweep(seen, what, np.ptp(named.degrees) if named else None)


def unknown_sweep(seen: Sighting, what: object, guess: float | None = None) -> doubts.Doubt:
    guess = guess or (180 if seen.error is None else min(seen.degrees[-1], 355))
    return doubts.Doubt(
        f"the pictures of {what} do not show a whole turn, or how much of one they cover",
        {
            f"if they span, say, {guess:.0f}°": {"turntable.sweep": round(guess)},
            "if they make exactly one turn": {"turntable.sweep": 360},
        },
    )


def directions(
    seen: Mapping[str, Sighting], stated: Turntable, others: Callable[[], Iterable[Sighting]]
) -> dict[str, int]:
    """1 or -1 for each object. One that does not show its own follows the setting, or the rest.

    `others` gives further objects of the same dataset, and is called only if they are needed.
    """
    given = 0 if stated.clockwise is None else -1 if stated.clockwise else 1
    if not stated.find_direction:
        return dict.fromkeys(seen, given or 1)
    shown = {each.direction for each in seen.values()} - {0}
    if shown == {-given}:
        raise doubts.Doubt(
            f"the camera plainly goes {'counter-' * (given < 0)}clockwise round "
            f"{next(name for name, each in seen.items() if each.direction)}, against the setting",
            {
                "to follow the pictures": {"turntable.clockwise": given > 0},
                "if it looks from below, or the setting is right": {
                    "turntable.clockwise": given < 0,
                    "turntable.find_direction": False,
                },
            },
        )
    if not (given or shown):
        shown = {each.direction for each in others()} - {0}
    usual = given or sum(shown)
    for name, each in seen.items():
        if each.is_telling and not (each.direction or usual):
            raise doubts.Doubt(
                f"the pictures of {name} do not show which way it turns",
                {
                    "if the side that faces the camera moves left": {"turntable.clockwise": False},
                    "if it moves right": {"turntable.clockwise": True},
                },
            )
    return {name: each.direction or usual or 1 for name, each in seen.items()}


def _rough_direction(frames: Frames) -> int:
    if len(frames) >= _FEWEST_DRIFTING:
        return drift.measure(frames).direction
    share = leftward(itertools.pairwise(frames))
    return int(np.sign(share)) if abs(share) > _CLEAR_SHARE else 0


def _stated(seen: Sighting, sweep: float, check: bool, what: object) -> Degrees:
    measured = np.array(seen.degrees)
    even = np.linspace(0, sweep, len(measured), endpoint=sweep != 360)
    if sweep == 360 and seen.closed and check:
        return measured
    if seen.error is None or not check:
        return even
    if abs(measured[-1] - even[-1]) > max(4 * seen.error, 0.25 * sweep):
        raise doubts.Doubt(
            f"the pictures of {what} cover about {measured[-1]:.0f}°, and not {sweep:g}°",
            {
                "to measure them": {"turntable.sweep": 0},
                "if the sweep is right": {"check_poses": False},
            },
        )
    return measured * even[-1] / measured[-1]


def _confirms(seen: Sighting, named: Named) -> bool:
    """Where no steps were measured, names count that state their unit or that fit the ends."""
    offsets = named.degrees - named.degrees[0]
    if seen.error is None:
        is_whole = offsets[-1] + np.diff(offsets).max() >= 360
        return named.is_stated or is_whole or not seen.closed
    return bool(np.abs(offsets - seen.degrees).max() < max(3 * seen.error, 0.03 * offsets[-1]))


def _thumbnails(frames: Frames) -> Float[np.ndarray, "frames 24 24 3"]:
    small = [Image.fromarray(frame).resize((24, 24), Image.Resampling.BOX) for frame in frames]
    return np.array(small, np.float32)
