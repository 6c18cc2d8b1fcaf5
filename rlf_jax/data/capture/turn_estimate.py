"""What a series of pictures shows of a turn: its geometry, or else what their likeness tells."""

import itertools
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import Float, UInt8
from PIL import Image, ImageOps

from rlf_jax.data import images
from rlf_jax.data.capture import drift, turntable
from rlf_jax.data.capture.turntable import motion

Frames = Sequence[UInt8[np.ndarray, "height width 3"]]

# Fewer or smaller pictures than these seldom show their motion, and follow the convention.
_FEWEST_TELLING, _SMALLEST_TELLING = 8, 48
# A closing picture and a doubled one differ by less than these shares of a usual step.
_SAME_PICTURE, _SAME_FRAME = 0.3, 0.05
_CLEAR_SHARE, _FEWEST_MATCHES = 0.2, 60
_FEWEST_DRIFTING = 18
_ROUGH = 5  # Degrees. The steps of a whole turn with a larger error are taken as even.
_JUMP = 1.2  # Of the changes before and after it.
GLANCED_SIDE = 128


class TurnEstimate(NamedTuple):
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


def as_frames(pictures: Iterable[Image.Image]) -> Frames:
    """Opaque, and all in the first one's shape. Others are centred in it, and not stretched."""
    frames: list[np.ndarray] = []
    for picture in pictures:
        opaque = images.flattened(picture, 0.5)
        if frames and opaque.size != (size := frames[0].shape[1::-1]):
            opaque = ImageOps.pad(opaque, size, color=tuple(frames[0][0, 0].tolist()))
        frames.append(np.asarray(opaque))
    return frames


def estimate(frames: Frames) -> TurnEstimate:
    """Of the pictures of one object, in order."""
    return _in_rows(frames) or _one_row(frames)


def leftward(pairs: Iterable[Sequence[np.ndarray]]) -> float:
    """From -1 to 1. As the camera goes counter-clockwise, the side that faces it moves left.

    This rough cue is for steps too wide for the geometry, and for a glance at many objects.
    """
    small = ([motion.resized(picture, GLANCED_SIDE) for picture in pair] for pair in pairs)
    found = np.concatenate([turntable.matches(one, two) for one, two in small])
    return float(np.sign(found[:, 0, 0] - found[:, 1, 0]).sum() / max(len(found), _FEWEST_MATCHES))


def ends_as_it_began(frames: Frames) -> bool:
    first, second, last = _thumbnails([frames[0], frames[1], frames[-1]])
    return bool(np.abs(last - first).mean() < _SAME_PICTURE * np.abs(second - first).mean())


def _one_row(frames: Frames) -> TurnEstimate:
    count, small = len(frames), _thumbnails(frames)
    changes = _changes(small)
    # Pictures of one object have more in common than noise has, and differ where flat ones do not.
    contrast = np.abs(small - np.roll(small, small.shape[1] // 3, axis=1)).mean()
    is_related = count > 3 and 0 < np.median(changes) < 0.85 * contrast
    is_judged = bool(is_related and max(frames[0].shape[:2]) >= _SMALLEST_TELLING)
    is_telling = is_judged and count >= _FEWEST_TELLING
    turn = turntable.measure(frames)
    direction = int(turn.direction) if turn else 0
    if is_telling and not direction:
        direction = _rough_direction(frames)

    *within, ends = _changes(_equally_exposed(small))
    if turn is None:
        closed = not is_judged or ends < 1.2 * max(within)
    else:  # Ends that are far apart close a turn only across a gap.
        is_gap = 360 - turn.degrees[-1] % 360 > 1.5 * np.median(np.diff(turn.degrees))
        closed = turn.closed and (is_gap or len(turn.rows) > 1 or ends < 2 * max(within))
    is_measured = turn and turn.closed == closed and turn.error < (_ROUGH if closed else np.inf)
    if turn and (is_measured or turn.degrees[-1] > 400):
        error = float(turn.error) if is_measured else None
        rows = [int(row) for row in turn.rows] if is_measured else [0]
        return TurnEstimate(turn.degrees.tolist(), error, bool(closed), direction, rows, is_telling)
    # With no steps to go by, only a picture that plainly repeats another takes none.
    is_step = changes >= _SAME_FRAME * np.median(changes)
    is_step[-1] &= count < 3 or not ends_as_it_began(frames)
    even = 360 * np.cumsum([0, *is_step[:-1]]) / is_step.sum()
    return TurnEstimate(even.tolist(), None, bool(closed), direction, [0], is_telling)


def _in_rows(frames: Frames) -> TurnEstimate | None:
    """Turns of one length at several elevations, which end with a jump back to the first."""
    count, small = len(frames), _equally_exposed(_thumbnails(frames))
    changes = _changes(small)
    jumps = changes / (np.maximum(np.roll(changes, 1), np.roll(changes, -1)) + 1e-6)

    def comes_round(length: int) -> bool:
        early, at, late = (np.abs(small[n:] - small[:-n]).mean() for n in length + np.r_[-2, 0, 2])
        return at < min(early, late)

    lengths = [n for n in range(_FEWEST_TELLING, count // 2 + 1) if count % n == 0]
    if jumps[-1] < _JUMP or not (lengths := list(filter(comes_round, lengths))):
        return None
    length = max(lengths, key=lambda n: (jumps[n - 1 : -1 : n].min() > _JUMP, n))
    starts = list(range(0, count, length))
    rows = [_one_row(frames[start : start + length]) for start in starts]
    errors = [row.error for row in rows if row.error is not None]
    is_marked = jumps[length - 1 : -1 : length].max() > _JUMP
    if not all(row.closed for row in rows) or not (is_marked or len(errors) == len(rows)):
        return None
    degrees = [360 * n + each for n, row in enumerate(rows) for each in row.degrees]
    direction = int(np.sign(sum(row.direction for row in rows)))
    return TurnEstimate(
        degrees, max(errors, default=None), True, direction, starts, rows[0].is_telling
    )


def _equally_exposed(small: np.ndarray) -> np.ndarray:
    """Exposure that drifts would otherwise jump back between the last picture and the first."""
    return small / (small.mean(axis=(1, 2, 3), keepdims=True) + 1)


def _changes(small: np.ndarray) -> Float[np.ndarray, " frames"]:
    """From each picture to the next, and from the last to the first."""
    return np.abs(small - np.roll(small, -1, axis=0)).mean(axis=(1, 2, 3))


def _rough_direction(frames: Frames) -> int:
    if len(frames) >= _FEWEST_DRIFTING:
        return drift.measure(frames).direction
    share = leftward(itertools.pairwise(frames))
    return int(np.sign(share)) if abs(share) > _CLEAR_SHARE else 0


def _thumbnails(frames: Frames) -> Float[np.ndarray, "frames 24 24 3"]:
    small = [Image.fromarray(frame).resize((24, 24), Image.Resampling.BOX) for frame in frames]
    return np.array(small, np.float32)
